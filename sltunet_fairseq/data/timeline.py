"""When each frame of a recording is on the screen, and which frames a span of it holds."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

USUAL_RATE = 25.0
SAME_RATE = 0.02  # 29.97 frames a second count as 30
JITTER = 0.3  # of a frame's time
ROUNDING = 0.0015  # seconds; Matroska and others store times in whole milliseconds


def usual_step(seconds: np.ndarray) -> float | None:
    """The time from one frame to the next, leaving out pauses and dropped frames."""
    steps = np.diff(seconds)
    steps = np.sort(steps[steps > 0])
    if not len(steps):
        return None
    median = steps[len(steps) // 2]
    return float(steps[np.abs(steps - median) < median / 2].mean())


@dataclass(frozen=True)
class Timeline:
    starts: np.ndarray  # of each frame, in seconds from the file's start. A frame stays until the next one comes.
    end: float

    @cached_property
    def rate(self) -> float:
        step = usual_step(self._edges)
        return 1 / step if step else USUAL_RATE

    @cached_property
    def _edges(self) -> np.ndarray:
        return np.append(self.starts, self.end)

    @cached_property
    def _middles(self) -> np.ndarray:
        return (self._edges[:-1] + self._edges[1:]) / 2

    def shown(self, start: float, end: float, rate: float) -> np.ndarray:
        """The frame on the screen at each tick of `rate`. Frames that come at that rate are each taken once."""
        start, end = max(start, self.starts[0]), min(end, self.end)
        if start >= end:
            return np.arange(0)
        first, stop = np.searchsorted(self._middles, [start, end])
        if self._is_steady(first, stop, rate) and self._covers(first, stop, start, end, 1 / rate):
            return np.arange(first, stop)
        ticks = start + np.arange(max(1, round((end - start) * rate))) / rate
        return np.searchsorted(self.starts, ticks + ROUNDING, "right") - 1

    def _is_steady(self, first: int, stop: int, rate: float) -> bool:
        """Whether these frames come at about `rate`, with no more than a camera's jitter."""
        steps = np.diff(self._edges[first : stop + 1]) * rate
        if not len(steps) or np.abs(steps - 1).max() >= JITTER:
            return False
        drift = abs(steps.sum() - len(steps))
        forgiven = JITTER if abs(self.rate / rate - 1) < SAME_RATE else 0  # in a short span, jitter does not even out
        return drift < SAME_RATE * len(steps) + forgiven

    def _covers(self, first: int, stop: int, start: float, end: float, step: float) -> bool:
        """Not so if the span begins or ends within a picture that stands still."""
        return self._edges[first] - start < step and end - self._edges[stop] < step
