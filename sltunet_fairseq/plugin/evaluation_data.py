"""Validation and generation data. fairseq sees windows of consecutive inputs, so its output is in input order.

Sorting by length and batching happen inside a window, in the search.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from fairseq.data import FairseqDataset
from fairseq.data.iterators import CountingIterator, EpochBatchIterating
from torch.nn.utils.rnn import pad_sequence

from ..data.batching import WINDOW_ROWS, WINDOW_VALUES, BatchLimits
from ..data.prepared import Split
from ..data.store import FeatureStore
from ..search.sources import row_count, sources_of
from ..tasks import stages
from ..text.vocabulary import PAD
from .dictionary import spell_all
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
    def __init__(self, split: Split, task: str, readers: int = 0) -> None:
        """`readers` are the threads that read clips."""
        self.split, self.readers = split, readers
        self.first, self.last = stages(task)[0], stages(task)[-1]
        split.require(self.first.source, task)

    def __len__(self) -> int:
        return row_count(self.split, self.first)

    def windows(self, shard: slice) -> list[list[int]]:
        """Every shard has as many, some of which may be empty: else a process would wait for ever."""
        values = np.ones(len(self), dtype=np.int64)
        if self.first.signed and isinstance(store := self.split.features, FeatureStore):
            values = store.longest * store.width
        limits = BatchLimits(WINDOW_VALUES, WINDOW_ROWS)
        by_shard = [limits.packed(rows, values) for rows in np.array_split(np.arange(len(self)), shard.step)]
        own = [window.tolist() for window in by_shard[shard.start]]
        return own + [[]] * (max(map(len, by_shard)) - len(own))

    def sample(self, rows: list[int], limits: BatchLimits) -> Sample:
        lines = self.split.references(self.last)
        references = [lines[row] for row in rows] if lines is not None else None
        inputs = self._read(rows)
        shown = [self.split.columns["id"][row] for row in rows] if self.first.signed else inputs
        return {
            "id": torch.tensor(rows),
            "indices": np.array(rows),
            "window": Window(self.split, rows, inputs, references, limits),
            "net_input": {"src_tokens": spell_all(shown)},
            "target": None if references is None else spell_all(references),
        }

    def _read(self, rows: list[int]) -> list[Any]:
        if not (self.readers and self.first.signed):
            return sources_of(self.split, self.first, rows)
        with ThreadPoolExecutor(self.readers) as threads:
            return list(threads.map(lambda row: sources_of(self.split, self.first, [row])[0], rows))


class TypedLines(FairseqDataset):
    """What fairseq-interactive has read."""

    def __init__(self, spelled: Sequence[torch.Tensor]) -> None:
        self.spelled = spelled

    def __len__(self) -> int:
        return len(self.spelled)

    def windows(self, shard: slice) -> list[list[int]]:
        return [list(range(len(self)))]

    def sample(self, rows: list[int], limits: BatchLimits) -> Sample:
        tokens = pad_sequence(list(self.spelled), batch_first=True, padding_value=PAD)
        return {"id": torch.tensor(rows), "net_input": {"src_tokens": tokens, "src_lengths": (tokens != PAD).sum(1)}}


class EvaluationEpochs(EpochBatchIterating):
    first_batch = IDLE

    def __init__(self, data: EvaluationData | TypedLines, limits: BatchLimits, shard: slice) -> None:
        self.data, self.limits, self.windows = data, limits, data.windows(shard)

    def __len__(self) -> int:
        return len(self.windows)

    def next_epoch_itr(self, **_: object) -> CountingIterator:
        samples = (self.data.sample(rows, self.limits) if rows else IDLE for rows in self.windows)
        return CountingIterator(samples, total=len(self))
