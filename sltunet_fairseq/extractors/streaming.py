"""Features of videos of any length, in bounded memory. Each video is decoded once for all its copies."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ..data.video import Video
from ..data.video_views import Draw
from ..errors import UserError
from ..limits import MAX_STEPS
from ..nn.runtime import autocast
from .background import in_background
from .protocol import FeatureExtractor, FeatureStream

PIXELS_AT_ONCE = {"cpu": 16 * 256**2, "cuda": 64 * 256**2}  # a CPU is fastest while they fit its cache
WHOLE_FRAMES_AT_ONCE = {"cpu": 4, "cuda": 32}  # at least: a model shrinks them, so their size says little of its work
MOST_FRAMES_AT_ONCE = 128


@dataclass(frozen=True)
class Job:
    video: Video
    seeds: Sequence[Sequence[int] | None] = (None,)  # of each copy; None for the clean one


@dataclass
class Frames:
    pixels: Tensor  # [frames, height, width, 3]
    copies: list[tuple[Draw, np.ndarray]]  # for each copy: its draw, and which of these frames it shows, in order


@dataclass
class Features:
    """The next steps of one copy."""

    copy: int
    steps: np.ndarray


@dataclass
class Done:
    """Ends a job."""


@dataclass
class Failed:
    """Ends a job, whose features so far are void."""

    error: UserError


def stream_features(
    extractor: FeatureExtractor, jobs: Sequence[Job], precision: str = "fp32"
) -> Generator[Features | Done | Failed, None, None]:
    """Job by job, its features and then its end."""
    streams: list[FeatureStream] = []
    for job, event in in_background(_decode_all(extractor, jobs)):
        results: Sequence[Features | Done | Failed]
        with torch.inference_mode(), autocast(torch.device(extractor.device), precision):
            match event:
                case Frames():
                    streams = streams or [extractor.begin() for _ in job.seeds]
                    results = _advance(streams, event, extractor)
                case Done():
                    results, streams = _finish(streams, job.video, extractor), []
                case Failed():
                    results, streams = [event], []
        yield from results  # only now, or the caller's own code would run in those modes


def _advance(streams: list[FeatureStream], frames: Frames, extractor: FeatureExtractor) -> list[Features]:
    pixels, found = frames.pixels.to(extractor.device), []
    for copy, (draw, places) in enumerate(frames.copies):
        if len(places):
            steps = streams[copy].add(draw.apply(pixels[places.tolist()]))
            found.append(Features(copy, _as_array(steps, extractor)))
    return found


def _finish(streams: list[FeatureStream], video: Video, extractor: FeatureExtractor) -> list[Features | Done | Failed]:
    try:
        rest = [stream.finish() for stream in streams]
    except UserError as too_short:
        return [Failed(UserError(f"{video}: {too_short}"))]
    return [*(Features(copy, _as_array(steps, extractor)) for copy, steps in enumerate(rest)), Done()]


def _as_array(steps: Tensor, extractor: FeatureExtractor) -> np.ndarray:
    if steps.shape[1:] != (extractor.width,):
        raise ValueError(f"{type(extractor).__name__} gave {list(steps.shape)}, not [steps, {extractor.width}]")
    return steps.float().cpu().numpy()


def _decode_all(extractor: FeatureExtractor, jobs: Sequence[Job]) -> Iterator[tuple[Job, Frames | Done | Failed]]:
    for job in jobs:
        try:
            for frames in _decode(extractor, job):
                yield job, frames
        except UserError as error:
            yield job, Failed(error)
        else:
            yield job, Done()


def _decode(extractor: FeatureExtractor, job: Job) -> Iterator[Frames]:
    view, numbers = extractor.view, job.video.frame_numbers(extractor.frame_rate)
    draws = [view.draw(len(numbers), None if seed is None else np.random.default_rng(seed)) for seed in job.seeds]
    shown_by_copy = [numbers[draw.frames] for draw in draws]
    needed = np.unique(np.concatenate(shown_by_copy))
    done = 0
    for pixels in _stacked(job.video.frames(needed, view.decoded_size), extractor):
        here = needed[done : done + len(pixels)]
        done += len(pixels)
        places = [_places(shown, here) for shown in shown_by_copy]
        yield Frames(torch.from_numpy(pixels), list(zip(draws, places, strict=True)))


def _places(shown: np.ndarray, here: np.ndarray) -> np.ndarray:
    """Where in `here` a copy's frames are, of those that are there. Both hold ascending frame numbers."""
    first, stop = np.searchsorted(shown, [here[0], here[-1] + 1])
    return np.searchsorted(here, shown[first:stop])


def _stacked(frames: Iterator[np.ndarray], extractor: FeatureExtractor) -> Iterator[np.ndarray]:
    """A few frames of one size at a time."""
    device = "cpu" if extractor.device == "cpu" else "cuda"
    fewest = WHOLE_FRAMES_AT_ONCE[device] if extractor.view.decoded_size is None else 1
    stack: list[np.ndarray] = []
    for frame in frames:
        fitting = PIXELS_AT_ONCE[device] // (frame.shape[0] * frame.shape[1])
        is_full = len(stack) >= min(max(fewest, fitting), MOST_FRAMES_AT_ONCE)
        if stack and (is_full or frame.shape != stack[0].shape):
            yield np.stack(stack)
            stack = []
        stack.append(frame)
    yield np.stack(stack)


def clean_features(extractor: FeatureExtractor, videos: Sequence[Video]) -> Iterator[np.ndarray]:
    """Each video's features whole, for a model to translate. One that is too long is refused before any work."""
    for video in videos:
        steps = len(video.frame_numbers(extractor.frame_rate)) // extractor.frames_per_step
        if steps > MAX_STEPS:
            raise UserError(
                f"{video}: gives {steps:,} steps; the limit is {MAX_STEPS:,}; split the video, or use --segment"
            )
    parts = []
    for event in stream_features(extractor, [Job(video) for video in videos]):
        match event:
            case Features(steps=part):
                parts.append(part)
            case Done():
                yield np.concatenate(parts)
                parts = []
            case Failed(error):
                raise error
