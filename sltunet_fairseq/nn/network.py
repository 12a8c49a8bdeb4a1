"""What the objective and the search ask of a model."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from torch import Tensor, nn

from ..batch import Batch


@dataclass
class Emissions:
    """A CTC head's output for some clips. The blank is the last class."""

    logits: Tensor  # [steps of all clips, classes]
    lengths: np.ndarray  # [clips]


@dataclass
class Output:
    logits: Tensor  # [target tokens, vocabulary]
    emissions: Emissions | None  # for the batch's CTC task


class Decoding(Protocol):
    """The state of a search: some sentences, each with the same number of beams."""

    def step(self, tokens: Tensor | None, parents: Tensor | None) -> Tensor:
        """Logits [sentences, beams, vocabulary] after beam `parents` took `tokens`. Both are None at the first step."""

    def keep(self, sentences: Tensor) -> None:
        """Forget all other sentences."""


class Network(nn.Module, ABC):
    @abstractmethod
    def forward(self, batch: Batch) -> Output: ...

    @abstractmethod
    def begin_decoding(self, batch: Batch, beams: int) -> Decoding:
        """Encode a batch of one task."""

    @abstractmethod
    def emissions(self, batch: Batch) -> Emissions:
        """The CTC head's output for a batch of one signed task."""

    def compile_layers(self) -> None:
        """Compile the parts that gain from it, if any."""

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device
