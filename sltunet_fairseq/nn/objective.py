"""The training objective: one label-smoothed term per task, plus CTC."""

import math
from dataclasses import dataclass, field

import torch
from torch import Tensor

from ..batch import Batch
from ..errors import UserError
from ..flags import option, require_at_least, require_choice, require_rates
from ..tasks import Task
from .ctc_loss import ctc_losses
from .losses import disagreement, distillation, smoothed_cross_entropy, target_entropy
from .network import Network, Output
from .segment_loss import segment_losses

CTC, SEGMENTS, STUDENT_CTC, DISTILLATION = "ctc", "segment", "conv_ctc", "distillation"
ONE_MEAN = (Task.GLOSS2TEXT, Task.MT)


@dataclass
class ObjectiveConfig:
    label_smoothing: float = option(0.1, "probability spread over the wrong tokens")
    ctc_weight: float = option(0.3, "weight of the CTC loss; 0 builds no CTC head")
    segment_weight: float = option(0.0, "weight of the loss in which all steps of a sign name its gloss; needs CTC")
    task_weights: str = option("", "weights other than 1, as in sign2gloss=0.5,mt=2")
    sum_tokens: bool = option(
        False, "sum a sentence's token losses, as VL-Transfer and SMKD do, in place of their mean"
    )
    distillation_weight: float = option(10.0, "weight of SMKD's distillation from the BiLSTM to the convolutions")
    consistency_weight: float = option(0.0, "run each batch twice and penalise disagreement by this weight (R-Drop)")


@dataclass
class Loss:
    terms: tuple[str, ...]
    passes: int = 1  # through the network; R-Drop makes two, and a term added for each counts half
    parts: list[Tensor] = field(default_factory=list)
    sums: dict[str, Tensor] = field(default_factory=dict)  # each term's unweighted loss, summed over its values
    counts: dict[str, int] = field(default_factory=dict)  # each term's values
    too_short: int = 0  # clips with fewer steps than CTC labels

    def add(self, term: str, values: Tensor, weight: float, mean_over: int | None = None) -> None:
        """Add `weight` times the mean of `values`, which is logged as TERM_loss."""
        term = str(term)
        if term not in self.terms:
            raise ValueError(f"the loss term {term!r} is not among the objective's `terms`")
        total = values.sum()
        self.sums[term] = self.sums[term] + total if term in self.sums else total
        self.counts[term] = self.counts.get(term, 0) + len(values)
        self.parts.append(total * (weight / self.passes / max(1, mean_over or len(values))))

    @property
    def total(self) -> Tensor:
        return torch.stack(self.parts).sum()


class Objective:
    terms: tuple[str, ...] = (*(task.value for task in Task), CTC, SEGMENTS, STUDENT_CTC, DISTILLATION)

    def __init__(self, config: ObjectiveConfig) -> None:
        require_rates(config, "label_smoothing")
        require_at_least(0, config, "ctc_weight", "segment_weight", "consistency_weight", "distillation_weight")
        if config.segment_weight and not config.ctc_weight:
            raise UserError(
                "--segment-weight trains the CTC head, which --ctc-weight 0 removes; add --segment-weight 0"
            )
        self.config, self.weights = config, _parse_weights(config.task_weights)

    def __call__(self, network: Network, batch: Batch) -> Loss:
        passes = 2 if network.training and self.config.consistency_weight > 0 else 1
        outputs = [network(batch) for _ in range(passes)]
        loss = Loss(self.terms, passes)
        divisors = self._divisors(batch, network.device)
        penalty = None
        if passes > 1 and outputs[0].logits is not None:
            penalty = self.config.consistency_weight * self.disagreement(outputs[0].logits, outputs[1].logits)
        for output in outputs:
            if output.logits is not None:
                self._add_tasks(loss, self._sentence_losses(output.logits, penalty, batch) / divisors, batch)
            if batch.ctc_task and output.emissions is not None:
                # As in the authors' code, a clip's CTC loss is divided by the length of its translation.
                self._add_ctc(loss, output, batch, divisors[batch.spans[batch.ctc_task]])
            self.add_terms(loss, output, batch)
        return loss

    def add_terms(self, loss: Loss, output: Output, batch: Batch) -> None:
        """Where a subclass adds the terms that it has declared in `terms`."""

    def token_losses(self, logits: Tensor, targets: Tensor) -> Tensor:
        return smoothed_cross_entropy(logits, targets, self.config.label_smoothing)

    def disagreement(self, first: Tensor, second: Tensor) -> Tensor:
        return disagreement(first, second)

    def methods_to_compile(self) -> list[tuple["Objective", str]]:
        return [(self, "token_losses"), (self, "disagreement")]

    def _divisors(self, batch: Batch, device: torch.device) -> Tensor:
        assert batch.target is not None
        lengths = torch.from_numpy(batch.target.lengths).to(device, non_blocking=True)
        return torch.ones_like(lengths) if self.config.sum_tokens else lengths

    def _sentence_losses(self, logits: Tensor, penalty: Tensor | None, batch: Batch) -> Tensor:
        assert batch.target is not None and batch.target_tokens is not None
        entropy = target_entropy(self.config.label_smoothing, logits.size(1))
        tokens = self.token_losses(logits, batch.target_tokens) - entropy
        if penalty is not None:
            tokens = tokens + penalty
        return tokens.new_zeros(len(batch)).index_add(0, batch.target.sentence, tokens)

    def _add_tasks(self, loss: Loss, sentences: Tensor, batch: Batch) -> None:
        together = sum(span.stop - span.start for task, span in batch.spans.items() if task in ONE_MEAN)
        for task, span in batch.spans.items():
            loss.add(task, sentences[span], self.weights[task], together if task in ONE_MEAN else None)

    def _add_ctc(self, loss: Loss, output: Output, batch: Batch, divisors: Tensor) -> None:
        assert output.emissions is not None
        clips, loss.too_short = ctc_losses(output.emissions, batch.ctc_labels)
        loss.add(CTC, clips / divisors, self.config.ctc_weight)
        if self.config.segment_weight:
            segments = segment_losses(output.emissions, batch.ctc_labels, self.config.label_smoothing)
            loss.add(SEGMENTS, segments, self.config.segment_weight)
        if output.student is not None:
            student_clips, _ = ctc_losses(output.student, batch.ctc_labels)
            loss.add(STUDENT_CTC, student_clips / divisors, self.config.ctc_weight)
            steps = distillation(output.student.logits, output.emissions.logits)
            loss.add(DISTILLATION, steps, self.config.distillation_weight)


def _parse_weights(text: str) -> dict[Task, float]:
    weights = dict.fromkeys(Task, 1.0)
    for entry in filter(None, text.split(",")):
        name, _, value = entry.partition("=")
        require_choice("task_weights", name.strip(), Task)
        try:
            weight = float(value)
        except ValueError:
            weight = math.nan
        if not 0 <= weight < math.inf:
            raise UserError(f"--task-weights {entry!r} needs a number of at least 0, as in {name}=0.5")
        weights[Task(name.strip())] = weight
    return weights
