"""The STM and CTM files of NIST's sclite, which PHOENIX-2014 and CorrNet use. Another kind of file gives None."""

import re
from collections import defaultdict
from pathlib import Path

from ..errors import UserError
from .sentences import NumberedLines, Sentences, most, with_ids

_TIME = r"\d+(?:\.\d*)?(?:[eE][-+]?\d+)?"
_LINES = {
    "stm": re.compile(
        rf"\s*(?P<id>\S+)\s+(?:\d|[AB])\s+\S+\s+(?P<start>{_TIME})\s+(?P<end>{_TIME})"
        r"(?:\s+<(?!(?i:unk)>)\S*>)?(?P<words>\s.*|)"  # a label such as <o,f0,male> may come first
    ),
    "ctm": re.compile(
        rf"\s*(?P<id>\S+)\s+(?:\d|[AB])\s+(?P<start>{_TIME})\s+(?P<end>{_TIME})"
        rf"(?:\s+(?P<words>\S+)(?:\s+(?:-?{_TIME}|NA))?)?\s*"  # a confidence may follow
    ),
}
_LAYOUTS = {"stm": "ID CHANNEL SIGNER START END GLOSSES", "ctm": "ID CHANNEL START DURATION GLOSS"}
_NOT_WORDS = ("[EMPTY]", "IGNORE_TIME_SEGMENT_IN_SCORING")


def from_sclite(path: Path, lines: NumberedLines) -> Sentences | None:
    lines = [row for row in lines if not row[1].startswith(";;")]  # comments
    kind = path.suffix.lower()[1:]
    if kind not in _LINES:
        kind = next((kind for kind in _LINES if most(_is_timed(kind, line) for _, line in lines)), "")
    if not kind:
        return None
    rows = []
    for number, line in lines:
        if not (match := _LINES[kind].fullmatch(line)):
            raise UserError(f"{path}, line {number}: not a line of {kind.upper()}; write it as {_LAYOUTS[kind]}")
        words = " ".join(word for word in (match["words"] or "").split() if word.upper() not in _NOT_WORDS)
        rows.append((number, match["id"], float(match["start"]), words))
    if kind == "stm":
        return with_ids(path, [(number, name, words) for number, name, _, words in rows])

    by_id = defaultdict(list)
    for number, name, start, word in rows:
        by_id[name].append((start, number, word))
    sentences = [" ".join(word for _, _, word in sorted(timed) if word) for timed in by_id.values()]
    return Sentences(path, sentences, list(by_id), omits_empty=True)


def _is_timed(kind: str, line: str) -> bool:
    """Without the suffix, only decimal points tell times from the numbers in a sentence."""
    match = _LINES[kind].fullmatch(line)
    return match is not None and "." in match["start"] and "." in match["end"]
