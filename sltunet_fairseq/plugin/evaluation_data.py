"""Validation and generation data. fairseq sees windows of consecutive inputs, so its output is in input order.

Sorting by length and batching happen inside a window, in the search.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from fairseq.data import FairseqDataset
from fairseq.data.iterators import CountingIterator, EpochBatchIterating
from torch.nn.utils.rnn import pad_sequence

from ..data.batching import WINDOW_ROWS, WINDOW_VALUES, BatchLimits
from ..data.prepared import Split
from ..tasks import Task, stages
from ..text.vocabulary import PAD
from .dictionary import TextDictionary
from .training_data import IDLE, Sample


@dataclass
class Window:
    """Not a dictionary, which fairseq would search for tensors."""

    split: Split
    rows: list[int]
    inputs: list[Any]
    references: list[str] | None
    limits: BatchLimits


class EvaluationData(FairseqDataset):
    def __init__(self, split: Split, task: str, dictionary: TextDictionary) -> None:
        self.split, self.dictionary = split, dictionary
        self.first, self.last = stages(task)[0], stages(task)[-1]
        split.require(self.first.source, task)

    def __len__(self) -> int:
        return len(self.split.mt_sizes) if self.first is Task.MT else len(self.split)

    def windows(self, shards: int) -> list[list[int]]:
        features = self.split.features if self.first.signed else None
        values = features.longest * features.width if features else np.ones(len(self), dtype=np.int64)
        limits = BatchLimits(WINDOW_VALUES, min(WINDOW_ROWS, -(-len(self) // shards)))
        return [window.tolist() for window in limits.packed(np.arange(len(self)), values)]

    def sample(self, rows: list[int], limits: BatchLimits) -> Sample:
        lines = self.split.references(self.last)
        references = [lines[row] for row in rows] if lines is not None else None
        inputs = self.split.inputs(self.first, rows)
        shown = [self.split.columns["id"][row] for row in rows] if self.first.signed else inputs
        return {
            "id": torch.tensor(rows),
            "indices": np.array(rows),
            "window": Window(self.split, rows, inputs, references, limits),
            "net_input": {"src_tokens": self.dictionary.spell_all(shown)},
            "target": None if references is None else self.dictionary.spell_all(references),
        }


class TypedLines(FairseqDataset):
    """What fairseq-interactive has read."""

    def __init__(self, spelled: Sequence[torch.Tensor]) -> None:
        self.spelled = spelled

    def __len__(self) -> int:
        return len(self.spelled)

    def windows(self, shards: int) -> list[list[int]]:
        return [list(range(len(self)))]

    def sample(self, rows: list[int], limits: BatchLimits) -> Sample:
        tokens = pad_sequence(list(self.spelled), batch_first=True, padding_value=PAD)
        return {"id": torch.tensor(rows), "net_input": {"src_tokens": tokens, "src_lengths": (tokens != PAD).sum(1)}}


class EvaluationEpochs(EpochBatchIterating):
    first_batch = IDLE

    def __init__(self, data: EvaluationData | TypedLines, limits: BatchLimits, shard: slice) -> None:
        windows = data.windows(shard.step)
        self.data, self.limits, self.windows = data, limits, (windows + [[]] * (-len(windows) % shard.step))[shard]

    def __len__(self) -> int:
        return len(self.windows)

    def next_epoch_itr(self, **_: object) -> CountingIterator:
        return CountingIterator(
            (self.data.sample(rows, self.limits) if rows else IDLE for rows in self.windows), total=len(self)
        )
