"""What the networks that read video frames have in common."""

from abc import abstractmethod
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..batch import Batch
from ..errors import UserError
from .network import Clock, Network, Output

FRAMES_PER_STEP = 4
CLOCK = Clock(FRAMES_PER_STEP)


def torchvision_models() -> Any:
    try:
        from torchvision import models
    except (ImportError, RuntimeError) as error:  # the second when it does not match torch
        raise UserError(
            f"torchvision does not import ({error}); install the build that matches torch {torch.__version__}, "
            "with: pip install '.[video]'"
        ) from error
    return models


class Extractor(Network):
    """Features come in two parts, so that a long video can stream: one for each frame alone, and one over time."""

    decodes_glosses = False
    width: int  # of the features
    frames_per_step = FRAMES_PER_STEP
    context: int  # frames on either side that a step's feature depends on; a multiple of frames_per_step

    @abstractmethod
    def per_frame(self, frames: Tensor) -> Tensor:
        """From RGB bytes, [frames, height, width, 3]."""

    @abstractmethod
    def over_time(self, clips: list[Tensor]) -> list[Tensor]:
        """From each clip's `per_frame` output to its features, [steps, width]."""

    def specialise_for_extraction(self) -> None:
        """Called on a copy that will never be trained."""

    def features(self, batch: Batch) -> tuple[list[Tensor], np.ndarray]:
        clips = self.over_time(list(self.per_frame(batch.frames).split(batch.clip_lengths.tolist())))
        return clips, np.array([len(clip) for clip in clips])

    def forward(self, batch: Batch) -> Output:
        return Output(None, self.emissions(batch))
