"""Choosing the importer for a file, and the checks that all annotations pass."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from ..data.safe_load import is_pickle
from ..errors import Faults, UserError
from ..flags import require_choice
from ..limits import MAX_CHARACTERS
from .annotations import FIELDS, Annotations, ImportOptions
from .dgs3t import read_dgs3t
from .elan import read_elan
from .lines import read_authors_layout, read_line_files
from .pickles import read_pickle
from .tables import read_table

IMPORTERS: dict[str, Callable[[Path, str, ImportOptions], Annotations]] = {
    "table": read_table,
    "pickle": read_pickle,
    "lines": read_line_files,
    "authors": read_authors_layout,
    "elan": read_elan,
    "dgs3t": read_dgs3t,
}


def import_annotations(path: Path, split: str, format: str, options: ImportOptions) -> Annotations:
    require_choice("format", format, ("auto", *IMPORTERS))
    for field in options.columns:
        require_choice("column", field, FIELDS)
    annotations = IMPORTERS[_guess_format(path) if format == "auto" else format](path, split, options)
    if not len(annotations):
        raise UserError(f"{path}: has no {split} rows; check the path and --format")
    for field in [field for field, cells in annotations.columns.items() if field != "id" and not any(cells)]:
        del annotations.columns[field]
    return annotations


def _guess_format(path: Path) -> str:
    if path.is_dir() or path.suffix.lower() == ".eaf":
        return "elan"
    if not path.exists():
        return "lines"
    return "pickle" if is_pickle(path) else "table"


def check_ids(annotations: Annotations, faults: Faults) -> None:
    seen: dict[str, str] = {}
    for name, place in zip(annotations.columns["id"], annotations.places, strict=True):
        if not name:
            faults.add(place, "has no id", "give every row an id")
        elif name in seen:
            faults.add(place, f"the id {name} is also at {seen[name]}", "make the ids unique")
        seen.setdefault(name, place)


def check_sentences(lines: Sequence[str], places: Iterable[object], faults: Faults) -> None:
    for line, place in zip(lines, places, strict=True):
        if len(line) > MAX_CHARACTERS:
            faults.add(place, f"{len(line):,} characters", f"the limit is {MAX_CHARACTERS:,}; split the sentence")


def check_rows(annotations: Annotations, split: str, faults: Faults) -> None:
    check_ids(annotations, faults)
    sides = [annotations.columns[side] for side in ("gloss", "text") if side in annotations.columns]
    if not sides and split != "test":
        faults.add(
            annotations.path, "has neither glosses nor text", "name their columns with --column gloss=NAME or text=NAME"
        )
    for place, *cells in zip(annotations.places, *sides, strict=True) if sides else ():
        if not any(cells):
            faults.add(place, "has neither glosses nor text", "fill in or delete that row")
    for lines in sides:
        check_sentences(lines, annotations.places, faults)
        marked = [place for line, place in zip(lines, annotations.places, strict=True) if "@@ " in line]
        if 10 * len(marked) > len(lines):
            faults.add(marked[0], "the text is split into subwords by @@", "join them, or use --format authors")
    if split != "train":
        for line, place in zip(annotations.columns.get("text", ()), annotations.places, strict=False):
            if not line:
                faults.add(place, "has no text to score against", "fill it in or delete the row")
