"""What the objective and the search ask of a model."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from ..batch import Batch
from .linear import speed_up_products

if TYPE_CHECKING:
    from ..data.sign_format import SignFormat


@dataclass(frozen=True)
class Sizes:
    """What the data decides about a model."""

    vocabulary: int
    glosses: int  # units on the gloss side
    signs: "SignFormat"  # its width is 0 without features
    ctc: bool
    translator: dict[str, Any] | None = None  # a pruned pretrained translator's configuration


@dataclass(frozen=True)
class Clock:
    """How a CTC head's outputs lie in time."""

    step: int = 1  # input steps for each output
    offset: int = 0  # outputs before the first step's, such as the tag's


@dataclass
class Emissions:
    """A CTC head's output for some clips. The blank is the last class."""

    logits: Tensor  # [steps of all clips, classes]
    lengths: np.ndarray  # [clips]
    clock: Clock = Clock()


@dataclass
class Output:
    logits: Tensor | None  # [target tokens, vocabulary]; None if the batch has only a CTC task
    emissions: Emissions | None  # for the batch's CTC task
    student: Emissions | None = None  # of an earlier layer, which learns the labels and imitates `emissions`
    encoder_states: Tensor | None = None  # [source tokens, width], laid out as `batch.source` says


class Decoding(Protocol):
    """The state of a search: some sentences, each with the same number of beams."""

    def step(self, tokens: Tensor | None, parents: Tensor | None) -> Tensor:
        """Logits [sentences, beams, vocabulary] after beam `parents` took `tokens`. Both are None at the first step."""

    def keep(self, sentences: Tensor) -> None:
        """Forget all other sentences."""


class Network(nn.Module, ABC):
    decodes_glosses = True  # else Sign2Gloss is the CTC head's alone
    fits_fp16 = True  # whether its activations stay within that narrow range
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

    def output_lengths(self, lengths: np.ndarray) -> np.ndarray:
        """The steps that the front end makes of clips with so many steps. Batches are laid out by these."""
        return lengths

    def methods_to_compile(self) -> list[tuple[nn.Module, str]]:
        """Methods that gain from compiling, and whose tensor arguments vary only in their number of tokens."""
        return []

    def specialise_for_search(self) -> None:
        """Called on a copy that will never be trained, when it searches in fp32 on a CPU."""
        speed_up_products(self)

    def peak_learning_rates(self) -> dict[nn.Parameter, float]:
        """Of the weights that do not follow --lr."""
        return {}

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device
