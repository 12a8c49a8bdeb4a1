"""A video file's packets, read once without decoding: the frames' times, and the places where decoding can begin."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import UserError, import_extra
from .clocks import BROADCAST_FORMATS, MICROSECONDS, Packets, clock_origin, frame_times
from .timeline import ROUNDING

ENTRY_SPACING = 8  # packets; some codecs make every frame a keyframe
MISSING_END = 1.0  # seconds by which the frames may fall short of the length that the file states

Signature = tuple[int | None, int]


@dataclass(frozen=True)
class Entry:
    """A keyframe."""

    packet: int
    stamp: int | None  # in the stream's own ticks, for seeking
    signature: Signature


@dataclass(frozen=True)
class PacketIndex:
    """Each packet has a slot, which is its place in the order of time."""

    slots: np.ndarray  # of each packet, in the file's order
    seconds: np.ndarray  # of each slot, from the file's start
    hidden: np.ndarray  # of each slot: whether an edit list cuts it out
    damaged: np.ndarray  # of each slot: whether a part of its packet was lost
    end: float
    entries: list[Entry]
    pixel_aspect: float  # a pixel's width, if its height is 1


def open_video(path: Path) -> tuple[Any, Any]:
    """The container, and the stream that a player would show."""
    av = import_extra("av", "video")
    # The whitelist keeps a playlist in disguise from reaching the network.
    container = av.open(str(path.absolute()), options={"protocol_whitelist": "file"})
    marks = av.stream.Disposition
    streams = [stream for stream in container.streams.video if not stream.disposition & marks.attached_pic]
    if not streams:
        container.close()
        raise UserError(f"{path}: has no picture; give a video file")
    return container, max(streams, key=lambda stream: bool(stream.disposition & marks.default))


def packets_of(container: Any, stream: Any) -> Iterator[Any]:
    return (packet for packet in container.demux(stream) if packet.size)


def signature(packet: Any) -> Signature:
    """What a keyframe is known by after a seek, when its times cannot be trusted."""
    return packet.pos, zlib.crc32(packet)


def index_packets(path: Path) -> PacketIndex:
    container, stream = open_video(path)
    with container:
        packets, entries = _scan(container, stream)
        if not len(packets.hidden):
            raise UserError(f"{path}: has no frames; restore it")
        times, end = frame_times(packets, container, stream)
        # A broadcast's stray damage matters only to the spans that it falls in.
        is_damaged = packets.corrupt.any() and container.format.name not in BROADCAST_FORMATS
        if is_damaged or _is_cut_short(container, stream, len(times), end):
            raise UserError(f"{path}: the video is cut short or damaged; restore the file")
        origin = clock_origin(container, stream, first_frame=times[~packets.hidden].min())
        aspect = float(stream.sample_aspect_ratio or 1)
    order = np.argsort(times, kind="stable")
    slots, seconds = np.argsort(order), times[order] - origin
    return PacketIndex(slots, seconds, packets.hidden[order], _damaged(packets)[order], end - origin, entries, aspect)


def _scan(container: Any, stream: Any) -> tuple[Packets, list[Entry]]:
    rows = []
    entries: list[Entry] = []
    for number, packet in enumerate(packets_of(container, stream)):
        flags = packet.is_discard, packet.is_corrupt, packet.is_keyframe
        rows.append((packet.pts, packet.dts, packet.duration, packet.pos, *flags))
        if packet.is_keyframe and (not entries or number >= entries[-1].packet + ENTRY_SPACING):
            entries.append(Entry(number, packet.dts if packet.pts is None else packet.pts, signature(packet)))
    table = np.array(rows, float).reshape(-1, 7).T  # None becomes NaN
    shown_at, decoded_at, duration = table[:3] * float(stream.time_base)
    hidden, corrupt, is_keyframe = table[4:] == 1
    return Packets(shown_at, decoded_at, duration, table[3] >= 0, hidden, corrupt, is_keyframe), entries


def _damaged(packets: Packets) -> np.ndarray:
    """Where whole recordings were joined, FFmpeg marks the last packets before the second one, which are sound."""
    keyframe_follows = np.append(packets.is_keyframe, [False, False])
    return packets.corrupt & ~keyframe_follows[1:-1] & ~keyframe_follows[2:]


def _is_cut_short(container: Any, stream: Any, count: int, end: float) -> bool:
    """MP4 states its number of frames. Others state only the whole file's length, sound included."""
    name = container.format.name
    if "mp4" in name:  # an edit list, too, leaves fewer packets than frames, but shortens the stated length
        return count < stream.frames and (stream.duration or 0) * stream.time_base > end + ROUNDING
    states_length = name in ("matroska,webm", "avi", "flv") and len(container.streams) == 1
    return states_length and (container.duration or 0) / MICROSECONDS > end + MISSING_END
