"""The training objective: one label-smoothed term per task, plus CTC."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..batch import Batch
from ..errors import UserError
from ..options import option, require_at_least, require_choice, require_rates
from ..task import Task
from .ctc import ctc_losses
from .network import Network
from .runtime import compiled_for_training

CTC = "ctc"
TERMS = (*(task.value for task in Task), CTC)
ONE_MEAN = (Task.GLOSS2TEXT, Task.MT)


@dataclass
class ObjectiveConfig:
    label_smoothing: float = option(0.1, "probability spread over the wrong tokens")
    ctc_weight: float = option(0.3, "weight of the CTC loss; 0 builds no CTC head")
    task_weights: str = option("", "weights other than 1, as in sign2gloss=0.5,mt=2")
    consistency_weight: float = option(0.0, "run each batch twice and penalise disagreement by this weight (R-Drop)")


@dataclass
class Loss:
    total: Tensor
    sums: dict[str, Tensor]  # each term's unweighted loss, summed over its sentences
    counts: dict[str, int]  # each term's sentences
    too_short: int  # clips with fewer steps than CTC labels


class _SmoothedCrossEntropy(torch.autograd.Function):
    """The gradient is the prediction minus the target. Autograd would reach it through five tensors of that size."""

    @staticmethod
    def forward(ctx: Any, logits: Tensor, targets: Tensor, smoothing: float) -> Tensor:
        log_probs, other = logits.log_softmax(1, dtype=torch.float32), smoothing / (logits.size(1) - 1)
        ctx.save_for_backward(logits, targets)
        ctx.smoothing = smoothing
        return (other + smoothing - 1) * log_probs.gather(1, targets[:, None])[:, 0] - other * log_probs.sum(1)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        logits, targets = ctx.saved_tensors
        other, gradient = ctx.smoothing / (logits.size(1) - 1), gradient[:, None]
        result = logits.softmax(1, dtype=torch.float32).sub_(other).mul_(gradient)
        result.scatter_add_(1, targets[:, None], (other + ctx.smoothing - 1) * gradient)
        return result.to(logits.dtype), None, None


def smoothed_cross_entropy(logits: Tensor, targets: Tensor, smoothing: float) -> Tensor:
    """Each token's cross-entropy with a target that has `smoothing` spread over the other entries."""
    return _SmoothedCrossEntropy.apply(logits, targets, smoothing)


def disagreement(first: Tensor, second: Tensor) -> Tensor:
    """Each token's symmetric Kullback-Leibler divergence."""
    first, second = (F.log_softmax(logits, 1, dtype=torch.float32) for logits in (first, second))
    return ((first.exp() - second.exp()) * (first - second)).sum(1) / 2


class Objective:
    def __init__(self, config: ObjectiveConfig) -> None:
        require_rates(config, "label_smoothing")
        require_at_least(0, config, "ctc_weight", "consistency_weight")
        self.config, self.weights = config, _parse_weights(config.task_weights)
        self.token_losses, self.disagreement = smoothed_cross_entropy, disagreement

    def compile(self) -> None:
        self.token_losses, self.disagreement = map(compiled_for_training, (smoothed_cross_entropy, disagreement))  # type: ignore[assignment]

    def __call__(self, network: Network, batch: Batch) -> Loss:
        assert batch.target is not None and batch.target_tokens is not None
        twice = network.training and self.config.consistency_weight > 0
        outputs = [network(batch) for _ in range(1 + twice)]
        smoothing, device = self.config.label_smoothing, batch.target_tokens.device
        tokens = sum(self.token_losses(output.logits, batch.target_tokens, smoothing) for output in outputs) / len(
            outputs
        )
        tokens = tokens - _entropy(smoothing, outputs[0].logits.size(1))
        if twice:
            tokens = tokens + self.config.consistency_weight * self.disagreement(*(output.logits for output in outputs))
        lengths = torch.from_numpy(batch.target.lengths).to(device, non_blocking=True)
        sentences = torch.zeros(len(batch), device=device).index_add(0, batch.target.sentence, tokens) / lengths

        sums = {str(task): sentences[span].sum() for task, span in batch.spans.items()}
        counts = {str(task): span.stop - span.start for task, span in batch.spans.items()}
        together = sum(counts.get(task, 0) for task in ONE_MEAN)
        terms = [
            self.weights[task] * sums[task] / (together if task in ONE_MEAN else counts[task]) for task in batch.spans
        ]
        too_short = 0
        if batch.ctc_task and outputs[0].emissions:
            passes = [ctc_losses(output.emissions, batch.ctc_labels) for output in outputs if output.emissions]
            # As in the authors' code, a clip's CTC loss is divided by the length of its translation.
            clips = torch.stack([losses for losses, _ in passes]).mean(0) / lengths[batch.spans[batch.ctc_task]]
            sums[CTC], counts[CTC], too_short = clips.sum(), len(clips), passes[0][1]
            terms.append(self.config.ctc_weight * clips.mean())
        return Loss(torch.stack(terms).sum(), sums, counts, too_short)


def _entropy(smoothing: float, size: int) -> float:
    if smoothing == 0:
        return 0.0
    return -((1 - smoothing) * math.log(1 - smoothing) + smoothing * math.log(smoothing / (size - 1)))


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
