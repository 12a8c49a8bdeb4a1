"""Lines that begin with an id, and telling them from sentences that merely hold a pipe, a comma or a number."""

import csv
import re
from pathlib import Path

from ..errors import UserError
from .sentences import NumberedLines, Sentences, most, with_ids

ID_WORDS = 4  # the most that an id with spaces has
PATTERN_LINES = 3  # the fewest that show a pattern where no single line does
ADD_HEADER = "add a header that names the columns id, and gloss or text"
_DIGIT = re.compile(r"\d")
_GLOSS = re.compile(r"[^\W\d_][^\d_/]{2,}")
# Such as clip7, S01_T02 or 00_0001, but not a number (1,000), an ordinal (2nd) or a gloss's variant (HAUS1A).
_CODE = re.compile(r"(?!\d+(?:[.:/-]\d+)*[^\W\d_]{0,3}\W?$)(?=.*\d)(?=.*(?:[a-z]|\d\d))[!-~]+")


def from_id_lines(path: Path, lines: NumberedLines) -> Sentences | None:
    """None if the lines have no ids."""
    texts = [line for _, line in lines]
    for mark in "\t|":
        if _have_ids_before(mark, texts):
            return _split_at(mark, path, lines)
    for mark in ",;":
        if all(_has_code_before(mark, line) for line in texts):
            return _split_cells(mark, path, lines)
    if _begin_with_codes(texts):
        parts = [(number, *line.strip().partition(" ")[::2]) for number, line in lines]
        return with_ids(path, [(number, name.removesuffix(":"), sentence) for number, name, sentence in parts])
    if len(texts) > 1 and all("\t" in line.strip() for line in texts) and most(" " in line.strip() for line in texts):
        raise UserError(f"{path}: has columns but no header; {ADD_HEADER}")
    return None


def _have_ids_before(mark: str, lines: list[str]) -> bool:
    if most(_has_id_before(mark, line) for line in lines):
        return True
    if len(lines) < PATTERN_LINES or any(line.count(mark) != 1 for line in lines):
        return False
    heads, tails = zip(*(line.split(mark) for line in lines), strict=True)
    distinct = len({head.strip() for head in heads}) == len(heads)
    return distinct and all(map(_could_be_id, heads)) and most(tail.strip() for tail in tails)


def _could_be_id(head: str) -> bool:
    """In a sentence, a pipe has spaces around it. An id of several words is followed by none."""
    words = head.split()
    if len(words) > 1:
        return len(words) <= ID_WORDS and not head.endswith((" ", ".", "?", "!"))
    return bool(words)


def _has_id_before(mark: str, line: str) -> bool:
    """Whether this line alone shows it: `clip 1|`, `a7 |` and `rain|` do, but `yes |` and `RAIN|` do not."""
    head, found, _ = line.partition(mark)
    if not found or not _could_be_id(head):
        return False
    if _DIGIT.search(head):
        return True
    return " " not in head.lstrip() and not (head.isupper() and _GLOSS.fullmatch(head))


def _split_at(mark: str, path: Path, lines: NumberedLines) -> Sentences:
    lines = [(number, line.rstrip(" ")) for number, line in lines if line.replace(mark, "").strip()]
    if all(line.count(mark) > 1 and line.endswith(mark) for _, line in lines):  # a spreadsheet's spare column
        lines = [(number, line.removesuffix(mark)) for number, line in lines]
    if all(line.startswith('"') for _, line in lines):
        return _split_cells(mark, path, lines)
    rows = []
    for number, line in lines:
        name, found, sentence = line.partition(mark)
        if not found:
            layout = "id|sentence" if mark == "|" else "id, tab, sentence"
            raise UserError(f"{path}, line {number}: has no id, unlike the other lines; write it as {layout}")
        rows.append((number, name.strip(), sentence.strip()))
    another_cell = re.compile(r"\t" if mark == "\t" else r"[^\s|]\|[^\s|]")
    if most(another_cell.search(sentence) for _, _, sentence in rows):
        raise UserError(f"{path}: has more than two columns but no header; {ADD_HEADER}")
    if most(" " in name and _is_code_or_number(sentence) and not _DIGIT.search(name) for _, name, sentence in rows):
        raise UserError(f"{path}: its second column holds no sentences; put the id first, or {ADD_HEADER}")
    return _without_header(path, rows)


def _is_code_or_number(cell: str) -> bool:
    return " " not in cell and _DIGIT.search(cell) is not None


def _has_code_before(mark: str, line: str) -> bool:
    """In a sentence, a space follows a comma, or else a digit does."""
    head, found, tail = line.partition(mark)
    head = head.strip('"')
    numbered = head.isdecimal() and not tail[:1].isdecimal()
    return bool(found) and not tail.startswith(" ") and (numbered or _CODE.fullmatch(head) is not None)


def _split_cells(mark: str, path: Path, lines: NumberedLines) -> Sentences:
    rows = []
    for number, line in lines:
        try:
            name, sentence = next(csv.reader([line], delimiter=mark, strict=True))
        except (ValueError, csv.Error) as error:
            raise UserError(
                f'{path}, line {number}: is not an id and one sentence; put "quotes" around a sentence that holds '
                f"{mark!r}, or {ADD_HEADER}"
            ) from error
        rows.append((number, name, sentence.strip()))
    return with_ids(path, rows)


def _begin_with_codes(lines: list[str]) -> bool:
    """Kaldi's layout: the id, a space, the sentence."""
    if len(lines) < PATTERN_LINES or not all(_CODE.fullmatch(line.split(maxsplit=1)[0]) for line in lines):
        return False
    words = [line.split() for line in lines]
    others = [word for _, *rest in words for word in rest]
    distinct = len({first for first, *_ in words}) == len(lines)
    return distinct and bool(others) and not most(map(_DIGIT.search, others))


def _without_header(path: Path, rows: list[tuple[int, str, str]]) -> Sentences:
    """A header with names that we do not know must not be scored as a sentence."""
    (number, name, sentence), *others = rows
    two_labels = not _DIGIT.search(name) and len(sentence.split()) == 1
    others_differ = all(_DIGIT.search(other) for _, other, _ in others) and most(" " in text for _, _, text in others)
    if two_labels and others_differ:
        raise UserError(f"{path}, line {number}: seems to be a header; name its columns id, and gloss or text")
    return with_ids(path, rows)
