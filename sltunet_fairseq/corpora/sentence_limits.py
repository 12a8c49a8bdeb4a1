"""A sentence's two limits: its characters, and its units, which are known only once there is a vocabulary."""

from collections.abc import Callable, Sequence

from ..errors import Faults
from ..limits import MAX_CHARACTERS, MAX_UNITS
from ..text.cleanup import squeeze
from ..text.vocabulary import Vocabulary

ALWAYS_FITS = MAX_UNITS // 2 - 2  # characters: each is at most two units, and two marks are added


class SentenceLimits:
    def __init__(self, faults: Faults) -> None:
        self._faults = faults
        self._long: list[tuple[str, str, str]] = []  # place, side, sentence

    def check(self, lines: Sequence[str], side: str, place_of: Callable[[int], str]) -> None:
        long_lines = ((row, squeeze(line)) for row, line in enumerate(lines) if len(line) > ALWAYS_FITS)
        for row, line in long_lines:
            if len(line) > MAX_CHARACTERS:
                remedy = f"the limit is {MAX_CHARACTERS:,}; split the sentence"
                self._faults.add(place_of(row), f"{len(line):,} characters", remedy)
            else:
                self._long.append((place_of(row), side, line))

    def check_units(self, vocabulary: Vocabulary) -> None:
        for place, side, line in self._long:
            units = int(vocabulary.count([line], side)[0]) + (side == "foreign")
            if units > MAX_UNITS:
                self._faults.add(place, f"{units:,} subword units", f"the limit is {MAX_UNITS:,}; split the sentence")
