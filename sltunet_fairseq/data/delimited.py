"""Cutting a delimited file's lines into cells, and noticing cells that have shifted."""

import csv
import re
from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path

from ..errors import UserError
from ..files import read_lines
from ..limits import MAX_ROW_CHARACTERS, MAX_TABLE_BYTES
from .safe_load import reading

DELIMITERS = "\t|;,"
_QUOTED = re.compile(r'"((?:[^"]|"")*)"', re.DOTALL)

Cells = list[tuple[int, list[str]]]  # each record's line number and cells


def require_table_size(path: Path) -> None:
    if path.is_file() and (size := path.stat().st_size) > MAX_TABLE_BYTES:
        raise UserError(f"{path}: has {size >> 20:,} MB; the limit is {MAX_TABLE_BYTES >> 20} MB; split the table")


def read_table_lines(path: Path) -> list[str]:
    """A file past the limits is refused before it is in memory."""
    require_table_size(path)
    if path.is_file():
        with reading(path, "table"), path.open(encoding="utf-8", errors="replace") as file:
            for number, line in enumerate(iter(partial(file.readline, MAX_ROW_CHARACTERS + 1), ""), 1):
                if len(line) > MAX_ROW_CHARACTERS:
                    raise UserError(
                        f"{path}, line {number}: has over {MAX_ROW_CHARACTERS:,} characters, the limit for a table's "
                        "row; give one sentence in each row"
                    )
    return read_lines(path)


def split_header(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line.replace("\r", " ")], delimiter=delimiter, skipinitialspace=True))


def shifted_rows(rows: Cells, lines: list[str], start: int, delimiter: str, sentences: Collection[int]) -> set[int]:
    """The rows where an unquoted comma or semicolon seems to have cut a sentence, though no cell falls off the end.

    `start` is the header's index in `lines`, and `sentences` are the columns that hold glosses or text.
    """
    if delimiter not in ",;" or not sentences:
        return set()
    width, gap, last = len(split_header(lines[start], delimiter)), f"{delimiter} ", max(sentences)
    # Where every row ends in a spare delimiter, that is the file's style.
    usual_width = max(width, min((len(cells) for _, cells in rows), default=0))
    pushed = {number for number, cells in rows if len(cells) > usual_width and "".join(cells[last + 1 :]).strip()}

    def runs_on(line: str, cells: list[str], column: int) -> bool:
        """Whether a space follows the delimiter here, as in a sentence, but not the one before."""
        if column + 1 >= len(cells) or not cells[column + 1].strip():
            return False
        if column + 1 in sentences and len(cells) <= width:
            return False
        both = f"{cells[column].strip()}{gap}{cells[column + 1].strip()}"
        return both in line and gap + both not in line

    spaced = {number for number, cells in rows for column in sentences if runs_on(lines[number - 1], cells, column)}
    spaces_are_style = gap in lines[start] or len(spaced) == len(rows) > 2
    return pushed if spaces_are_style else pushed | spaced


def split_rows(path: Path, lines: list[str], start: int, delimiter: str, width: int) -> Cells:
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
