"""How many steps a second an input has: as its file states, as the user says, or as the model's data had."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import h5py

from ..data.hdf5_files import RATE_ATTRIBUTE
from ..data.pose_files import is_pose_object, open_pose_file
from ..data.safe_load import reading
from ..data.sign_format import SignFormat
from ..errors import UserError
from .clips import Source, read_clips
from .inputs import FeatureFile, HeldClip, PoseSpan, Segment, Signed
from .video_reading import VideoReader

SAME_RATE = 2e-3  # 29.97 may be given as 30


def require_rate(given: float | None) -> None:
    if given is not None and not 0 < given < math.inf:
        raise UserError(f"--frame-rate {given}: is no rate; give the input's steps a second")


def stated_rate(item: Signed) -> float:
    """0 if the input does not say."""
    if isinstance(item, HeldClip):
        return float(item.values.body.fps) if is_pose_object(item.values) else 0.0
    path = Path(name_of(item))
    if not path.is_file():
        return 0.0
    if path.suffix.lower() == ".pose":
        return open_pose_file(path).rate
    if not h5py.is_hdf5(path):
        return 0.0
    with reading(path, "HDF5 file"), h5py.File(path, "r") as file:
        return float(file.attrs.get(RATE_ATTRIBUTE, 0))


def model_rate(signs: SignFormat, videos: VideoReader) -> float:
    """Of the features or poses that it was trained on, before the stride. 0 if nobody recorded it."""
    return signs.pose.get("rate") or signs.step_rate or (1 / videos.step_seconds if videos.extractor else 0.0)


def input_rate(item: Signed, given: float | None, trained: float, where: object) -> float:
    """Of features or poses as they are stored. 0 if unknown."""
    stated = stated_rate(item)
    if stated and given and not math.isclose(given, stated, rel_tol=SAME_RATE):
        raise UserError(f"{where}: states {stated:g} steps a second, not {given:g}; leave out --frame-rate")
    rate = stated or given or trained
    is_resampled = stated and (isinstance(item, HeldClip) or name_of(item).lower().endswith(".pose"))
    if trained and not is_resampled and not math.isclose(rate, trained, rel_tol=SAME_RATE):
        raise UserError(
            f"{where}: has {rate:g} steps a second, but the model learnt from {trained:g}; give input at that rate"
        )
    return rate


def refuse_rate_of_video(video: object, given: float | None) -> None:
    if given:
        raise UserError(f"{video}: a video is read at the model's own rate; leave out --frame-rate")


def timed_clips(
    items: Sequence[Signed], signs: SignFormat, videos: VideoReader, given: float | None
) -> Iterator[Source]:
    """The clips of `read_clips`, with seconds wherever any rate is known."""
    require_rate(given)
    for are_videos, neighbours in groupby(items, key=lambda item: isinstance(item, Segment)):
        group = list(neighbours)
        if are_videos:
            refuse_rate_of_video(name_of(group[0]), given)
            yield from read_clips(group, signs, videos)
            continue
        for item in group:
            rate = input_rate(item, given, model_rate(signs, videos), name_of(item))
            for source in read_clips([item], signs, videos):
                yield replace(source, step_seconds=1 / rate) if rate and source.step_seconds is None else source


def name_of(item: Signed) -> str:
    if isinstance(item, HeldClip):
        return item.where
    if isinstance(item, FeatureFile):
        return str(item.path)
    return str(item.segment.recording if isinstance(item, PoseSpan) else item.recording)
