"""The first four blocks of torchvision's S3D, under VL-Transfer's head."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from ..batch import Batch
from ..errors import UserError
from ..flags import option, require_choice, training_option
from .extractor import CLOCK, FRAMES_PER_STEP, Extractor, torchvision_models
from .network import Emissions, Sizes
from .visual_head import HeadConfig, VisualHead

BLOCK_ENDS = (0, 1, 4, 7, 13)  # in torchvision's list of layers
KINETICS_MEAN, KINETICS_DEVIATION = (0.43216, 0.394666, 0.37645), (0.22803, 0.22145, 0.216989)


@dataclass
class S3dConfig(HeadConfig):
    image_size: int = option(224, "side of a frame, in pixels")
    weights: str = training_option("kinetics", "S3D's first weights: kinetics, a Hub id, a file, or none")
    frozen_blocks: int = training_option(1, "how many of the four blocks are not trained")


class S3d(Extractor):
    width, context = 832, 32

    def __init__(self, config: S3dConfig, sizes: Sizes) -> None:
        super().__init__()
        require_choice("frozen_blocks", str(config.frozen_blocks), "01234")
        self.unit_tables = {"head.classifier.weight": "gloss", "head.classifier.bias": "gloss"}
        self.backbone = torchvision_models().video.s3d().features[: BLOCK_ENDS[-1]]
        self.frozen_layers = BLOCK_ENDS[config.frozen_blocks]
        self.backbone[: self.frozen_layers].requires_grad_(False)
        self.head = VisualHead(self.width, config, sizes.glosses + 1)
        self.train()

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.backbone[: self.frozen_layers].eval()  # a frozen block's batch statistics stay too
        return self

    def per_frame(self, frames: Tensor) -> Tensor:
        return frames

    def over_time(self, clips: list[Tensor]) -> list[Tensor]:
        # One clip at a time: padding would leak into the features through the temporal convolutions.
        return [self._clip_features(clip[: len(clip) - len(clip) % FRAMES_PER_STEP]) for clip in clips]

    def emissions(self, batch: Batch) -> Emissions:
        clips, lengths = self.features(batch)
        return Emissions(self.head(torch.cat(clips), lengths)[1], lengths, CLOCK)

    def _clip_features(self, frames: Tensor) -> Tensor:
        if not len(frames):
            raise UserError(f"a clip has fewer than {FRAMES_PER_STEP} frames, which S3D needs; remove it")
        mean, deviation = (
            torch.tensor(values, device=frames.device) * 255 for values in (KINETICS_MEAN, KINETICS_DEVIATION)
        )
        return self.backbone((frames - mean).div_(deviation)[None].permute(0, 4, 1, 2, 3))[0].mean((2, 3)).T
