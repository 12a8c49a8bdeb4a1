"""Videos as a model's clips: the frames themselves, or the features of the extractor that it carries."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from ..data.video import VIDEO_SUFFIXES, Video, find_videos
from ..errors import UserError
from ..extractors.networks import NetworkExtractor
from ..extractors.streaming import clean_features
from ..saved.model_files import SavedModel


def videos_in(path: Path) -> dict[str, Video]:
    """By name: one file, one folder of frames, or all such below a folder."""
    if path.is_dir():
        return {name: Video(file) for name, file in find_videos(path).items()}
    return {path.stem: Video(path)} if path.suffix.lower() in VIDEO_SUFFIXES else {}


class VideoReader:
    def __init__(self, model: SavedModel, device: torch.device) -> None:
        self.card, self.extractor, self.where, self.device = model.card, model.extractor, model.where, device

    def clips(self, videos: Sequence[Video]) -> Iterator[np.ndarray]:
        """Before the model's own stride."""
        if self.card.reads_video:
            return (self.card.view().read(video, self.card.signs.frame_rate) for video in videos)
        if self.extractor is None:
            raise UserError(
                f"{self.where}: reads features, not videos; export it with --extractor, or run `sltunet extract`"
            )
        return clean_features(self._carried, videos)

    @property
    def frame_rate(self) -> float:
        """At which videos are read."""
        return (self.extractor.card if self.extractor else self.card).signs.frame_rate

    @property
    def step_seconds(self) -> float:
        """How long one step of those clips lasts."""
        if self.extractor is None:
            return 1 / self.card.signs.frame_rate
        return self._carried.frames_per_step / self._carried.frame_rate

    @cached_property
    def _carried(self) -> NetworkExtractor:
        assert self.extractor is not None
        return NetworkExtractor(self.extractor, self.device)
