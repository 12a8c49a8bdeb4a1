"""Training batches for fairseq's loop.

A batch is a function of the seed, the epoch and its number alone. So a resumed run repeats an uninterrupted one,
with any number of workers, and one loader can run on across epochs, which on a GPU last only a second.
"""

import atexit
import itertools
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from fairseq.data import FairseqDataset
from fairseq.data.iterators import CountingIterator, EpochBatchIterating

from ..data.batching import BatchLimits
from ..data.examples import Examples
from ..errors import UserError

Sample = dict[str, Any]
Order = tuple[list[int], tuple[int, int, int]]  # a batch's examples, and the seed of its noise
# What a process gets when the batches do not divide evenly. fairseq would repeat a batch for an empty sample.
IDLE: Sample = {"indices": []}


class TrainingData(FairseqDataset):
    def __init__(self, examples: Examples) -> None:
        self.examples = examples

    def __len__(self) -> int:
        return len(self.examples.sizes)

    def __getitem__(self, order: Order) -> Sample:
        indices, noise = order
        try:
            return {"indices": np.array(indices), "batch": self.examples.batch(indices, noise)} if indices else IDLE
        except UserError as error:  # a loader's worker would wrap it in a traceback
            return {"error": str(error)}


def _unchanged(sample: Any) -> Any:
    return sample


class TrainingEpochs(EpochBatchIterating):
    first_batch = IDLE

    def __init__(
        self, data: TrainingData, limits: BatchLimits, seed: int, shard: slice, workers: int, epoch: int
    ) -> None:
        self.data, self.limits, self.seed, self.shard, self.workers = data, limits, seed, shard, workers
        self.epoch, self._skipped = epoch, 0
        self._current: CountingIterator | None = None
        self._stream: Iterator[Sample] | None = None
        atexit.register(self._stop_workers)

    def __len__(self) -> int:
        return len(self._orders(self.epoch))

    @property
    def next_epoch_idx(self) -> int:
        return self.epoch + self.end_of_epoch()

    @property
    def iterations_in_epoch(self) -> int:
        return self._skipped if self._current is None else self._current.n

    def end_of_epoch(self) -> bool:
        return self._current is not None and not self._current.has_next()

    def next_epoch_itr(self, shuffle: bool = True, **_: object) -> CountingIterator:
        if self.end_of_epoch():
            self.epoch, self._skipped = self.epoch + 1, 0
        length = len(self)
        if self._stream is None:
            orders = itertools.chain.from_iterable(map(self._orders, itertools.count(self.epoch)))
            loader: Any = torch.utils.data.DataLoader(
                self.data,
                batch_size=None,
                sampler=itertools.islice(orders, self._skipped, None),
                num_workers=self.workers,
                collate_fn=_unchanged,
                # Forked workers share the corpus, and need not import torch again as Python's default ones do.
                multiprocessing_context="fork" if self.workers and sys.platform == "linux" else None,
                pin_memory=torch.cuda.is_initialized(),
            )
            self._stream = iter(loader)
        self._current = CountingIterator(itertools.islice(self._stream, length - self._skipped), self._skipped, length)
        return self._current

    def state_dict(self) -> dict[str, int]:
        done = 0 if self.end_of_epoch() else self.iterations_in_epoch
        return {"version": 2, "epoch": self.next_epoch_idx, "iterations_in_epoch": done, "shards": self.shard.step}

    def load_state_dict(self, state_dict: dict[str, int]) -> None:
        self.epoch = state_dict["epoch"]
        self._skipped = state_dict["iterations_in_epoch"] * state_dict["shards"] // self.shard.step
        if self._skipped >= len(self):  # the batches have grown since
            self.epoch, self._skipped = self.epoch + 1, 0

    def _orders(self, epoch: int) -> list[Order]:
        examples, limit = self.data.examples, self.limits.max_tokens
        order = examples.epoch_order(self.seed, epoch)
        largest = int(order[examples.sizes[order].argmax()])
        if limit and examples.sizes[largest] > limit:
            raise UserError(
                f"{examples.name(largest)} has {examples.sizes[largest]:,} tokens; raise --max-tokens from {limit:,}"
            )
        batches = [batch.tolist() for batch in self.limits.packed(order, examples.sizes)]
        batches += [[]] * (-len(batches) % self.shard.step)
        return [(batch, (self.seed, epoch, number)) for number, batch in enumerate(batches)][self.shard]

    def _stop_workers(self) -> None:
        """While the interpreter is whole: left to its teardown, a loader's threads can hang the exit."""
        getattr(self._stream, "_shutdown_workers", lambda: None)()
