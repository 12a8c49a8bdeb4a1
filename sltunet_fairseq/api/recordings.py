"""One whole recording as a model reads it: how much moves in it, and the clips of its spans."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from ..data.clip import Clip
from ..data.clip_checks import clip_fault, width_fault
from ..data.feature_files import open_features
from ..data.keypoints import Keypoints, Recording, as_numbers
from ..data.pose_steps import frames_of
from ..data.poses import PoseFormat, clip_shape, recording_of
from ..data.recording import open_recording
from ..data.safe_load import reading
from ..data.sign_format import SignFormat
from ..data.video import Video
from ..errors import UserError
from ..saved.card import Card
from ..timeline import motion
from ..timeline.given_spans import TimeSpan
from ..timeline.motion import Motion
from ..timeline.outputs import NEEDS_RATE
from .clips import Source
from .inputs import FeatureFile, Segment, parse_inputs
from .rates import input_rate, model_rate, refuse_rate_of_video, require_rate, stated_rate
from .video_reading import VideoReader

STEPS_AT_ONCE = 1024


class FilmedRecording:
    def __init__(self, path: Path, videos: VideoReader) -> None:
        videos.clips([])  # refuses a model that reads no videos
        self.path, self._videos = path, videos
        self.step_rate = 1 / videos.step_seconds
        self._frame_rate = videos.frame_rate
        self._numbers = Video(path).frame_numbers(self._frame_rate)
        self._start = 0.0 if path.is_dir() else float(open_recording(path).timeline.starts[0])
        self.duration = self._start + len(self._numbers) / self._frame_rate

    def motion(self) -> Motion:
        gap = motion.steps_in_a_tick(self._frame_rate)
        amounts = motion.picture_changes(Video(self.path), self._numbers[::gap])
        return Motion(amounts, gap / self._frame_rate, self._start, motion.LEAST_CHANGED)

    def sources(self, spans: Sequence[TimeSpan]) -> Iterator[Source]:
        clips = self._videos.clips([Video(self.path, span.start, span.end, span.place) for span in spans])
        for span, clip in zip(spans, clips, strict=True):
            yield Source(span.id, clip, max(span.start, self._start), 1 / self.step_rate)


class StoredRecording:
    """Poses or features."""

    def __init__(self, path: Path, frames: Recording, signs: SignFormat) -> None:
        self.path, self.frames, self.signs = path, frames, signs
        self._pose = PoseFormat(**signs.pose)
        self.duration = frames.length / frames.rate
        is_resampled = self._pose.rate and (self._pose.layout or path.suffix.lower() == ".pose")
        self.step_rate = self._pose.rate if is_resampled else frames.rate

    def motion(self) -> Motion:
        gap = motion.steps_in_a_tick(self.frames.rate)
        tick = gap / self.frames.rate
        if skeleton := self.signs.skeleton:
            return motion.of_poses(self.stretches(gap), tick, skeleton, self._pose.pose_scale == "shoulders")
        return motion.of_features(self.stretches(gap), tick)

    def stretches(self, gap: int) -> Iterator[np.ndarray]:
        """Every `gap`th frame in the model's form, some at a time. Each stretch begins with the last one's end."""
        length, step = self.frames.length, max(1, STEPS_AT_ONCE // gap) * gap
        for first in range(0, length - gap, step):
            yield self._ticks(slice(first, min(first + step + 1, length)), gap)

    def sources(self, spans: Sequence[TimeSpan]) -> Iterator[Source]:
        places = [f"{span.place}: {self.path}" if span.place else f"{self.path} at {span.start:g} s" for span in spans]
        length, rate = self.frames.length, self.frames.rate
        parts = [
            frames_of((span.start, span.end), length, rate, place) for span, place in zip(spans, places, strict=True)
        ]
        for span, part, place in zip(spans, parts, places, strict=True):
            with reading(self.path, "recording"):
                clip = self._checked(self._pose.clip(self.frames, place, (span.start, span.end)), place)
            yield Source(span.id, clip, part.start / rate, (part.stop - part.start) / rate / len(clip))

    def _ticks(self, part: slice, gap: int) -> np.ndarray:
        where = f"{self.path} from {part.start / self.frames.rate:g} s"
        with reading(self.path, "recording"):
            keypoints = self.frames.read(part)[::gap]
            if not _shows_anyone(keypoints, self._pose):
                return np.zeros((len(keypoints.values), self.signs.width), np.float32)
            return self._checked(self._pose.clip(Recording.of(keypoints), where), where)

    def _checked(self, clip: np.ndarray, where: str) -> np.ndarray:
        signs = self.signs
        if fault := clip_fault(clip, signs.stride) or width_fault(clip.shape, signs.width, "the model takes"):
            raise UserError(f"{where}: {fault[0]}; {fault[1]}")
        return clip.astype(np.float32, copy=False)


def _shows_anyone(keypoints: Keypoints, pose: PoseFormat) -> bool:
    """Points cannot be scaled by the shoulders in a stretch that shows an empty room."""
    if keypoints.confidence is not None:
        return bool((keypoints.confidence > 0).any())
    return not pose.layout or bool(np.nan_to_num(keypoints.values).any())


WholeRecording = FilmedRecording | StoredRecording


@contextmanager
def open_whole(path: Path, task: str, card: Card, videos: VideoReader, given: float | None) -> Iterator[WholeRecording]:
    """`given` is the rate that the user states."""
    require_rate(given)
    items = parse_inputs(path, task, card).signed
    if len(items) != 1:
        raise UserError(f"{path}: holds {len(items):,} videos; give one recording at a time")
    if isinstance(items[0], Segment):
        refuse_rate_of_video(path, given)
        yield FilmedRecording(Path(items[0].recording), videos)
        return
    with ExitStack() as open_files:
        clips = open_files.enter_context(open_features(path, PoseFormat(**card.signs.pose)))
        if len(clips) != 1:
            raise UserError(f"{path}: holds {len(clips):,} clips; give a file of one whole recording")
        ((name, clip),) = clips.items()
        if card.signs.differences(replace(card.signs, extractor=clip.extractor)):
            raise UserError(
                f"{path}: was made by another extractor than this model's features; extract it with that one"
            )
        with reading(path, "recording"):
            frames = _frames_in(path, name, clip, open_files)
        item = FeatureFile(path)
        trained = model_rate(card.signs, videos)
        rate = frames.rate if frames.rate and not stated_rate(item) else input_rate(item, given, trained, path)
        if not rate:
            raise UserError(f"{path}: neither it nor the model has a rate, which times need; {NEEDS_RATE}")
        if not frames.length:
            raise UserError(f"{path}: the recording is empty; check the file")
        yield StoredRecording(path, replace(frames, rate=rate), card.signs)


def _frames_in(path: Path, name: str, clip: Clip, open_files: ExitStack) -> Recording:
    """.npy, HDF5 and .pose files and OpenPose's folders are read a stretch at a time. Others must be loaded whole."""
    if path.suffix.lower() == ".npy":
        # A map that stayed open would count every page that was read as this process's memory.
        shape = np.load(path, mmap_mode="r").shape
        return _array_frames(shape, lambda part: np.load(path, mmap_mode="r")[part])
    if path.is_file() and h5py.is_hdf5(path) and clip.is_bare_array:
        dataset = open_files.enter_context(h5py.File(path, "r"))[name]
        return _array_frames(dataset.shape, dataset.__getitem__)
    content = clip.content()
    if recording := recording_of(content):
        return recording
    values = as_numbers(content)
    return _array_frames(values.shape, values.__getitem__)


def _array_frames(shape: tuple[int, ...], read: Callable[[Any], np.ndarray]) -> Recording:
    is_batch_of_one = clip_shape(shape)[0] != shape[0]
    if is_batch_of_one:
        return Recording(shape[1], lambda part: Keypoints(np.array(read((0, part)))))
    return Recording(shape[0], lambda part: Keypoints(np.array(read(part))))
