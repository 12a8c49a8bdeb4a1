"""CSL-Daily's official annotation file, which holds all splits."""

from pathlib import Path
from typing import Any

from ..errors import Faults, UserError
from .annotations import Annotations, ImportOptions
from .selection import read_split_file


def read_csl_daily(path: Path, records: Any, split: str, options: ImportOptions) -> Annotations:
    if options.split_file is None:
        raise UserError(f"{path}: holds all of CSL-Daily's splits; add --split-file sentence_label/split_1.txt")
    try:
        by_name = {
            record["name"]: (record.get("signer"), record["label_gloss"], record["label_char"]) for record in records
        }
    except (KeyError, TypeError, AttributeError) as error:
        raise UserError(f"{path}: its records lack name, label_gloss or label_char; give csl2020ct_v2.pkl") from error
    by_sentence = {name.partition("_")[0]: name for name in by_name}
    listed = read_split_file(options.split_file)
    annotations, faults = Annotations(path, protocol="csl-daily"), Faults()
    for place, name, listed_split in listed:
        if listed_split != split:
            continue
        # A name is sentence_signer_take, and the release lists a take that it does not annotate.
        source = name if name in by_name else by_sentence.get(name.partition("_")[0])
        if source is None:
            faults.add(place, f"{name} is not in {path}", "use the split file that came with it")
            continue
        signer, glosses, characters = by_name[source]
        if source != name:
            signer = None
            annotations.notes.append(
                f"{name} has no annotation of its own and takes that of {source}, the same sentence"
            )
        annotations.add(
            place, {"id": name, "signer": signer, "gloss": _joined(glosses, " "), "text": _joined(characters, "")}
        )
    faults.raise_any()
    if split == "train" and (unlisted := sorted(set(by_name) - {name for _, name, _ in listed})):
        annotations.notes.append(
            f"{len(unlisted):,} annotated clips are in no split and are left out, such as {unlisted[0]}"
        )
    return annotations


def _joined(value: Any, separator: str) -> Any:
    return separator.join(map(str, value)) if isinstance(value, list | tuple) else value
