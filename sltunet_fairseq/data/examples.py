"""A split's examples, their order in an epoch, and their assembly into a batch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..batch import Batch, OutputLengths
from ..errors import UserError
from ..flags import option, require_at_least, require_rates
from ..tasks import Task
from ..text import AnyVocabulary
from .augment import Augmenter
from .prepared import Split

ROW_ORDER, MT_ORDER, BATCH_NOISE = range(3)  # separate random streams


@dataclass
class SamplingConfig:
    mt_ratio: float = option(3.0, "MT examples for each corpus example")
    bpe_dropout: float = option(0.2, "chance of skipping a merge, as in subword-nmt")
    bpe_dropout_share: float = option(0.6, "the share of examples that get BPE dropout")

    def check(self) -> None:
        require_rates(self, "bpe_dropout")
        require_at_least(0, self, "mt_ratio", "bpe_dropout_share")


@dataclass
class Examples:
    """Indices below the split's length are its rows, each serving every task that it can. The rest are MT pairs."""

    split: Split
    vocabulary: AnyVocabulary
    tasks: list[Task]
    ctc_task: Task | None
    sampling: SamplingConfig
    augmenter: Augmenter | None = None
    min_slots: int = 0
    output_lengths: OutputLengths = np.asarray

    @cached_property
    def usable_rows(self) -> np.ndarray:
        return np.array([row for row in range(len(self.split)) if self._tasks_of(row)], dtype=np.int64)

    @cached_property
    def sizes(self) -> np.ndarray:
        """The longest side of each example, before BPE dropout. This is what --max-tokens counts."""
        split, sizes = self.split, [np.ones(len(self.split), dtype=np.int64)]
        sides = self._sides
        if "sign" in sides and split.features:
            sizes.append(-(-split.features.longest // split.stride))
        sizes += [self.vocabulary.count(split.columns[side], side) for side in sides - {"sign"}]
        return np.concatenate([np.max(sizes, axis=0), split.mt_sizes])

    def name(self, index: int) -> str:
        return self.split.columns["id"][index] if index < len(self.split) else f"MT pair {index - len(self.split) + 1}"

    def epoch_order(self, seed: int, epoch: int) -> np.ndarray:
        """Every row once, with MT pairs spread evenly between them. No MT pair returns before all have been used."""
        rows = np.random.default_rng([seed, ROW_ORDER, epoch]).permutation(self.usable_rows)
        available = len(self.split.mt_sizes) if Task.MT in self.tasks else 0
        wanted = round(self.sampling.mt_ratio * len(rows)) if len(rows) else available
        if not (available and wanted):
            if not len(rows):
                raise UserError(f"{self.split.where} has no row for {', '.join(self.tasks)}; choose other --tasks")
            return rows
        first, skipped = divmod((epoch - 1) * wanted, available)
        rounds = range(first, first + -(-(skipped + wanted) // available))
        pairs = np.concatenate(
            [np.random.default_rng([seed, MT_ORDER, turn]).permutation(available) for turn in rounds]
        )
        parts = rows, pairs[skipped : skipped + wanted] + len(self.split)
        places = np.concatenate([(np.arange(len(part)) + 0.5) / max(len(part), 1) for part in parts])
        return np.concatenate(parts)[np.argsort(places, kind="stable")]

    def batch(self, indices: Sequence[int], noise: Sequence[int] | None = None) -> Batch:
        """`noise` seeds the choice of feature copies, augmentation and BPE dropout. Without it there is none."""
        rng = np.random.default_rng([BATCH_NOISE, *noise]) if noise else None
        rows = [index for index in indices if index < len(self.split)]
        pairs = [index - len(self.split) for index in indices if index >= len(self.split)]
        written: dict[str, Sequence[str]] = {
            side: self.split.columns[side] for side in ("gloss", "text") if side in self._sides
        }
        sides: dict[str, Sequence[Any]] = {**self._encode(written, rows, rng)}
        served = [self._tasks_of(row) for row in rows]
        members = {task: [at for at, tasks in enumerate(served) if task in tasks] for task in self.tasks}
        with_clip = [at for at, tasks in enumerate(served) if any(task.signed for task in tasks)]
        clips = [self._clip(rows[at], rng) for at in with_clip]
        sides["sign"] = np.searchsorted(with_clip, range(len(rows))).tolist()  # each row's number among the clips

        sources = {task: [sides[task.source][at] for at in chosen] for task, chosen in members.items()}
        targets = {task: [sides[task.target][at] for at in chosen] for task, chosen in members.items()}
        numbers = {task: [rows[at] for at in chosen] for task, chosen in members.items()} | {Task.MT: pairs}
        if pairs:
            sources[Task.MT], targets[Task.MT] = self._encode(self.split.mt, pairs, rng).values()
        batch = Batch.build(clips, sources, targets, self.min_slots, self.output_lengths)
        batch.rows = np.array([number for task in batch.spans for number in numbers[task]])
        if self.ctc_task in batch.spans and "gloss" in sides:
            batch.ctc_task = self.ctc_task
            batch.ctc_labels = [self._ctc_labels(sides["gloss"][at]) for at in members[self.ctc_task]]
        return batch

    def _ctc_labels(self, gloss_ids: np.ndarray) -> np.ndarray:
        has_glosses = len(gloss_ids) > 1  # besides EOS
        return self.vocabulary.ctc_labels(gloss_ids) if has_glosses else gloss_ids[:0]

    @cached_property
    def _sides(self) -> set[str]:
        sides = {side for task in self.tasks if task is not Task.MT for side in (task.source, task.target)}
        return sides | ({"gloss"} if self.ctc_task in self.tasks and self.split.has("gloss") else set())

    def _tasks_of(self, row: int) -> list[Task]:
        columns = self.split.columns
        return [
            task
            for task in self.tasks
            if task is not Task.MT and columns[task.target][row] and (task.signed or columns[task.source][row])
        ]

    def _clip(self, row: int, rng: np.random.Generator | None) -> np.ndarray:
        if rng is None or self.augmenter is None or self.split.features is None:
            return self.split.clip(row, rng)
        return self.augmenter(self.split.features.read(row, rng), self.split.stride, rng)

    def _encode(
        self, sides: Mapping[str, Sequence[str]], rows: list[int], rng: np.random.Generator | None
    ) -> dict[str, list[np.ndarray]]:
        rates = None
        if rng and self.sampling.bpe_dropout:
            rates = (rng.random(len(rows)) < self.sampling.bpe_dropout_share) * self.sampling.bpe_dropout
        return {
            side: self.vocabulary.encode([lines[row] for row in rows], side, rates, rng)
            for side, lines in sides.items()
        }
