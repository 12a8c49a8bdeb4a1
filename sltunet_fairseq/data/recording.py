"""A video file as numbered frames. Its many spans share one index and one open decoder."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from .fingerprints import FileState, state_of
from .packets import PacketIndex, index_packets
from .playback import Playback
from .safe_load import reading
from .timeline import Timeline

# The last file that was read, by process: a forked worker must neither use nor close its parent's.
_left_open: dict[int, Playback] = {}


@dataclass(frozen=True)
class Recording:
    file: FileState
    index: PacketIndex
    slots: np.ndarray  # of the frames that a player shows
    timeline: Timeline

    def frames(self, numbers: np.ndarray) -> Iterator[Any]:
        """PyAV's frames."""
        playback: Playback | None = _left_open.pop(os.getpid(), None)
        if playback is None or playback.file != self.file:
            playback = Playback(self.file, self.index)
        for count, slot in enumerate(self.slots[numbers].tolist(), 1):
            frame = playback.frame_at(slot)
            if count == len(numbers):  # now, since no one need ask for more than the last frame
                _left_open[os.getpid()] = playback
            yield frame


def open_recording(path: Path) -> Recording:
    with reading(path, "video"):
        return _recording(state_of(path))


@lru_cache(maxsize=256)
def _recording(file: FileState) -> Recording:
    index = index_packets(file.path)
    slots = np.flatnonzero(~index.hidden)
    if index.entries and index.slots[index.entries[0].packet] > slots[0]:
        # Frames before the first keyframe may lean on others that the file does not have.
        slots = slots[slots >= Playback(file, index).first_slot()]
    return Recording(file, index, slots, Timeline(index.seconds[slots], index.end))
