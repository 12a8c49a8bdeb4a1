"""One training step, and the losses of examples outside training."""

import logging
import math
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..data.augment import AugmentConfig, Augmenter
from ..data.examples import Examples, SamplingConfig
from ..data.prepared import Corpus, Split
from ..errors import UserError
from ..flags import pick
from ..limits import MAX_STEPS
from ..nn import runtime
from ..nn.compiling import Compilation
from ..nn.network import Network
from ..search.sources import as_seen_by
from ..tasks import Task
from .criterion import Log, SltunetCriterion
from .history import History
from .models import FairseqNetwork
from .task_config import training_precision
from .task_setup import Setup
from .training_data import Sample

logger = logging.getLogger(__name__)

NAMED = 10
GPU_SLOTS = 128  # attention kernels work in tiles of this size
CHECKED_EXAMPLES = 16  # on which compiled code is compared with plain


class Training:
    def __init__(self, network: Network, setup: Setup, corpus: Corpus, root: Any) -> None:
        self.setup, self.corpus, self.root = setup, corpus, root
        self.precision = training_precision(root, network.fits_fp16)
        self.sampling = pick(SamplingConfig, root.task)
        self.sampling.check()
        self._on_gpu = runtime.default_device(root.common.cpu).type == "cuda"
        self._output_lengths = network.output_lengths(np.arange(MAX_STEPS + 1))  # a table, which workers can take along
        self._history = History(root.optimization.max_update)
        self._is_started = self._is_compiled = False

    def examples(self, split: Split, tasks: Sequence[Task], augmenter: Augmenter | None = None) -> Examples:
        card = self.setup.card
        return Examples(
            as_seen_by(card, split),
            card.vocabulary,
            list(tasks),
            card.ctc_task,
            self.sampling,
            augmenter,
            GPU_SLOTS if self._on_gpu else 0,
            self._output_lengths.take,
        )

    def augmented_examples(self, split: Split) -> Examples:
        signs, augmenter = self.setup.card.signs, None
        if signs.width:
            augmenter = Augmenter(pick(AugmentConfig, self.root.task), *self.corpus.statistics(), signs.skeleton)
        return self.examples(split, self.setup.trained_tasks, augmenter)

    def step(
        self, sample: Sample, model: FairseqNetwork, criterion: SltunetCriterion, optimizer: Any, examples: Examples
    ) -> tuple[Tensor, int, Log]:
        """Errors leave as SystemExit: fairseq would skip the batch in silence, or save a crash checkpoint."""
        if "error" in sample:
            raise SystemExit(f"error: {sample['error']}")
        if self.precision == "fp16":
            optimizer.scale_losses(self.root)
        if not len(sample["indices"]):
            return torch.zeros(()), 0, criterion.empty_log()
        try:
            if not self._is_started:
                self._start(sample, model, criterion, examples)
            with self._checked_code():
                with runtime.autocast(model.network.device, self.precision):
                    loss, size, log = criterion(model, sample)
                optimizer.backward(loss)
        except UserError as error:
            raise SystemExit(f"error: {error}") from None
        except RuntimeError as error:
            if not runtime.is_out_of_memory(error):
                raise
            raise SystemExit(
                f"error: a batch of {len(sample['indices']):,} examples does not fit in memory; lower --batch-size or "
                "--max-tokens, and raise --update-freq to keep the size of an update"
            ) from None
        log = criterion.to_numbers(log)
        if not math.isfinite(log["loss"]):
            raise SystemExit(self._blame(sample["indices"].tolist(), examples, model, criterion))
        return loss, size, log

    def record(self, logs: list[Log], criterion: SltunetCriterion) -> None:
        card = self.setup.card
        card.history += self._history.add(logs, criterion.objective.terms, card.updates)

    def losses(self, indices: list[int], examples: Examples, model: FairseqNetwork, criterion: SltunetCriterion) -> Log:
        with torch.no_grad(), runtime.autocast(model.network.device, self.precision):
            _, _, log = criterion(model, {"indices": indices, "batch": examples.batch(indices)})
        return criterion.to_numbers(log)

    def _start(self, sample: Sample, model: FairseqNetwork, criterion: SltunetCriterion, examples: Examples) -> None:
        self._is_started = True
        if self.root.task.compile == "on" or (self.root.task.compile == runtime.AUTO and self._on_gpu):
            small = examples.batch(sample["indices"][:CHECKED_EXAMPLES].tolist())
            fault = Compilation(model.network, criterion.objective, self.precision).start(small, sample["batch"])
            self._is_compiled = not fault
            if fault:
                logger.warning("%s, so training runs uncompiled", fault)
            else:
                logger.info("the compiled layers give the same gradients as the plain ones")

    def _checked_code(self) -> AbstractContextManager[None]:
        return Compilation.only_checked_code() if self._is_compiled else nullcontext()

    def _blame(self, indices: list[int], examples: Examples, model: FairseqNetwork, criterion: SltunetCriterion) -> str:
        """A NaN spreads along its row, so each example is tried alone."""
        model.eval()
        guilty = [one for one in indices if not math.isfinite(self.losses([one], examples, model, criterion)["loss"])]
        names = list(map(examples.name, guilty or indices))
        listed = ", ".join(names[:NAMED]) + (" and others" if len(names) > NAMED else "")
        wider = ", give --precision fp32" if self.precision == "fp16" else ""
        return (
            f"error: the loss is not finite for {listed}; check their features, or in a new --save-dir "
            f"add --normalize-features{wider} or lower --lr"
        )
