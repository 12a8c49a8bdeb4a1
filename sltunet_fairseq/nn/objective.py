"""The training objective: one label-smoothed term per task, plus CTC."""

import math
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from ..batch import Batch
from ..errors import UserError
from ..flags import option, require_at_least, require_choice, require_rates
from ..tasks import Task
from .ctc_loss import ctc_losses
from .losses import disagreement, distillation, smoothed_cross_entropy, target_entropy
from .network import Network, Output
from .runtime import compiled_for_training

CTC, STUDENT_CTC, DISTILLATION = "ctc", "conv_ctc", "distillation"
TERMS = (*(task.value for task in Task), CTC, STUDENT_CTC, DISTILLATION)
ONE_MEAN = (Task.GLOSS2TEXT, Task.MT)


@dataclass
class ObjectiveConfig:
    label_smoothing: float = option(0.1, "probability spread over the wrong tokens")
    ctc_weight: float = option(0.3, "weight of the CTC loss; 0 builds no CTC head")
    task_weights: str = option("", "weights other than 1, as in sign2gloss=0.5,mt=2")
    sum_tokens: bool = option(
        False, "sum a sentence's token losses, as VL-Transfer and SMKD do, in place of their mean"
    )
    distillation_weight: float = option(10.0, "weight of SMKD's distillation from the BiLSTM to the convolutions")
    consistency_weight: float = option(0.0, "run each batch twice and penalise disagreement by this weight (R-Drop)")


@dataclass
class Loss:
    parts: list[Tensor] = field(default_factory=list)
    sums: dict[str, Tensor] = field(default_factory=dict)  # each term's unweighted loss, summed over its sentences
    counts: dict[str, int] = field(default_factory=dict)  # each term's sentences
    too_short: int = 0  # clips with fewer steps than CTC labels

    def add(self, term: str, values: Tensor, weight: float, mean_over: int | None = None) -> None:
        self.sums[str(term)], self.counts[str(term)] = values.sum(), len(values)
        self.parts.append(self.sums[term] * (weight / (mean_over or len(values))))

    @property
    def total(self) -> Tensor:
        return torch.stack(self.parts).sum()


class Objective:
    def __init__(self, config: ObjectiveConfig) -> None:
        require_rates(config, "label_smoothing")
        require_at_least(0, config, "ctc_weight", "consistency_weight", "distillation_weight")
        self.config, self.weights = config, _parse_weights(config.task_weights)
        self.token_losses, self.disagreement = smoothed_cross_entropy, disagreement

    def compile(self) -> None:
        self.token_losses = compiled_for_training(smoothed_cross_entropy)
        self.disagreement = compiled_for_training(disagreement)

    def __call__(self, network: Network, batch: Batch) -> Loss:
        assert batch.target is not None
        twice = network.training and self.config.consistency_weight > 0
        outputs = [network(batch) for _ in range(1 + twice)]
        lengths = torch.from_numpy(batch.target.lengths).to(network.device, non_blocking=True)
        divisors = torch.ones_like(lengths) if self.config.sum_tokens else lengths
        loss = Loss()
        if outputs[0].logits is not None:
            sentences = self._sentence_losses([output.logits for output in outputs], batch) / divisors
            together = sum(span.stop - span.start for task, span in batch.spans.items() if task in ONE_MEAN)
            for task, span in batch.spans.items():
                loss.add(task, sentences[span], self.weights[task], together if task in ONE_MEAN else None)
        if batch.ctc_task and outputs[0].emissions is not None:
            # As in the authors' code, a clip's CTC loss is divided by the length of its translation.
            divisors = divisors[batch.spans[batch.ctc_task]]
            for output in outputs:
                self._add_ctc(loss, output, batch, divisors, 1 / len(outputs))
        return loss

    def _sentence_losses(self, passes: list[Tensor], batch: Batch) -> Tensor:
        assert batch.target is not None and batch.target_tokens is not None
        smoothing = self.config.label_smoothing
        tokens = torch.stack([self.token_losses(logits, batch.target_tokens, smoothing) for logits in passes]).mean(0)
        tokens = tokens - target_entropy(smoothing, passes[0].size(1))
        if len(passes) > 1:
            tokens = tokens + self.config.consistency_weight * self.disagreement(*passes)
        return tokens.new_zeros(len(batch)).index_add(0, batch.target.sentence, tokens)

    def _add_ctc(self, loss: Loss, output: Output, batch: Batch, divisors: Tensor, share: float) -> None:
        assert output.emissions is not None
        clips, loss.too_short = ctc_losses(output.emissions, batch.ctc_labels)
        loss.add(CTC, clips / divisors, share * self.config.ctc_weight)
        if output.student is not None:
            loss.add(
                STUDENT_CTC, ctc_losses(output.student, batch.ctc_labels)[0] / divisors, share * self.config.ctc_weight
            )
            steps = distillation(output.student.logits, output.emissions.logits)
            loss.add(DISTILLATION, steps, share * self.config.distillation_weight)


def _parse_weights(text: str) -> dict[Task, float]:
    weights = dict.fromkeys(Task, 1.0)
    for entry in filter(None, text.split(",")):
        name, _, value = entry.partition("=")
        require_choice("task_weights", name.strip(), Task)
        try:
            weight = float(value)
        except ValueError:
            weight = math.nan
        if not 0 <= weight < np.inf:
            raise UserError(f"--task-weights {entry!r} needs a number of at least 0, as in {name}=0.5")
        weights[Task(name.strip())] = weight
    return weights
