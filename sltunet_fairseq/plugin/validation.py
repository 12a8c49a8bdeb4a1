"""Validation: the losses, and the dev scores as statistics that add up over windows and processes."""

import logging
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from fairseq.logging import metrics

from ..data.batching import BatchLimits
from ..metrics.collapse import describe_collapse
from ..metrics.protocols import ScoringProtocol
from ..search.member import Member
from ..search.translator import Translator
from ..tasks import Task
from .criterion import Log, SltunetCriterion, total
from .evaluation_data import Window
from .generator import task_options
from .models import FairseqNetwork
from .task_config import logged_name
from .task_setup import Setup
from .train_step import Training
from .training_data import Sample

logger = logging.getLogger(__name__)


class DevScore:
    def __init__(self, protocol: ScoringProtocol, key: str) -> None:
        self.protocol, self.key, self.name = protocol, key, logged_name(key)
        self.measure = protocol.measure_of(key)
        columns = self.measure.statistics(["a"], ["a"]).shape[1]
        self.columns = [f"_{key}_{column}" for column in range(columns)]

    def log(self, hypotheses: Sequence[str] = (), references: Sequence[str] = ()) -> Log:
        if not hypotheses:
            return dict.fromkeys(self.columns, 0)
        sums = self.protocol.statistics(self.measure, hypotheses, references).sum(axis=0)
        return dict(zip(self.columns, sums.tolist(), strict=True))

    def reduce(self, logs: list[Log]) -> None:
        for column in self.columns:
            metrics.log_scalar_sum(column, total(logs, column))
        metrics.log_derived(self.name, self._from_meters)

    def _from_meters(self, meters: Any) -> float:
        return round(float(self.measure.scores([meters[column].sum for column in self.columns])[self.key]), 4)


class Validation:
    def __init__(self, setup: Setup, training: Training, root: Any) -> None:
        self.setup, self.training = setup, training
        self.search = {"beam": root.task.valid_beam, "lenpen": root.task.valid_lenpen, **task_options(root.task)}
        protocol, metric = setup.protocol, root.checkpoint.best_checkpoint_metric
        keys = {protocol.main_key} | {metric}.intersection(protocol.keys)
        self.scores = [DevScore(protocol, key) for key in sorted(keys)]
        self.begin()

    def begin(self) -> None:
        self._is_first_split = True
        self._outputs: list[str] = []
        self._references: list[str] = []

    def step(self, sample: Sample, model: FairseqNetwork, criterion: SltunetCriterion) -> Log:
        log, outputs, references = criterion.empty_log(), [], []
        if len(sample["indices"]):
            window: Window = sample["window"]
            model.eval()
            log = self._losses(window, model, criterion)
            # --max-tokens counts training's packed tokens, so only --batch-size carries over to the search.
            limits = BatchLimits(max_sentences=window.limits.max_sentences)
            translator = Translator([Member(model.network, model.card)], limits)
            outputs = [best.text for best, *_ in translator.translate(self.setup.eval_task, window.inputs, self.search)]
            references = window.references or []
        self._outputs += outputs
        self._references += references
        for score in self.scores:
            log |= score.log(outputs, references)
        return log

    def wrote(self, log: Log) -> bool:
        return self.scores[0].columns[0] in log

    def reduce(self, logs: list[Log]) -> None:
        for score in self.scores:
            score.reduce(logs)

    def finish(self, stats: dict[str, Any]) -> None:
        """Called after each split of --valid-subset. The first is the one that counts."""
        if not self._is_first_split:
            return
        self._is_first_split = False
        card, values = self.setup.card, {score.name: stats[score.name] for score in self.scores}
        card.history.append({"update": card.updates, "task": self.setup.eval_task, "dev": values})
        if collapse := describe_collapse(self._outputs, self._references):
            logger.warning("after %d updates, %s", card.updates, collapse)

    def _losses(self, window: Window, model: FairseqNetwork, criterion: SltunetCriterion) -> Log:
        split, is_mt = window.split, self.setup.eval_task == Task.MT
        tasks = [task for task in self.setup.trained_tasks if task in split.tasks and (task is Task.MT) == is_mt]
        examples, rows = self.training.examples(split, tasks), np.array(window.rows)
        indices = rows + len(split) if is_mt else np.intersect1d(rows, examples.usable_rows)
        log = Counter(criterion.empty_log())
        for batch in window.limits.packed(indices, examples.sizes):
            log.update(self.training.losses(batch.tolist(), examples, model, criterion))
        return dict(log)
