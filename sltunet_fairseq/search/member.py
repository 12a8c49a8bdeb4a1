"""One model as the search uses it."""

import copy
from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
from torch import Tensor

from ..batch import Batch
from ..data.video_views import Footage
from ..nn.network import Emissions, Network
from ..saved.card import Card
from ..tasks import Task
from .repeats import word_marks

Source = np.ndarray | Footage  # a clip, token ids, or a video that each member reads in its own way


class Member:
    """It has the weights of the moment at which it is made, so make another after training them."""

    def __init__(self, network: Network, card: Card, precision: str = "fp32") -> None:
        self.card, self.precision, self.network = card, precision, network
        if network.device.type == "cpu" and precision == "fp32":
            tensors = [*network.parameters(), *network.buffers()]
            self.network = copy.deepcopy(network, {id(tensor): tensor for tensor in tensors})
            self.network.specialise_for_search()
        self.word_marks = cache(self._word_marks)

    def batch(self, task: Task, sources: Sequence[Source]) -> Batch:
        arrays = [self._frames(source) if isinstance(source, Footage) else source for source in sources]
        return Batch.of_task(task, arrays, output_lengths=self.network.output_lengths).to(self.network.device)

    def emissions(self, clips: Sequence[Source]) -> Emissions:
        assert self.card.ctc_task is not None
        return self.network.emissions(self.batch(self.card.ctc_task, clips))

    def _frames(self, footage: Footage) -> np.ndarray:
        return self.card.view().read(footage.video, self.card.signs.frame_rate)[:: self.card.signs.stride]

    def _word_marks(self, side: str) -> Tensor:
        return torch.tensor(word_marks(self.card.vocabulary, side), dtype=torch.long, device=self.network.device)
