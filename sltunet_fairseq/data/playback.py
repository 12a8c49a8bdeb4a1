"""Decoding from anywhere in a video file, with the frames that decoding from its start would give.

FFmpeg's seeks are approximate, and so are the times that it reports after one. So a seek only moves near a keyframe,
which is recognised by its bytes. Each packet then enters the decoder with its slot in the place of its time.
"""

import heapq
from bisect import bisect_left
from collections import Counter, deque
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import numpy as np

from ..errors import import_extra
from .fingerprints import FileState
from .packets import Entry, PacketIndex, open_video, packets_of, signature

LONGEST_REORDERING = 40  # frames; encoders put up to 31 B-frames in a row
WORTH_A_SEEK = 32  # frames

Slotted = tuple[int, Any]  # a slot and its frame


class DamagedFrameError(Exception):
    def __str__(self) -> str:
        return "a frame is damaged"


class Playback:
    """An open file, which goes on from where it is when that is cheaper than seeking."""

    def __init__(self, file: FileState, index: PacketIndex) -> None:
        self.file, self._index = file, index
        self._container, self._stream = open_video(file.path)
        self._is_unread = True
        self._frames: Iterator[Slotted] = iter(())
        self._current: Slotted | None = None
        self._next: Slotted | None = None

        # A palette comes once, with whichever packet sets it, so such a video can only be read from its start.
        pixels = self._stream.codec_context.format
        entries = [] if pixels is not None and pixels.has_palette else index.entries
        counts = Counter(entry.signature for entry in entries)
        self._entries = [entry for entry in entries if counts[entry.signature] == 1]
        self._packet_numbers = {entry.signature: entry.packet for entry in self._entries}
        self._entry_slots = [int(index.slots[entry.packet]) for entry in self._entries]

    def first_slot(self) -> int:
        """Of the first frame that can be decoded. The slots of those that were dropped may lie after its own."""
        self._start_at_the_beginning()
        assert self._current is not None
        self._next = next(self._frames, None)
        return self._current[0] if self._next is None else self._next[0] - 1

    def frame_at(self, slot: int) -> Any:
        """A packet without a picture of its own, such as a second field, leaves the one before it on the screen."""
        if self._current is None or slot < self._current[0] or self._can_skip(self._current[0], slot):
            self._start_before(slot)
        assert self._current is not None
        while self._current[0] < slot:
            self._next = self._next or next(self._frames, None)
            if self._next is None or self._next[0] > slot:
                break
            self._current, self._next = self._next, None
        return self._current[1]

    def _can_skip(self, here: int, slot: int) -> bool:
        if slot - here <= WORTH_A_SEEK:
            return False
        earlier = bisect_left(self._entry_slots, slot)
        return earlier > 0 and self._entry_slots[earlier - 1] > here + WORTH_A_SEEK

    def _start_before(self, slot: int) -> None:
        for number in _ever_further_back(bisect_left(self._entry_slots, slot) - 1):
            if number > 0 and self._start_at(number, slot):
                return
        self._start_at_the_beginning()

    def _start_at_the_beginning(self) -> None:
        first = self._index.entries[0].packet if self._index.entries else 0  # a capture may begin between keyframes
        self._frames = self._decoded(self._read_from_the_start(first), first)
        self._current, self._next = next(self._frames, None), None
        if self._current is None:
            raise DamagedFrameError

    def _start_at(self, number: int, slot: int) -> bool:
        """Whether this entry gives a sound frame at or before `slot`.

        Frames are sound after the first keyframe. Those before it lean on others that we skipped, and as the decoder
        drops some of them, even the keyframe's own slot is in doubt.
        """
        self._frames = self._decoded(self._read_from(number), self._entries[number].packet)
        self._current = self._next = None
        try:
            for found, frame in self._frames:
                if found >= slot:
                    return False
                if frame.key_frame:
                    self._current = next(self._frames, None)
                    break
        except (import_extra("av", "video").FFmpegError, DamagedFrameError):
            return False
        return self._current is not None and self._current[0] <= slot

    def _read_from(self, number: int) -> Iterator[Any]:
        """The packets from this entry on."""
        wanted = self._entries[number]
        for earlier in _ever_further_back(number):
            if packets := self._seek(self._entries[earlier], wanted.packet):
                return packets
        return self._read_from_the_start(wanted.packet)

    def _seek(self, entry: Entry, wanted: int) -> Iterator[Any] | None:
        """The packets from number `wanted` on, unless seeking to `entry` fails or lands beyond that."""
        if entry.stamp is None:
            return None
        self._is_unread = False
        try:
            self._container.seek(entry.stamp, stream=self._stream)
        except import_extra("av", "video").FFmpegError:
            return None
        packets = packets_of(self._container, self._stream)
        for packet in packets:
            if packet.is_keyframe and (landed := self._packet_numbers.get(signature(packet))) is not None:
                return islice(chain([packet], packets), wanted - landed, None) if landed <= wanted else None
        return None

    def _read_from_the_start(self, first: int) -> Iterator[Any]:
        if not self._is_unread:
            self._container.close()
            self._container, self._stream = open_video(self.file.path)
        self._is_unread = False
        return islice(packets_of(self._container, self._stream), first, None)

    def _decoded(self, packets: Iterator[Any], first: int) -> Iterator[Slotted]:
        slots = self._index.slots[first:]
        return _in_turn(_decode(self._stream.codec_context, packets, slots, self._index.damaged), int(slots[0]))


def _decode(decoder: Any, packets: Iterator[Any], slots: np.ndarray, damaged: np.ndarray) -> Iterator[Any]:
    # Else damage is painted over. H.264 marks such frames itself, and would take an open group for damage.
    if not decoder.is_open and decoder.name != "h264":
        decoder.options = {"err_detect": "explode"}
    for packet, slot in zip(packets, slots.data, strict=False):
        if damaged[slot]:
            raise DamagedFrameError
        packet.pts = packet.dts = slot
        yield from decoder.decode(packet)
    yield from decoder.decode(None)


def _in_turn(frames: Iterator[Any], first: int) -> Iterator[Slotted]:
    """Frames leave a decoder in the order of showing, so each takes the lowest of their slots that is still free.

    That is its own, unless the file's times are those of decoding.
    """
    waiting: deque[Any] = deque()
    free: list[int] = []
    expected = first
    for frame in frames:
        if frame.is_corrupt:
            raise DamagedFrameError
        if not waiting and frame.pts == expected:
            yield expected, frame
            expected += 1
            continue
        waiting.append(frame)
        heapq.heappush(free, frame.pts)
        while free and (free[0] <= expected or len(free) > LONGEST_REORDERING):
            expected = max(expected, free[0] + 1)
            yield heapq.heappop(free), waiting.popleft()
    yield from zip(sorted(free), waiting, strict=True)


def _ever_further_back(number: int) -> Iterator[int]:
    distance = 1
    while number >= 0:
        yield number
        number, distance = number - distance, 2 * distance
