"""The cues of a SubRip or WebVTT file.

pysubs2 reads the times. It takes all that lies between two times for text, so the text's end is found here.
"""

import html
import re
from dataclasses import dataclass
from itertools import dropwhile, pairwise, takewhile
from pathlib import Path

import pysubs2
from pysubs2.formats.subrip import SubripFormat
from pysubs2.formats.webvtt import WebVTTFormat

from ..errors import UserError
from ..files import read_lines

_TIMING = re.compile(r"\s*\d+:\d[\d:.,]*\s*-+>")
_WORD_TIME = re.compile(r"<\d[\d:.]+>")
_RUBY = re.compile(r"<rt\b[^>]*>.*?(?=</rt>|</ruby>)")
_TAG = re.compile(r"</?[a-zA-Z][^<>]*>|\{\\[^{}]*\}")
_BREAK = re.compile(r"<[bB][rR]\s*/?>|\\[Nh]")
_ENTITY = re.compile(r"&#?\w+;")


@dataclass
class Cue:
    line: int
    start: int  # milliseconds
    end: int
    text: list[str]  # by line, without markup


def read_cues(path: Path) -> list[Cue]:
    """In the order of their starts."""
    lines = read_lines(path)
    is_vtt = "".join(lines[:5]).lstrip().startswith("WEBVTT") or path.suffix.lower() == ".vtt"
    timings = [number for number, line in enumerate(lines) if _TIMING.match(line)]
    cues = []
    for timing, following in pairwise([*timings, len(lines)]):
        below = lines[timing + 1 : following]
        text = _vtt_text(below) if is_vtt else _srt_text(below, is_last=following == len(lines))
        start, end = _times(lines[timing], f"{path}, line {timing + 1}")
        cues.append(Cue(timing + 1, start, end, [plain for line in text if (plain := _plain(line))]))
    cues.sort(key=lambda cue: cue.start)
    if any(map(_WORD_TIME.search, lines)):
        _drop_rolled_lines(cues)
    return cues


def _times(line: str, place: str) -> tuple[int, int]:
    for format, reader in (("srt", SubripFormat), ("vtt", WebVTTFormat)):  # the second may leave out the hours
        if len(reader.TIMESTAMP.findall(line)) == 2:
            (event,) = pysubs2.SSAFile.from_string(line, format)
            return event.start, event.end
    raise UserError(f"{place}: {line.strip()!r} is not a cue's times; write them as 00:01:02.500 --> 00:01:04.000")


def _vtt_text(below: list[str]) -> list[str]:
    """After an empty line come notes, styles and the next cue's name. Automatic captions begin with a lone space."""
    if len(below) > 1 and _WORD_TIME.search(below[1]):
        below = list(dropwhile(str.isspace, below))
    return list(takewhile(str.strip, below))


def _srt_text(below: list[str], is_last: bool) -> list[str]:
    """SubRip has no comments, so all is text but the next cue's number."""
    has_number = not is_last and below and below[-1].strip("\ufeff \t").isdigit()
    return below[:-1] if has_number else below


def _plain(line: str) -> str:
    line = _BREAK.sub(" ", line)
    for markup in (_RUBY, _WORD_TIME, _TAG):
        line = markup.sub("", line)
    line = _ENTITY.sub(lambda entity: html.unescape(entity[0]), line)
    return line.replace("\u200e", "").replace("\u200f", "").strip()


def _drop_rolled_lines(cues: list[Cue]) -> None:
    """Automatic captions roll upwards: each cue shows the last line again, above its own."""
    last_line = None
    for cue in cues:
        shown = cue.text
        if shown and shown[0] == last_line:
            cue.text = shown[1:]
        last_line = shown[-1] if shown else None
