"""The one reader that says what kind of text file a user gave."""

import re
import shutil
import sys
import tempfile
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from ..data.manifest import MANIFEST
from ..data.safe_load import is_pickle, reading
from ..data.workbook import OTHER_WORKBOOK_SUFFIXES, WORKBOOK_SUFFIXES
from ..errors import UserError
from ..files import STDIN, read_lines
from ..limits import MAX_CHARACTERS, MAX_ROW_CHARACTERS
from ..metrics.id_lines import from_id_lines
from ..metrics.outputs import from_fairseq, from_isharah, from_json_lines, from_uni_sign
from ..metrics.sclite import from_sclite
from ..metrics.sentences import NumberedLines, Sentences
from .sentence_tables import Columns, from_labels, from_table, has_header

__all__ = ["Sentences", "read_sentence_file"]

TABLE_SUFFIXES = (".tsv", ".csv")
START_CHARACTERS = 4096  # how much of a file shows its kind
ID_CHARACTERS = 1000  # room on a line for what stands before the sentence
BYTES_PER_LINE = 64  # what a line costs in memory, however short it is
_GIVE_SENTENCES = "give one sentence on each line, or a table"
_PREPARE_IT = "run `sltunet prepare` on it, and give the prepared SPLIT.text or SPLIT.gloss"
# How files of other kinds begin. `<unk> words` and `[music]` are sentences.
_ELAN = r"(?s)\s*(?:<\?.*)?<ANNOTATION_DOCUMENT"
_MARKUP = r"""(?i)\s*<(?:\?xml|!doctype|html\b|[\w:]+\s+[\w:]+=["']|(?!unk>)[\w:]+>\s*<(?!unk>)[\w:]+(?:\s|>.*</))"""
_SUBTITLES = r"\s*(?:WEBVTT\b|\[Script Info\]|(?:\d+\s+)?\d+:\d\d[\d:.,]* +--> +\d)"
_JSON = r'\s*(?:\{\s*\n\s*"|\{\s*"[^"]*"\s*:\s*\{|\[\s*(?:\{\s*"|\[\s*[-"\d]|"(?:[^"\\\n]|\\.)*"\s*(?:,\s*"|\]\s*\Z)))'
_OTHER_KINDS = (
    (_ELAN, "an ELAN file", _PREPARE_IT),
    (_SUBTITLES, "a subtitle file", _PREPARE_IT),
    (_MARKUP, "XML or HTML", _GIVE_SENTENCES),
    (_JSON, "a JSON document", _GIVE_SENTENCES),
    (r"%PDF-|\{\\rtf", "a formatted document", _GIVE_SENTENCES),
    (r"(?s).*\0", "binary, or not UTF-8 text", f"{_GIVE_SENTENCES}, saved as UTF-8"),
)


def read_sentence_file(
    path: Path, side: str, references: bool = False, *, outputs: bool = False, max_bytes: int | None = None
) -> Sentences:
    """`side` is gloss, text or foreign. The result has ids only if the file has.

    Some files hold both `references` and a system's `outputs`; these two say which is wanted.
    """
    columns = Columns(side, references, outputs)
    if path != STDIN and path.is_dir():
        raise UserError(f"{path}: is a folder; give a file, such as a prepared folder's dev.{side}")
    if path != STDIN and not path.is_fifo() and not path.is_char_device():
        return _read(path, columns, max_bytes)
    # A pipe can be read only once, but the readers of tables and pickles open their file themselves.
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder) / f"piped{path.suffix}"
        _copy_stream(path, copy, max_bytes)
        try:
            return replace(_read(copy, columns, max_bytes), path=path)
        except UserError as error:
            raise UserError(str(error).replace(str(copy), str(path))) from error


def _copy_stream(path: Path, copy: Path, max_bytes: int | None) -> None:
    with reading(path, "stream"), ExitStack() as stack:
        source = sys.stdin.buffer if path == STDIN else stack.enter_context(path.open("rb"))
        target = stack.enter_context(copy.open("wb"))
        if max_bytes is None:
            shutil.copyfileobj(source, target)
        else:
            target.write(source.read(max_bytes + 1))


def _read(path: Path, columns: Columns, max_bytes: int | None) -> Sentences:
    if is_pickle(path) or path.suffix.lower() == ".npy":  # may hold features too, so its size says nothing
        return from_labels(path, columns)
    if path.suffix.lower() in WORKBOOK_SUFFIXES + OTHER_WORKBOOK_SUFFIXES:
        return from_table(path, columns)
    start = _start_of(path)
    if columns.references and path.suffix.lower() == ".json" and re.match(_JSON, start):
        _require_size(path, max_bytes)
        return from_labels(path, columns)
    for pattern, kind, remedy in _OTHER_KINDS:
        if re.match(pattern, start):
            raise UserError(f"{path}: is {kind}; {remedy}")
    _require_size(path, max_bytes)
    return _read_text(path, columns)


def _read_text(path: Path, columns: Columns) -> Sentences:
    lines = read_lines(path)
    _require_short(path, enumerate(lines, 1), MAX_ROW_CHARACTERS)
    beside = _ids_beside(path, len(lines))
    plain = Sentences(path, lines, beside if columns.references else None)  # an output may have another order
    if beside and path.with_name(MANIFEST).is_file():
        return plain  # `prepare` wrote it, so no line is a header, whatever it looks like
    filled = [(number, line) for number, line in enumerate(lines, 1) if line.strip()]
    structured = _read_structured(path, filled, columns) if filled else None
    return structured or plain


def _read_structured(path: Path, lines: NumberedLines, columns: Columns) -> Sentences | None:
    """None for plain lines."""
    output = (
        from_json_lines(path, lines, columns.sentence_names)
        or from_fairseq(path, lines, columns.references)
        or from_uni_sign(path, lines)
        or from_isharah(path, lines, columns.references)
        or from_sclite(path, lines)
    )
    if output:
        return output
    if has_header([line for _, line in lines]):
        return from_table(path, columns)
    _require_short(path, lines, MAX_CHARACTERS + ID_CHARACTERS)
    with_ids = from_id_lines(path, lines)
    if with_ids is None and path.suffix.lower() in TABLE_SUFFIXES:
        return from_table(path, columns)  # a table of one column, or else the refusal
    return with_ids


def _start_of(path: Path) -> str:
    with reading(path, "file"), path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(START_CHARACTERS)


def _require_size(path: Path, max_bytes: int | None) -> None:
    """Refuse a file past the limit before it is decoded."""
    if max_bytes is None:
        return
    max_lines = max_bytes // BYTES_PER_LINE
    if path.stat().st_size > max_bytes or max(map(path.read_bytes().count, (b"\n", b"\r"))) > max_lines:
        raise UserError(
            f"{path}: is past the limit of {max_bytes >> 20} MB and {max_lines:,} lines; "
            "give the sentences of one split, one on each line"
        )


def _require_short(path: Path, lines: Iterable[tuple[int, str]], longest: int) -> None:
    """Refuse a line that cannot hold a permitted sentence, before any work on it. The caller checks the sentences."""
    for number, line in lines:
        if len(line) > longest:
            raise UserError(
                f"{path}, line {number}: {len(line):,} characters; the limit is {MAX_CHARACTERS:,} for a sentence; "
                "give one sentence on each line"
            )


def _ids_beside(path: Path, count: int) -> list[str] | None:
    """A prepared folder keeps SPLIT.id beside SPLIT.text and SPLIT.gloss."""
    if path.suffix not in (".text", ".gloss") or not path.with_suffix(".id").is_file():
        return None
    ids = read_lines(path.with_suffix(".id"))
    return ids if len(set(ids)) == len(ids) == count else None
