"""What extraction asks of an extractor. It need not be a network, nor have weights."""

from typing import Protocol

from torch import Tensor

from ..data.video_views import VideoView


class FeatureStream(Protocol):
    """An extractor's state while it reads one video."""

    def add(self, frames: Tensor) -> Tensor:
        """Take the next RGB bytes, [frames, height, width, 3]. Return the steps that are now final, [steps, width]."""

    def finish(self) -> Tensor:
        """The steps that are left, perhaps none."""


class FeatureExtractor(Protocol):
    width: int  # of the features
    frame_rate: float  # videos are resampled to it
    frames_per_step: int
    view: VideoView  # how frames are resized, and how copies are augmented
    device: str  # where it wants the frames

    @property
    def digest(self) -> str:
        """Changes with any weight or setting that changes the features."""

    def begin(self) -> FeatureStream:
        """Called for each copy of each video."""
