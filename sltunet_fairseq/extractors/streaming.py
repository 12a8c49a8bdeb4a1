"""Features of videos of any length, in bounded memory. Each video is decoded once for all its copies."""

import queue
import threading
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from ..data.video import Video
from ..data.video_views import Draw
from ..errors import UserError
from ..limits import MAX_STEPS
from ..nn.extractor import FRAMES_PER_STEP, Extractor
from ..nn.runtime import autocast
from ..saved.card import Card
from ..saved.model_files import SavedModel

PIXELS_AT_ONCE = {"cpu": 16 * 256**2, "cuda": 64 * 256**2}  # a CPU is fastest while they fit its cache
STRETCH = 256  # frames whose features are finished at a time
AHEAD = 4


@dataclass(frozen=True)
class Job:
    video: Video
    seeds: Sequence[Sequence[int] | None] = (None,)  # of each copy; None for the clean one


@dataclass
class Piece:
    """The next features of one copy. A job's last piece has none: it carries the job's error, if any."""

    job: int
    copy: int = 0
    features: np.ndarray | None = None
    error: UserError | None = None


class _Timeline:
    """One copy's per-frame values, held only until the features that depend on them are out."""

    def __init__(self, extractor: Extractor) -> None:
        self.extractor = extractor
        self.held: list[Tensor] = []
        self.done = 0  # how many of the held frames are only context

    def add(self, values: Tensor) -> Tensor | None:
        self.held.append(values)
        context = self.extractor.context
        if sum(map(len, self.held)) < self.done + STRETCH + context:
            return None
        frames = torch.cat(self.held)
        ready = (len(frames) - context) // FRAMES_PER_STEP * FRAMES_PER_STEP
        features = self.finish()[: (ready - self.done) // FRAMES_PER_STEP]
        self.held, self.done = [frames[ready - context :]], context
        return features

    def finish(self) -> Tensor:
        return self.extractor.over_time([torch.cat(self.held)])[0][self.done // FRAMES_PER_STEP :]


def _in_background[T](items: Iterator[T]) -> Iterator[T]:
    """Run a generator in a thread, a few items ahead. Decoding releases the interpreter's lock."""
    handed: queue.Queue[list[T] | BaseException] = queue.Queue(AHEAD)
    stopped = threading.Event()

    def work() -> None:
        try:
            for item in items:
                handed.put([item])
                if stopped.is_set():
                    return
            handed.put([])
        except BaseException as error:
            handed.put(error)

    worker = threading.Thread(target=work, daemon=True)
    worker.start()
    try:
        while result := handed.get():
            if isinstance(result, BaseException):
                raise result
            yield result[0]
    finally:
        stopped.set()
        while worker.is_alive():
            while not handed.empty():
                handed.get()
            worker.join(0.05)


Decoded = list[tuple[Draw, np.ndarray]]  # for each copy: its draw, and which of some frames it shows, in order


def _decode(jobs: Sequence[Job], card: Card, count: int) -> Iterator[tuple[int, Tensor | UserError | None, Decoded]]:
    view = card.view()
    for index, job in enumerate(jobs):
        try:
            numbers = job.video.frame_numbers(card.signs.frame_rate)
            draws = [
                view.draw(len(numbers), None if seed is None else np.random.default_rng(seed)) for seed in job.seeds
            ]
            shown = [numbers[draw.frames][:: card.signs.stride] for draw in draws]
            needed = np.unique(np.concatenate(shown))
            frames = job.video.frames(needed, view.decoded_size)
            for start in range(0, len(needed), count):
                here = needed[start : start + count]
                own = [
                    each[np.searchsorted(each, here[0]) : np.searchsorted(each, here[-1], "right")] for each in shown
                ]
                places = [np.searchsorted(here, each) for each in own]
                yield (
                    index,
                    torch.from_numpy(np.stack(list(islice(frames, count)))),
                    list(zip(draws, places, strict=True)),
                )
            yield index, None, []
        except UserError as error:
            yield index, error, []


def extract(
    extractor: Extractor, card: Card, jobs: Sequence[Job], precision: str = "fp32"
) -> Generator[Piece, None, None]:
    device = extractor.device
    timelines: list[_Timeline] = []
    count = min(STRETCH // 2, max(1, PIXELS_AT_ONCE[device.type] // card.view().decoded_size ** 2))
    for index, frames, copies in _in_background(_decode(jobs, card, count)):
        ended, error = not isinstance(frames, Tensor), frames if isinstance(frames, UserError) else None
        finished: list[Tensor | None] = []
        with torch.inference_mode(), autocast(device, precision):
            if isinstance(frames, Tensor):
                timelines = timelines or [_Timeline(extractor) for _ in copies]
                frames = frames.to(device)
                for timeline, (draw, places) in zip(timelines, copies, strict=True):
                    distinct, order = np.unique(places, return_inverse=True)  # a repeated frame is computed once
                    finished.append(
                        timeline.add(extractor.per_frame(draw.apply(frames[distinct.tolist()]))[order])
                        if len(places)
                        else None
                    )
            elif error is None:
                try:
                    finished = [timeline.finish() for timeline in timelines]
                except UserError as too_short:
                    error = UserError(f"{jobs[index].video}: {too_short}")
        for copy, features in enumerate(finished):
            if features is not None:
                yield Piece(index, copy, features.float().cpu().numpy())
        if ended:
            timelines = []
            yield Piece(index, error=error)


def clean_features(extractor: Extractor, card: Card, videos: Sequence[Video]) -> Iterator[np.ndarray]:
    parts = []
    for piece in extract(extractor, card, [Job(video) for video in videos]):
        if piece.features is not None:
            parts.append(piece.features)
        elif piece.error:
            raise piece.error
        else:
            clip, parts = np.concatenate(parts), []
            if len(clip) > MAX_STEPS:
                raise UserError(
                    f"{videos[piece.job]}: gives {len(clip):,} steps; the limit is {MAX_STEPS:,}; split the video"
                )
            yield clip


def as_extractor(model: SavedModel) -> Extractor:
    network = model.network()
    if not isinstance(network, Extractor):
        raise UserError(
            f"{model.where}: is no extractor; give a model of --arch smkd or s3d, or see `sltunet import-extractor`"
        )
    return network
