"""Losses of single tokens and steps."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

TEMPERATURE = 8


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


def target_entropy(smoothing: float, size: int) -> float:
    if smoothing == 0:
        return 0.0
    return -((1 - smoothing) * math.log(1 - smoothing) + smoothing * math.log(smoothing / (size - 1)))


def distillation(student: Tensor, teacher: Tensor) -> Tensor:
    """Each step's divergence from the teacher's softened gloss distribution, the blank left out."""
    student, teacher = ((logits[:, :-1].float() / TEMPERATURE).log_softmax(1) for logits in (student, teacher.detach()))
    return (teacher.exp() * (teacher - student)).sum(1) * TEMPERATURE**2
