"""Excel workbooks, as the text that their cells show."""

import datetime
import re
import warnings
import zipfile
from contextlib import closing
from pathlib import Path
from typing import Any

from ..errors import UserError
from ..limits import MAX_TABLE_BYTES
from .safe_load import reading

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
OTHER_WORKBOOK_SUFFIXES = (".xls", ".xlsb", ".ods", ".numbers")
MAX_SHEET_ROWS = 2**20  # Excel's own limit
_PADDED = re.compile(r'(?:"([^"]*)")?(0+)')  # a number format such as 000 or "clip"000

Sheets = dict[str, dict[int, list[str]]]  # by title and row number, without empty rows


def read_sheets(path: Path) -> Sheets:
    """The visible sheets."""
    with reading(path, "Excel workbook"), warnings.catch_warnings(action="ignore"):  # about styles that it skips
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist() if "/media/" not in member.filename)
        if size > MAX_TABLE_BYTES:
            raise UserError(
                f"{path}: unpacks to {size >> 20:,} MB; the limit is {MAX_TABLE_BYTES >> 20} MB; split the table"
            )
        sheets, formulas = _read(path, results=False)
        if formulas:
            sheets, uncalculated = _read(path, results=True)
            if lost := sorted(formulas & uncalculated):
                title, cell = lost[0]
                raise UserError(
                    f"{path}, sheet {title}, cell {cell}: a formula without its result; "
                    "open the workbook in a spreadsheet program and save it"
                )
        return sheets


def _read(path: Path, results: bool) -> tuple[Sheets, set[tuple[str, str]]]:
    """The sheets, and the cells that lack a value. openpyxl shows either the formulas or their stored results."""
    import openpyxl  # takes a fifth of a second

    sheets: Sheets = {}
    lacking = set()
    with closing(openpyxl.load_workbook(path, read_only=True, data_only=results, keep_links=False)) as workbook:
        for sheet in (sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"):
            sheet.reset_dimensions()  # some programs state too small a size
            rows = sheets[sheet.title] = {}
            for number, cells in zip(range(1, MAX_SHEET_ROWS + 1), sheet.iter_rows(), strict=False):
                for cell in cells:
                    is_blank = cell.value is None and cell.data_type == "n" and hasattr(cell, "coordinate")
                    if is_blank if results else cell.data_type == "f":
                        lacking.add((sheet.title, cell.coordinate))
                if any(shown := [_shown(cell) for cell in cells]):
                    rows[number] = shown
    return sheets, lacking


def _shown(cell: Any) -> str:
    """Fractions keep all their digits, because they are times."""
    match cell.value:
        case None:
            return ""
        case bool(truth):
            return str(truth).upper()
        case int(number) | float(number) if number == int(number):
            padded = _PADDED.fullmatch(cell.number_format or "")
            prefix, zeros = padded.groups("") if padded else ("", "")
            return prefix + str(int(number)).zfill(len(zeros))
        case datetime.timedelta() as duration:
            return str(duration.total_seconds())
        case datetime.datetime() as moment:
            return str(moment).removesuffix(" 00:00:00")
        case value:
            return str(value)
