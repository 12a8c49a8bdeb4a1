"""The times at which a player shows a file's frames, from whatever times its container stores."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import import_extra
from .timeline import USUAL_RATE, usual_step

MICROSECONDS = 1e6  # FFmpeg's unit for a whole file's times
BROADCAST_FORMATS = ("mpegts", "mpeg")  # transport and program streams
DECODING_TIME_FORMATS = ("avi", "asf")  # they store no times for showing, and FFmpeg's guesses at them are off
CLOCK_JUMP = 10.0  # seconds; as in FFmpeg, a longer step in a broadcast stream is a new clock and no pause


@dataclass
class Packets:
    """One value for each packet, in the file's order. Times are in seconds, and NaN where there are none."""

    shown_at: np.ndarray
    decoded_at: np.ndarray
    duration: np.ndarray
    begins_block: np.ndarray  # in a program stream, only these have stored times; FFmpeg counts on from them
    hidden: np.ndarray  # cut out by an edit list
    corrupt: np.ndarray
    is_keyframe: np.ndarray


def frame_times(packets: Packets, container: Any, stream: Any) -> tuple[np.ndarray, float]:
    """A time for each packet, and the time at which the last frame ends.

    Where the file has only times of decoding, these are the frames' times in turn, whichever packets hold them.
    """
    step, name = _stated_step(packets, stream), container.format.name
    if container.format.flags & import_extra("av", "video").format.Flags.no_timestamps.value:
        times = np.arange(len(packets.hidden)) * step
    elif name in DECODING_TIME_FORMATS:
        times = _after_reordering(_filled(packets.decoded_at, step), stream, step)
    elif name == "mpeg":
        decoded_at = _filled(_stored_times(packets), step)
        times = _after_reordering(decoded_at - _clock_jumps(decoded_at, step), stream, step)
    elif name == "mpegts":
        times = _filled(packets.shown_at, step) - _clock_jumps(_filled(packets.decoded_at, step), step)
    else:
        times = _filled(packets.shown_at, step)

    shown = np.sort(times[~packets.hidden])
    step = usual_step(shown) or step
    # Stored durations follow the order of decoding, so the last one is the last frame's only if that comes last.
    stands_still = times[-1] == shown[-1] and packets.duration[-1] > 1.5 * step
    return times, float(shown[-1] + (packets.duration[-1] if stands_still else step))


def clock_origin(container: Any, stream: Any, first_frame: float) -> float:
    """The time at which a player's clock shows zero: where the earliest stream, perhaps the sound, begins."""
    if len(container.streams) == 1 or container.start_time is None:
        return first_frame
    start = container.start_time / MICROSECONDS
    if container.format.name in DECODING_TIME_FORMATS:
        decoders_lag = (stream.codec_context.reorder_depth + 0.5) / float(stream.average_rate or USUAL_RATE)
        if first_frame - start < decoders_lag:
            return first_frame
    return min(first_frame, start)


def _stated_step(packets: Packets, stream: Any) -> float:
    durations = packets.duration[packets.duration > 0]
    if len(durations):
        return float(np.median(durations))
    return 1 / float(stream.average_rate or stream.guessed_rate or USUAL_RATE)


def _stored_times(packets: Packets) -> np.ndarray:
    """Of a program stream. A packet that begins on the border of two blocks is wrongly given the next one's time."""
    times = np.where(packets.begins_block, packets.decoded_at, np.nan)
    has_next_ones = (packets.shown_at[:-1] == packets.shown_at[1:]) & packets.begins_block[1:]
    times[:-1][has_next_ones] = np.nan
    if not packets.is_keyframe[0]:  # so is the end of a frame, in a file that was cut at any byte
        times[0] = np.nan
    return times


def _filled(times: np.ndarray, step: float) -> np.ndarray:
    """A missing time follows from the last one that is known, or from the first."""
    numbers = np.arange(len(times))
    known = np.flatnonzero(~np.isnan(times))
    if not len(known):
        return numbers * step
    nearest = known[np.maximum(np.searchsorted(known, numbers, "right") - 1, 0)]
    return times[nearest] + (numbers - nearest) * step


def _after_reordering(decoded_at: np.ndarray, stream: Any, step: float) -> np.ndarray:
    """A decoder that reorders frames shows each one a fixed number of packets late."""
    lag = stream.codec_context.reorder_depth
    return np.append(decoded_at, decoded_at[-1] + step * np.arange(1, lag + 1))[lag:]


def _clock_jumps(decoded_at: np.ndarray, step: float) -> np.ndarray:
    """How far the clock has jumped before each packet. Players go straight on where recordings were joined."""
    excess = np.diff(decoded_at, prepend=decoded_at[0] - step) - step
    is_jump = (excess < -4 * step) | (excess > CLOCK_JUMP)
    return np.cumsum(excess * is_jump)
