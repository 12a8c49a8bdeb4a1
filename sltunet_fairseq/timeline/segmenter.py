"""Finding the sentences of a recording between its rests."""

import math
from collections.abc import Iterator
from itertools import zip_longest

import numpy as np

from .motion import Motion

MIN_PAUSE, BRIEF_PAUSE = 1.0, 0.4  # seconds; a shorter stillness is a hold within a sign
LONGEST_HOLD = 3.0  # seconds
FRAGMENT = 0.75  # of the shortest training clip; anything shorter is no sentence
SHORTEST_SIGNING = 0.3  # seconds; a shorter movement between two rests is a twitch or a tracking error
SMOOTHING = 0.4  # seconds
QUIET, BUSY = 0.03, 0.995  # the quantiles that stand for the recording's stillest and liveliest moments
LIVELY_SHARE = 0.2  # of the way from the one to the other; the median of what lies above is the usual motion
STILL_SHARE = 0.1  # of the way from the noise to the usual motion of signing
SHORTEST_PART = 0.2  # of the longest allowed, where a stretch must be cut without a rest

Stretch = tuple[int, int]  # its first tick, and the one after its last


def find_sentences(
    motion: Motion, shortest: float, longest: float, min_pause: float = MIN_PAUSE
) -> list[tuple[float, float]]:
    """The start and end of each. All times are in seconds, and `shortest` and `longest` are those of training clips."""
    if not len(motion.amounts):
        return []

    def ticks(seconds: float) -> int:
        return max(1, round(seconds / motion.tick))

    smoothed = _smoothed(motion.amounts, ticks(SMOOTHING))
    moving = motion.amounts > _stillness(smoothed, motion.least)
    most_ticks = max(2, math.floor(longest / motion.tick))
    stretches = []
    for start, end in _between_pauses(moving, (0, len(moving)), ticks(min_pause)):
        if moving[start:end].sum() >= ticks(SHORTEST_SIGNING):
            # Whoever signs on for longer than any sentence makes shorter pauses.
            pause = ticks(min(min_pause, BRIEF_PAUSE) if end - start > most_ticks else min_pause)
            stretches += [_as_ticks(moves, len(moving)) for moves in _between_pauses(moving, (start, end), pause)]
    stretches = [(start, end) for start, end in stretches if start < end]
    stretches = _with_fragments_joined(stretches, ticks(FRAGMENT * shortest), most_ticks, ticks(LONGEST_HOLD))
    parts = (part for stretch in stretches for part in _within_length(stretch, smoothed, most_ticks))
    return [(motion.start + start * motion.tick, motion.start + end * motion.tick) for start, end in parts]


def _smoothed(amounts: np.ndarray, width: int) -> np.ndarray:
    padded = np.pad(amounts, (width // 2, (width - 1) // 2), mode="edge")
    return np.convolve(padded, np.full(width, 1 / width), mode="valid")


def _stillness(smoothed: np.ndarray, least: float) -> float:
    """The most motion that counts as rest. It follows the recording's own noise and its signer's own pace."""
    noise, liveliest = np.quantile(smoothed, [QUIET, BUSY])
    lively = smoothed[smoothed >= min(liveliest, noise + LIVELY_SHARE * (liveliest - noise))]
    usual = float(np.median(lively))
    return max(least, noise + STILL_SHARE * (usual - noise))


def _between_pauses(moving: np.ndarray, within: Stretch, pause_ticks: int) -> list[Stretch]:
    """Counted in moves, each of which leads from one tick to the next."""
    moves = within[0] + np.flatnonzero(moving[slice(*within)])
    runs = np.split(moves, np.flatnonzero(np.diff(moves) > pause_ticks) + 1)
    return [(int(run[0]), int(run[-1]) + 1) for run in runs if len(run)]


def _as_ticks(moves: Stretch, count: int) -> Stretch:
    """The first move leaves a rest and the last one enters a rest, except at the recording's ends."""
    first, stop = moves
    return first + 1 if first else 0, stop + 1 if stop == count else stop


def _with_fragments_joined(stretches: list[Stretch], fewest: int, most: int, longest_hold: int) -> list[Stretch]:
    """What is too short for a sentence belongs to its nearer neighbour, if the pause between them can be a hold."""
    joined: list[Stretch] = []
    for (start, end), following in zip_longest(stretches, stretches[1:]):
        if joined:
            last_start, last_end = joined[-1]
            pause, next_pause = start - last_end, following[0] - end if following else math.inf
            belong_together = last_end - last_start < fewest or (end - start < fewest and pause <= next_pause)
            if belong_together and pause <= longest_hold and end - last_start <= most:
                joined[-1] = last_start, end
                continue
        joined.append((start, end))
    return joined


def _within_length(stretch: Stretch, smoothed: np.ndarray, most_ticks: int) -> Iterator[Stretch]:
    """Cuts a stretch that is too long at its stillest moments."""
    start, end = stretch
    margin = max(1, round(SHORTEST_PART * most_ticks))
    while end - start > most_ticks:
        earliest, latest = start + margin, min(start + most_ticks, end - margin)
        cut = earliest + int(np.argmin(smoothed[earliest - 1 : latest]))
        yield start, cut
        start = cut
    yield start, end
