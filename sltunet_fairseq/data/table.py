"""Tables, as people, spreadsheets and corpora write them: delimited text, or an Excel workbook."""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from ..errors import Faults, UserError
from .delimited import DELIMITERS, Cells, read_table_lines, shifted_rows, split_header, split_rows
from .workbook import OTHER_WORKBOOK_SUFFIXES, WORKBOOK_SUFFIXES, read_sheets

TITLE_LINES = 30  # how far down the header may be
SAMPLE_CELLS = 200
SPLIT_SPELLINGS = {
    "train": ("train", "training", "trn"),
    "dev": ("dev", "devel", "development", "val", "valid", "validation"),
    "test": ("test", "testing", "tst"),
}

Names = Mapping[str, Sequence[str]]  # the header names that each field may go by, the preferred first
Layout = Mapping[str, str]  # further names for fields, which count only in a header that has them all


class MissingColumn(UserError):
    """The remedy names flags of `prepare`. Other commands catch this, and give `problem` with a remedy of their own."""

    def __init__(self, path: Path, field: str | None, problem: str, remedy: str) -> None:
        super().__init__(f"{problem}; {remedy}")
        self.path = path
        self.field = field  # None if there is no header at all
        self.problem = problem  # begins with the file and line


@dataclass
class Delimited:
    columns: dict[str, str]  # each field that was found, and its name in the header
    records: list[tuple[int, dict[str, str]]]  # line number, cells by field
    unread: dict[str, list[str]] = field(default_factory=dict)  # the other columns' first filled cells


@dataclass
class _Wanted:
    names: Names
    required: Collection[str]
    layouts: Sequence[Layout]

    def names_in(self, keys: list[str]) -> Names:
        names = dict(self.names)
        for layout in self.layouts:
            if all(column_key(name) in keys for name in layout.values()):
                names |= {each: (*names.get(each, ()), name) for each, name in layout.items()}
        return names


def column_key(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", name).strip(' "').casefold()


def split_named(name: str) -> str | None:
    """train, dev or test, from any usual spelling."""
    key = column_key(unicodedata.normalize("NFKC", name)).rstrip(".").removesuffix(" set")
    return next((split for split, spellings in SPLIT_SPELLINGS.items() if key in spellings), None)


def read_delimited(path: Path, names: Names, required: Collection[str], layouts: Sequence[Layout] = ()) -> Delimited:
    """Where a workbook has a sheet for each split, the sheet's title is each record's `split`."""
    wanted = _Wanted(names, required, layouts)
    if path.suffix.lower() in OTHER_WORKBOOK_SUFFIXES:
        raise UserError(f"{path}: this kind of workbook is not read; save it as .xlsx or .csv")
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        return _read_workbook(path, wanted)
    lines = read_table_lines(path)
    filled = islice((index for index, line in enumerate(lines) if line.strip(DELIMITERS + " ")), TITLE_LINES)
    candidates = [(index, delimiter) for index in filled for delimiter in DELIMITERS]
    start, delimiter = candidates[_find_header(path, [lines[at].split(mark) for at, mark in candidates], wanted)]
    header = split_header(lines[start], delimiter)
    found = _find_columns(path, start + 1, header, wanted)
    rows = _without_filler(split_rows(path, lines, start, delimiter, len(header)), header)

    shifted = shifted_rows(rows, lines, start, delimiter, [found[side] for side in ("gloss", "text") if side in found])
    named_width = max(index for index, name in enumerate(header) if column_key(name)) + 1
    faults, quote_it = Faults(), f'put "quotes" around a cell that holds {delimiter!r}'
    for number, cells in rows:
        if "".join(cells[named_width:]).strip():
            faults.add(f"{path}, line {number}", "more cells than the header", quote_it)
        elif number in shifted:
            faults.add(f"{path}, line {number}", f"a {delimiter!r} seems to cut the sentence", quote_it)
        elif len(cells) <= max(found.values()):
            faults.add(f"{path}, line {number}", f"{len(cells)} of {len(header)} cells", "fill in or delete that row")
    faults.raise_any()
    return _by_field(header, found, rows)


def _read_workbook(path: Path, wanted: _Wanted) -> Delimited:
    tables, failure = {}, None
    for title, rows in read_sheets(path).items():
        try:
            tables[title] = _read_sheet(path, list(rows.items()), wanted)
        except MissingColumn as error:  # a sheet of notes, unless no other has the columns
            if split_named(title) and rows:
                raise
            failure = failure if failure and failure.field else error
    if not tables:
        raise failure or UserError(f"{path}: has no visible sheet; check the path")
    first, *others = tables.values()
    if not others:
        return first
    if not all(map(split_named, tables)) or any(other.columns.keys() != first.columns.keys() for other in others):
        raise UserError(
            f"{path}: has tables on the sheets {', '.join(tables)}; "
            "keep one, or name them train, dev and test and give them the same columns"
        )
    records = [(number, {"split": title} | row) for title, table in tables.items() for number, row in table.records]
    return Delimited({"split": "sheet"} | first.columns, records, first.unread)


def _read_sheet(path: Path, rows: Cells, wanted: _Wanted) -> Delimited:
    start = _find_header(path, [cells for _, cells in rows[:TITLE_LINES]], wanted)
    number, header = rows[start]
    found = _find_columns(path, number, header, wanted)
    width = max(len(cells) for _, cells in rows)
    padded = [(number, cells + [""] * (width - len(cells))) for number, cells in rows[start:]]
    return _by_field(padded[0][1], found, _without_filler(padded[1:], padded[0][1]))


def _find_header(path: Path, candidates: list[list[str]], wanted: _Wanted) -> int:
    """Which candidate shows the most known names; of equals, the first."""
    known = {column_key(name) for choices in wanted.names.values() for name in choices}
    known |= {column_key(layout["id"]) for layout in wanted.layouts if "id" in layout}
    counts = [len(known.intersection(map(column_key, cells))) for cells in candidates]
    if not any(counts):
        raise MissingColumn(
            path,
            None,
            f"{path}: no header with any of the columns {', '.join(wanted.names)}",
            "add one, name your columns with --column FIELD=NAME, or use --format lines for plain text",
        )
    # A line that names two fields is the header, even if a row below happens to hold more such words.
    return next((index for index, count in enumerate(counts) if count >= 2), counts.index(max(counts)))


def _find_columns(path: Path, line: int, header: list[str], wanted: _Wanted) -> dict[str, int]:
    keys, found = [column_key(name) for name in header], {}
    for name, choices in wanted.names_in(keys).items():
        key = next((key for key in map(column_key, choices) if key in keys), None)
        if key is None and name in wanted.required:
            problem = f"{path}, line {line}: no column {choices[0]!r} among {', '.join(header)}"
            raise MissingColumn(path, name, problem, f"name the right one with --column {name}=NAME")
        if key is not None:
            if keys.count(key) > 1:
                raise UserError(f"{path}, line {line}: two columns are named {key!r}; rename one")
            found[name] = keys.index(key)
    return found


def _without_filler(rows: Cells, header: list[str]) -> Cells:
    """Without empty rows, and without the header where files were joined."""
    keys = [column_key(name) for name in header]

    def is_header(cells: list[str]) -> bool:
        return column_key(cells[0].lstrip("\ufeff")) == keys[0] and list(map(column_key, cells[1:])) == keys[1:]

    return [(number, cells) for number, cells in rows if "".join(cells).strip() and not is_header(cells)]


def _by_field(header: list[str], found: dict[str, int], rows: Cells) -> Delimited:
    records = [(number, {name: cells[index].strip() for name, index in found.items()}) for number, cells in rows]
    unread = {}
    for index in sorted(set(range(len(header))).difference(found.values())):
        column = (cells[index].strip() for _, cells in rows if index < len(cells))
        if sample := list(islice(filter(None, column), SAMPLE_CELLS)):
            unread[header[index].strip() or f"#{index + 1}"] = sample
    return Delimited({name: header[index].strip() for name, index in found.items()}, records, unread)
