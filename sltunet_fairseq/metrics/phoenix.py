"""What scores on the PHOENIX corpora do to a sentence first."""

import re
from collections.abc import Sequence

from ..text.cleanup import clean_phoenix_glosses, squeeze

_RESPELLED = {"S0NNE": "SONNE", "HABEN2": "HABEN", "ZEIGEN": "ZEIGEN-BILDSCHIRM"}
# PHOENIX-2014 scores these two markers. Under other names, they pass the clean-up that drops all markers.
_DISGUISES = {"__ON__": "<ON>", "__OFF__": "<OFF>"}
_MARKERS = {disguise: marker for marker, disguise in _DISGUISES.items()}


def without_stop(lines: Sequence[str]) -> list[str]:
    return [line.removesuffix(".").rstrip() for line in map(squeeze, lines)]


def with_stop(lines: Sequence[str]) -> list[str]:
    """A system that writes full stops is scored on those that it wrote. One that writes none is given them."""
    lines = [squeeze(line) for line in lines]
    writes_stops = 2 * sum(line.endswith(".") for line in lines) > sum(map(bool, lines))
    stopped = []
    for line, bare in zip(lines, without_stop(lines), strict=True):
        gets_stop = line.endswith(".") if writes_stops else bool(line)
        stopped.append(f"{bare} ." if gets_stop else line)
    return stopped


def clean_2014_glosses(line: str) -> list[str]:
    """PHOENIX-2014's clean-up, which differs from PHOENIX-2014T's in a few prefixes, spellings and markers."""
    glosses = [re.sub(r"^(?:LOC-|CL-|QU-|POSS-|LH-)+", "", gloss) for gloss in line.upper().split()]
    respelled = [_RESPELLED.get(gloss) or _DISGUISES.get(gloss, gloss) for gloss in glosses]
    return [_MARKERS.get(gloss, gloss) for gloss in clean_phoenix_glosses(" ".join(respelled))]
