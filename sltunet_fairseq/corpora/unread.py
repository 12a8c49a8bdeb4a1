"""Columns that no field reads. Each is named, and refused if it seems to be the missing text or glosses."""

import re
import shlex
from collections.abc import Callable, Collection

from ..data.table import SAMPLE_CELLS, column_key
from ..errors import Faults
from .annotations import Annotations

_LANGUAGES = """arabic chinese czech danish deutsch dutch english español finnish français french german greek hebrew
    hindi italian japanese korean mandarin norwegian polish portuguese russian spanish swedish thai turkish
    ar de en es fr it ja ko nl ru zh"""
_TEXT_WORDS = {"text", "texts", "translation", "translations", "sentence", "sentences", "caption", "subtitle"}
_TEXT_WORDS |= {"transcript", "übersetzung", "satz", *_LANGUAGES.split()}
_GLOSS_WORDS = {"gloss", "glosses", "glossen", "glosse", "glosa", "glosas", "asl", "bsl", "csl", "dgs"}
_ABOUT_THE_ROW = {"note", "notes", "comment", "comments", "remark", "remarks", "id", "name", "path", "file", "url"}
_ABOUT_THE_ROW |= {"source", "title", "topic", "category", "annotator", "date", "length", "count", "status"}
_UNSPACED_SCRIPT = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]{4}")


def _is_phrase(cell: str) -> bool:
    words = [word for word in cell.split() if any(map(str.isalpha, word))]
    return len(words) > 1 or bool(_UNSPACED_SCRIPT.search(cell))


def _mostly(cells: list[str], holds: Callable[[str], bool]) -> bool:
    return 2 * sum(map(holds, cells)) > len(cells)


def _likely_side(name: str, cells: list[str], rows: int) -> str | None:
    words = set(column_key(name).split())
    if words & _ABOUT_THE_ROW or not _mostly(cells, lambda cell: any(map(str.isalpha, cell))):
        return None
    if words & _GLOSS_WORDS:
        return "gloss"
    if words & _TEXT_WORDS:
        return "text"
    is_sparse = 2 * len(cells) <= min(rows, SAMPLE_CELLS)
    if is_sparse or not _mostly(cells, _is_phrase):
        return None
    return "gloss" if _mostly(cells, lambda cell: 2 * sum(map(str.isupper, cell)) > len(cell)) else "text"


def report_unread(annotations: Annotations, chosen: Collection[str], faults: Faults) -> None:
    """`chosen` are the fields about which the user has decided with --column."""
    for name, cells in annotations.unread.items():
        side = _likely_side(name, cells, len(annotations))
        if side and side not in annotations.columns and side not in chosen:
            faults.add(
                annotations.path,
                f"has no {side} column, but {name!r} looks like one",
                f"add --column {shlex.quote(f'{side}={name}')}, or `--column {side}=` to do without",
            )
    if annotations.unread:
        annotations.notes.append(f"not read from {annotations.path}: {', '.join(annotations.unread)}")
