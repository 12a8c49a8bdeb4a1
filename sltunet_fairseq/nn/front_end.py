"""From stored sign features to the model's width."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .config import SltunetConfig
from .linear import Linear
from .runtime import wide_range


def neighbours(lengths: np.ndarray, kernel: int, device: torch.device, stride: int = 1) -> Tensor:
    """[steps, kernel]: for clips that lie end to end, the steps around each step. A clip's edge is repeated.

    With a stride, only every so many of a clip's steps have a row, from its first on.
    """
    ends = np.cumsum(lengths)
    first, last = np.repeat(ends - lengths, lengths), np.repeat(ends - 1, lengths)
    steps = np.arange(ends[-1])
    around = (steps[:, None] + np.arange(kernel) - kernel // 2).clip(first[:, None], last[:, None])
    return torch.from_numpy(around[(steps - first) % stride == 0]).to(device, non_blocking=True)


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
        with wide_range(features.device):
            return self.project((features - self.mean) / self.deviation)


class FrontEnd(nn.Module):
    """From clips that lie end to end, [steps, feature width], to [output steps, model width]."""

    step = 1  # input steps for each output step

    def output_lengths(self, lengths: np.ndarray) -> np.ndarray:
        return -(-lengths // self.step)

    def forward(self, frames: Tensor, lengths: np.ndarray) -> Tensor:
        raise NotImplementedError


class LinearFrontEnd(Projection, FrontEnd):
    """The paper's, optionally with a convolution over time."""

    def __init__(self, feature_width: int, config: SltunetConfig) -> None:
        super().__init__(feature_width, config.embed_dim)
        self.kernel = config.temporal_kernel
        if self.kernel:
            self.convolve = Linear(self.kernel * config.embed_dim, config.embed_dim)

    def forward(self, frames: Tensor, lengths: np.ndarray) -> Tensor:
        x = self.projected(frames)
        if not self.kernel:
            return x
        windows = F.embedding(neighbours(lengths, self.kernel, x.device), x.relu()).flatten(1)
        with wide_range(x.device):
            return x + self.convolve(windows)
