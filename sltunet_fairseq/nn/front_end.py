"""From stored sign features to the model's width."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .config import SltunetConfig
from .linear import Linear


def neighbours(lengths: np.ndarray, kernel: int, device: torch.device) -> Tensor:
    """[steps, kernel]: for clips that lie end to end, the steps around each step. A clip's edge is repeated."""
    ends = np.cumsum(lengths)
    first, last = np.repeat(ends - lengths, lengths), np.repeat(ends - 1, lengths)
    around = np.arange(ends[-1])[:, None] + np.arange(kernel) - kernel // 2
    return torch.from_numpy(around.clip(first[:, None], last[:, None])).to(device, non_blocking=True)


class Projection(nn.Module):
    """Standardises the features, if statistics have been set, and projects them."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, feature_width: int, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(feature_width))
        self.register_buffer("deviation", torch.ones(feature_width))
        self.project = Linear(feature_width, width)

    def projected(self, features: Tensor) -> Tensor:
        return self.project((features - self.mean) / self.deviation)


class FrontEnd(Projection):
    def __init__(self, feature_width: int, config: SltunetConfig) -> None:
        super().__init__(feature_width, config.embed_dim)
        self.kernel = config.temporal_kernel
        if self.kernel:
            self.convolve = Linear(self.kernel * config.embed_dim, config.embed_dim)

    def forward(self, frames: Tensor, lengths: np.ndarray) -> Tensor:
        x = self.projected(frames)
        if self.kernel:
            x = x + self.convolve(F.embedding(neighbours(lengths, self.kernel, x.device), x.relu()).flatten(1))
        return x
