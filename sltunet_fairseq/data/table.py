"""Delimited tables, as people, spreadsheets and corpora write them."""

import csv
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import Faults, UserError
from ..files import read_lines

DELIMITERS = "\t|;,"
TITLE_LINES = 30  # how far down the header may be
_QUOTED = re.compile(r'"((?:[^"]|"")*)"', re.DOTALL)

Cells = list[tuple[int, list[str]]]  # each record's line number and cells


@dataclass
class Delimited:
    columns: dict[str, str]  # each field that was found, and its name in the header
    records: list[tuple[int, dict[str, str]]]  # line number, cells by field


def column_key(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", name).strip(' "').casefold()


def read_delimited(path: Path, names: Mapping[str, Sequence[str]], required: Collection[str]) -> Delimited:
    """`names` gives the header names that each field may go by, the preferred first."""
    lines = read_lines(path)
    start, delimiter, header = _find_header(path, lines, names)
    keys = [column_key(name) for name in header]
    found = {}
    for field, choices in names.items():
        key = next((key for key in map(column_key, choices) if key in keys), None)
        if key is None and field in required:
            raise UserError(
                f"{path}, line {start + 1}: no column {choices[0]!r} among {', '.join(header)}; "
                f"name the right one with --column {field}=NAME"
            )
        if key is not None:
            if keys.count(key) > 1:
                raise UserError(f"{path}, line {start + 1}: two columns are named {key!r}; rename one")
            found[field] = keys.index(key)

    faults, records = Faults(), []
    for number, cells in _split(path, lines, start, delimiter, len(header)):
        if not any(cell.strip() for cell in cells) or [column_key(cell) for cell in cells] == keys:
            continue  # an empty row, or the header again where files were joined
        # Past the header's last name only empty cells may follow; anything else means that cells have shifted.
        if any(cell.strip() for cell in cells[max(i for i, key in enumerate(keys) if key) + 1 :]) and (
            len(cells) > len(header) or not keys[-1]
        ):
            faults.add(
                f"{path}, line {number}",
                "more cells than the header",
                f'put "quotes" around a cell that holds {delimiter!r}',
            )
        elif len(cells) <= max(found.values()):
            faults.add(f"{path}, line {number}", f"{len(cells)} of {len(header)} cells", "fill in or delete that row")
        else:
            records.append((number, {field: cells[index].strip() for field, index in found.items()}))
    faults.raise_any()
    return Delimited({field: header[index].strip() for field, index in found.items()}, records)


def _find_header(path: Path, lines: list[str], names: Mapping[str, Sequence[str]]) -> tuple[int, str, list[str]]:
    """The line and delimiter that show the most known names; of equals, the first."""
    known = {column_key(name) for choices in names.values() for name in choices}
    filled = [number for number, line in enumerate(lines) if line.strip(DELIMITERS + " ")][:TITLE_LINES]
    candidates = [(number, mark, lines[number].split(mark)) for number in filled for mark in DELIMITERS]
    counts = [len(known.intersection(map(column_key, cells))) for _, _, cells in candidates]
    if not any(counts):
        raise UserError(
            f"{path}: no header with any of the columns {', '.join(names)}; add one, name your columns with "
            "--column FIELD=NAME, or use --format lines for plain text"
        )
    # A line that names two fields is the header, even if a row below happens to hold more such words.
    best = next((index for index, count in enumerate(counts) if count >= 2), counts.index(max(counts)))
    number, delimiter, _ = candidates[best]
    return (
        number,
        delimiter,
        next(csv.reader([lines[number].replace("\r", " ")], delimiter=delimiter, skipinitialspace=True)),
    )


def _split(path: Path, lines: list[str], start: int, delimiter: str, width: int) -> Cells:
    """A quote mark is either CSV quoting or part of a sentence; the whole file shows which."""
    plain = [(number, line.split(delimiter)) for number, line in enumerate(lines[start + 1 :], start + 2)]
    with_quotes = [cell.strip() for _, cells in plain for cell in cells if '"' in cell]
    if not with_quotes:
        return plain
    if any(len(cells) != width for _, cells in plain if any('"' in cell for cell in cells)):
        return list(_read_csv(path, lines, start, delimiter, width))
    if not all(map(_QUOTED.fullmatch, with_quotes)):
        return plain
    # Every quote encloses a cell. Tab and pipe files are mostly written unquoted, so they need further evidence.
    by_a_writer = (
        '"' in lines[start] or any('""' in cell for cell in with_quotes) or all("," in cell for cell in with_quotes)
    )
    return list(_read_csv(path, lines, start, delimiter, width)) if delimiter in ",;" or by_a_writer else plain


def _read_csv(path: Path, lines: list[str], start: int, delimiter: str, width: int) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(
        (line.replace("\r", " ") + "\n" for line in lines[start + 1 :]),
        delimiter=delimiter,
        strict=True,
        skipinitialspace=True,
    )
    number = start + 2
    remedy = 'close the quote, and write a quote inside a quoted cell as ""'
    try:
        for cells in reader:
            if any("\n" in cell and cell.partition("\n")[2].count(delimiter) >= max(width - 1, 1) for cell in cells):
                raise UserError(f"{path}, line {number}: a quote runs on into the following rows; {remedy}")
            yield number, cells
            number = start + 2 + reader.line_num
    except csv.Error as error:
        raise UserError(f"{path}, line {number}: {error}; {remedy}") from error
