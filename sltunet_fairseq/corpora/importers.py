"""Choosing the importer for a file, and the checks that all annotations pass."""

from collections.abc import Callable
from pathlib import Path

from ..data.feature_files import files_in
from ..data.safe_load import is_pickle
from ..errors import Faults, UserError
from ..flags import require_choice
from .annotations import FIELDS, SENTENCES, Annotations, ImportOptions
from .dgs3t import read_dgs3t
from .elan import read_elan
from .lines import read_authors_layout, read_line_files
from .records import RECORD_SUFFIXES, read_records
from .sentence_limits import SentenceLimits
from .subtitles import SUBTITLE_SUFFIXES, read_subtitles
from .tables import read_table

IMPORTERS: dict[str, Callable[[Path, str, ImportOptions], Annotations]] = {
    "table": read_table,
    "pickle": read_records,
    "lines": read_line_files,
    "authors": read_authors_layout,
    "elan": read_elan,
    "subtitles": read_subtitles,
    "dgs3t": read_dgs3t,
}


def import_annotations(path: Path, split: str, format: str, options: ImportOptions) -> Annotations:
    """Where a file has a split column, all its rows: `selection.rows_of_split` chooses among them."""
    require_choice("format", format, ("auto", *IMPORTERS))
    for field in options.columns:
        require_choice("column", field, FIELDS)
    if options.columns.get("id") == "":
        raise UserError("--column id= names no column; write --column id=NAME")
    format = _format_of(path) if format == "auto" else format
    annotations = IMPORTERS[format](path, split, options)
    if not len(annotations):
        raise UserError(f"{path}: has no {split} rows; check the path and --format")
    if options.split_file and format not in ("table", "pickle", "dgs3t"):
        raise UserError(f"{path}: --split-file does not apply to {format} input; give each split its own files")
    if annotations.valueless:
        annotations.notes.append(f"{annotations.valueless:,} cells of {path} such as NaN or #N/A count as empty")
    return annotations.select(range(len(annotations)))


def _format_of(path: Path) -> str:
    if path.is_dir():
        return _format_of_folder(path)
    suffix = path.suffix.lower()
    if suffix == ".eaf":
        return "elan"
    if suffix in SUBTITLE_SUFFIXES:
        return "subtitles"
    if not path.exists():
        return "lines"
    return "pickle" if suffix in RECORD_SUFFIXES or is_pickle(path) else "table"


def _format_of_folder(folder: Path) -> str:
    has_elan, has_subtitles = (bool(files_in(folder, suffixes)) for suffixes in ((".eaf",), SUBTITLE_SUFFIXES))
    if has_elan or has_subtitles:
        return "elan" if has_elan else "subtitles"  # subtitles beside ELAN files are exports of them
    if any(folder.with_name(f"{folder.name}.{side}").is_file() for side in SENTENCES if folder.name):
        return "lines"
    raise UserError(f"{folder}: holds no ELAN or subtitle files; give the table or label file itself")


def check_ids(annotations: Annotations, faults: Faults) -> None:
    seen: dict[str, str] = {}
    for name, place in zip(annotations.columns["id"], annotations.places, strict=True):
        if not name:
            faults.add(place, "has no id", "give every row an id")
        elif name in seen:
            faults.add(place, f"the id {name} is also at {seen[name]}", "make the ids unique")
        seen.setdefault(name, place)


def check_rows(annotations: Annotations, split: str, limits: SentenceLimits, faults: Faults) -> None:
    check_ids(annotations, faults)
    places = annotations.places
    sides = {side: annotations.columns[side] for side in SENTENCES if side in annotations.columns}
    if not sides and split != "test":
        remedy = "name their columns with --column gloss=NAME or text=NAME"
        faults.add(annotations.path, "has neither glosses nor text", remedy)
    for row, cells in enumerate(zip(*sides.values(), strict=True)):
        if not any(cells):
            faults.add(places[row], "has neither glosses nor text", "fill in or delete that row")
    for side, lines in sides.items():
        limits.check(lines, side, places.__getitem__)
        marked = [row for row, line in enumerate(lines) if "@@ " in line]
        if 10 * len(marked) > len(lines):
            faults.add(places[marked[0]], "the text is split into subwords by @@", "join them, or use --format authors")
    if split != "train":
        for row, line in enumerate(sides.get("text", ())):
            if not line:
                faults.add(places[row], "has no text to score against", "fill it in or delete the row")
