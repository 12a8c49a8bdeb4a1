"""What the objective and the search ask of a model."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from ..batch import Batch


@dataclass(frozen=True)
class Sizes:
    """What the data decides about a model."""

    vocabulary: int
    glosses: int  # units on the gloss side
    feature_width: int  # 0 without features
    ctc: bool
    translator: dict[str, Any] | None = None  # a pruned pretrained translator's configuration


@dataclass
class Emissions:
    """A CTC head's output for some clips. The blank is the last class."""

    logits: Tensor  # [steps of all clips, classes]
    lengths: np.ndarray  # [clips]


@dataclass
class Output:
    logits: Tensor | None  # [target tokens, vocabulary]; None if the batch has only a CTC task
    emissions: Emissions | None  # for the batch's CTC task
    student: Emissions | None = None  # of an earlier layer, which learns the labels and imitates `emissions`


class Decoding(Protocol):
    """The state of a search: some sentences, each with the same number of beams."""

    def step(self, tokens: Tensor | None, parents: Tensor | None) -> Tensor:
        """Logits [sentences, beams, vocabulary] after beam `parents` took `tokens`. Both are None at the first step."""

    def keep(self, sentences: Tensor) -> None:
        """Forget all other sentences."""


class Network(nn.Module, ABC):
    decodes_glosses = True  # else Sign2Gloss is the CTC head's alone
    # The tensors that have a row for each unit of a vocabulary, and that vocabulary's side.
    unit_tables: dict[str, str]

    @abstractmethod
    def forward(self, batch: Batch) -> Output: ...

    def begin_decoding(self, batch: Batch, beams: int) -> Decoding:
        """Encode a batch of one task."""
        raise NotImplementedError(f"{type(self).__name__} has no decoder")

    @abstractmethod
    def emissions(self, batch: Batch) -> Emissions:
        """The CTC head's output for a batch of one signed task."""

    def compile_layers(self) -> None:
        """Compile the parts that gain from it, if any."""

    def peak_learning_rates(self) -> dict[nn.Parameter, float]:
        """Of the weights that do not follow --lr."""
        return {}

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device
