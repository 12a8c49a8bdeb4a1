"""VL-Transfer's visual head. It works on clips that lie end to end, so there is no padding to depend on."""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..flags import option, training_option
from ..layout import Layout
from ..limits import MAX_POSITIONS
from .dropout import dropout
from .front_end import Projection, neighbours
from .linear import Linear
from .positions import sinusoids

KERNEL, NORM_EPSILON = 3, 1e-6


@dataclass
class HeadConfig:
    head_dim: int = option(512, "width of the visual head", part="head")
    head_ffn_dim: int = option(2048, "width between the visual head's convolutions", part="head")
    head_dropout: float = training_option(0.1, "dropout in the visual head")


class VisualHead(Projection):
    positions: Tensor

    def __init__(self, feature_width: int, config: HeadConfig, classes: int) -> None:
        super().__init__(feature_width, config.head_dim)
        width, self.rate = config.head_dim, config.head_dropout
        self.batch_norm = nn.BatchNorm1d(width)
        self.register_buffer("positions", sinusoids(MAX_POSITIONS, width, interleaved=True), persistent=False)
        self.block_norm, self.output_norm = (nn.LayerNorm(width, eps=NORM_EPSILON) for _ in range(2))
        self.widen, self.narrow = (
            Linear(KERNEL * width, config.head_ffn_dim),
            Linear(KERNEL * config.head_ffn_dim, width),
        )
        self.classifier = Linear(width, classes)

    def forward(self, features: Tensor, lengths: np.ndarray) -> tuple[Tensor, Tensor]:
        """The gloss representation and the gloss logits of each step."""
        rate = self.rate * self.training
        x = self.batch_norm(self.projected(features).float()).relu()
        x = dropout(x + self.positions[Layout.padded(lengths, x.device).position], rate)
        around = neighbours(lengths, KERNEL, x.device)
        wanted = torch.arange(len(x), device=x.device)[:, None] + torch.arange(KERNEL, device=x.device) - KERNEL // 2
        inside = around == wanted  # beyond a clip's edge the convolutions see zeros

        def window(steps: Tensor) -> Tensor:
            return (F.embedding(around, steps) * inside[:, :, None].to(steps.dtype)).flatten(1)

        hidden = dropout(self.widen(window(self.block_norm(x))).relu(), rate)
        x = self.output_norm(x + dropout(self.narrow(window(hidden)), rate))
        return x, self.classifier(x)
