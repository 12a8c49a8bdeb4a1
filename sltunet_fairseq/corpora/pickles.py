"""signjoey's and SLRT's pickles, and CSL-Daily's official annotation file."""

from pathlib import Path
from typing import Any

from ..data.feature_files import clips_in
from ..data.safe_load import load_pickle
from ..data.table import read_delimited
from ..errors import Faults, UserError
from .annotations import Annotations, ImportOptions

KEYS = {"id": "name", "signer": "signer", "gloss": "gloss", "text": "text"}


def read_pickle(path: Path, split: str, options: ImportOptions) -> Annotations:
    content = load_pickle(path)
    if isinstance(content, dict) and "info" in content:
        return _read_csl_daily(path, content["info"], split, options)
    if not isinstance(content, list) or not all(isinstance(record, dict) for record in content):
        raise UserError(f"{path}: not a list of records as signjoey and SLRT write it; give a table instead")
    keys = {
        field: key for field, key in KEYS.items() if field == "id" or any(key in record for record in content)
    } | options.columns
    annotations, faults = Annotations(path, gloss_separator=options.gloss_separator), Faults()
    for number, record in enumerate(content, 1):
        if missing := [key for key in keys.values() if key not in record]:
            faults.add(
                f"{path}, record {number}", f"has no {missing[0]!r}", "name the right key with --column FIELD=KEY"
            )
        else:
            annotations.add(
                f"{path}, record {number}", {field: _joined(record[key], " ") for field, key in keys.items()}
            )
    faults.raise_any()
    if content and all("sign" in record for record in content):
        # By position, so that a repeated name is reported once, with the table's other faults.
        by_name = {name: record["sign"] for name, record in zip(annotations.columns["id"], content, strict=True)}
        annotations.clips = clips_in(by_name, path)
    return annotations


def _read_csl_daily(path: Path, records: Any, split: str, options: ImportOptions) -> Annotations:
    if options.split_file is None:
        raise UserError(f"{path}: holds all of CSL-Daily's splits; add --split-file sentence_label/split_1.txt")
    try:
        by_name = {
            record["name"]: (record.get("signer"), record["label_gloss"], record["label_char"]) for record in records
        }
    except (KeyError, TypeError, AttributeError) as error:
        raise UserError(f"{path}: its records lack name, label_gloss or label_char; give csl2020ct_v2.pkl") from error
    by_sentence = {name.partition("_")[0]: name for name in by_name}
    listed = read_delimited(
        options.split_file, {"id": ("name",), "split": ("split",)}, required=("id", "split")
    ).records
    annotations, faults = Annotations(path, protocol="csl-daily"), Faults()
    for line, row in listed:
        name, place = row["id"], f"{options.split_file}, line {line}"
        if row["split"].lower() not in ("train", "dev", "test"):
            faults.add(place, f"the split {row['split']!r} is unknown", "write train, dev or test")
        if row["split"].lower() != split:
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
    if split == "train" and (unlisted := sorted(set(by_name) - {row["id"] for _, row in listed})):
        annotations.notes.append(
            f"{len(unlisted):,} annotated clips are in no split and are left out, such as {unlisted[0]}"
        )
    return annotations


def _joined(value: Any, separator: str) -> Any:
    return separator.join(map(str, value)) if isinstance(value, list | tuple) else value
