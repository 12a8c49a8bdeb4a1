"""Parsed signed inputs as checked clips, read one at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from ..data.clip_checks import clip_fault, width_fault
from ..data.feature_files import open_features
from ..data.poses import PoseFormat
from ..data.safe_load import reading
from ..data.sign_format import SignFormat
from ..data.video import Video
from ..errors import UserError
from .inputs import FeatureFile, HeldClip, PoseSpan, Segment, Signed
from .video_reading import VideoReader


@dataclass(frozen=True)
class Source:
    """One input, ready for the search."""

    id: str | None
    content: Any  # a line, or a clip before the stride
    start: float = 0.0  # in its recording, in seconds
    step_seconds: float | None = None  # where that is known


def read_clips(items: Sequence[Signed], signs: SignFormat, videos: VideoReader) -> Iterator[Source]:
    # Neighbouring segments go to the extractor together, so that it decodes one while it works on another.
    for _, neighbours in groupby(items, key=type):
        group = list(neighbours)
        if segments := [item for item in group if isinstance(item, Segment)]:
            yield from _from_segments(segments, videos)
        for item in group:
            if isinstance(item, FeatureFile):
                yield from _from_file(item.path, signs)
            elif isinstance(item, PoseSpan):
                yield _from_span(item.segment, signs)
            elif isinstance(item, HeldClip):
                yield _from_memory(item, signs)


def _require_span(segment: Segment) -> None:
    if not 0 <= (segment.start or 0) < (np.inf if segment.end is None else segment.end):
        raise UserError(f"{segment.recording}: {segment.start} to {segment.end} s is no span; correct the times")


def _from_span(segment: Segment, signs: SignFormat) -> Source:
    _require_span(segment)
    with open_features(Path(segment.recording), PoseFormat(**signs.pose)) as clips:
        (whole,) = clips.values()
        values = replace(whole, span=(segment.start, segment.end)).load()
    return _source(segment.id, values, whole.where, signs, segment.start or 0.0)


def _from_segments(segments: list[Segment], videos: VideoReader) -> Iterator[Source]:
    for segment in segments:
        _require_span(segment)
    clips = videos.clips([Video(Path(segment.recording), segment.start, segment.end) for segment in segments])
    for segment, clip in zip(segments, clips, strict=True):
        yield Source(segment.id, clip, segment.start or 0.0, videos.step_seconds)


def _from_file(path: Path, signs: SignFormat) -> Iterator[Source]:
    with open_features(path, PoseFormat(**signs.pose)) as clips:
        for name, clip in clips.items():
            if signs.differences(replace(signs, extractor=clip.extractor)):
                raise UserError(
                    f"{path}: was made by another extractor than this model's features; extract it with that one"
                )
            yield _source(name, clip.load(signs.stride), clip.where, signs)


def _from_memory(held: HeldClip, signs: SignFormat) -> Source:
    with reading(held.where, "array"):
        values = PoseFormat(**signs.pose).clip(held.values, held.where)
    return _source(None, values, held.where, signs)


def _source(name: str | None, clip: np.ndarray, where: str, signs: SignFormat, start: float = 0.0) -> Source:
    if fault := clip_fault(clip, signs.stride) or width_fault(clip.shape, signs.width, "the model takes"):
        raise UserError(f"{where}: {fault[0]}; {fault[1]}")
    rate = signs.pose.get("rate")
    return Source(name, clip.astype(np.float32, copy=False), start, 1 / rate if rate else None)
