"""Results as subtitles, ELAN tiers, a table or JSON lines. In each, a model's text is never read as markup."""

import csv
import html
import json
import os
import re
from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

import pysubs2

from ..errors import UserError
from ..files import write_lines
from ..writing import replacing
from .elan_tiers import Annotation, write_elan

if TYPE_CHECKING:
    from ..api.results import GlossSpan, Translation

TIMED_SUFFIXES = (".srt", ".vtt", ".eaf")
OUTPUT_SUFFIXES = (*TIMED_SUFFIXES, ".tsv", ".jsonl")
SENTENCE_TIER, GLOSS_TIER = "sltunet-sentences", "sltunet-glosses"
NEEDS_RATE = "give its steps a second with --frame-rate"

# SubRip has no escapes. A word joiner is invisible, and keeps players from seeing a tag, a command or a cue's times.
WORD_JOINER = "\u2060"
_AFTER_COMMAND_MARK = re.compile(r"(?<=\\)(?=[A-Za-z])|(?<=\{)")
_AFTER_HTML_MARK = re.compile(r"(?<=<)(?=.*>)|(?<=&)(?=#?\w+;)|(?<=--)(?=>)")
_FORMULA = re.compile(r"[=@]|[+-]\S*[(|]")  # as a spreadsheet would run it


def check_output(path: Path, inputs: Iterable[Path], overwrite: bool) -> None:
    """Called before the work as well, which may take long."""
    if path.suffix.lower() not in OUTPUT_SUFFIXES:
        raise UserError(f"{path}: the suffix chooses the format; use one of {', '.join(OUTPUT_SUFFIXES)}")
    if path.exists() and any(each.exists() and path.samefile(each) for each in inputs):
        raise UserError(f"{path}: is an input, and is never written to; choose another path")
    if path.is_dir():
        raise UserError(f"{path}: is a folder; choose another path")
    if os.path.lexists(path) and not overwrite:
        raise UserError(f"{path}: already exists; add --overwrite, or choose another path")


def write_results(
    results: Sequence["Translation"],
    path: str | PathLike[str],
    media: str | PathLike[str] | None = None,
    elan: str | PathLike[str] | None = None,
    overwrite: bool = False,
) -> None:
    """The suffix chooses the format. An ELAN file links `media`, and with `elan` it is an extended copy of that."""
    path, media, elan = Path(path), Path(media) if media else None, Path(elan) if elan else None
    check_output(path, filter(None, (media, elan)), overwrite)
    suffix = path.suffix.lower()
    if suffix in TIMED_SUFFIXES and any(result.start_seconds is None for result in results):
        raise UserError(f"{path}: needs times, which this input lacks; {NEEDS_RATE}, or write .tsv or .jsonl")
    with replacing(path) as scratch:
        match suffix:
            case ".jsonl":
                write_lines(scratch, map(json_line, results))
            case ".tsv":
                _write_table(scratch, results)
            case ".eaf":
                write_elan(scratch, path, _tiers(results), media, elan)
            case _:
                scratch.write_text(subtitles(results, suffix[1:]), "utf-8")


def json_line(result: "Translation") -> str:
    return json.dumps(result.to_json(), ensure_ascii=False)


def subtitles(results: Sequence["Translation"], format: str) -> str:
    cues = pysubs2.SSAFile()
    for start, end, text in sorted(_annotation(result, result.text) for result in results if result.text.strip()):
        text = _AFTER_COMMAND_MARK.sub(WORD_JOINER, " ".join(text.split()))
        text = html.escape(text, quote=False) if format == "vtt" else _AFTER_HTML_MARK.sub(WORD_JOINER, text)
        cues.append(pysubs2.SSAEvent(start, end, text))
    return cues.to_string(format, keep_ssa_tags=True)


def _annotation(timed: "Translation | GlossSpan", value: str) -> Annotation:
    assert timed.start_seconds is not None and timed.end_seconds is not None
    start = round(1000 * timed.start_seconds)
    return Annotation(start, max(start + 1, round(1000 * timed.end_seconds)), value)


def _tiers(results: Sequence["Translation"]) -> dict[str, list[Annotation]]:
    return {
        SENTENCE_TIER: [_annotation(result, result.text) for result in results],
        GLOSS_TIER: [_annotation(span, span.gloss) for result in results for span in result.glosses],
    }


def _write_table(path: Path, results: Sequence["Translation"]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file, "excel-tab", lineterminator="\n")
        table.writerow(["id", "start", "end", "text", "gloss", "score"])
        for result in results:
            glosses = " ".join(span.gloss for span in result.glosses)
            name, text, gloss = map(_as_cell, (result.id or "", result.text, glosses))
            table.writerow([name, result.start_seconds, result.end_seconds, text, gloss, round(result.score, 4)])


def _as_cell(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text
