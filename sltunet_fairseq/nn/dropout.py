"""Dropout that is cheap on a CPU, where drawing torch's random numbers costs more than the matrix products."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

_BITS = {torch.bfloat16: torch.int16, torch.float32: torch.int32}
_raw_bits = ContextVar("raw_bits", default=True)


@contextmanager
def masks_from_torch() -> Iterator[None]:
    """Draw masks on a CPU as compiled code and a GPU do, so that results can be compared."""
    token = _raw_bits.set(False)
    try:
        yield
    finally:
        _raw_bits.reset(token)


def unscaled_dropout(x: Tensor, rate: float) -> Tensor:
    """Zero each element with probability `rate`. The caller scales by 1 / (1 - rate), wherever that is cheapest."""
    if rate == 0:
        return x
    if torch.compiler.is_compiling() or not (x.is_cpu and x.dtype in _BITS and _raw_bits.get()):
        return x * (torch.rand_like(x, dtype=torch.float32) >= rate)
    # Raw random bits, read as floats, need no conversion. Their seed comes from torch, so torch's seed governs them.
    source = np.random.SFC64(int(torch.randint(1 << 62, ())))
    bits = torch.from_numpy(source.random_raw(-(-x.numel() * x.element_size() // 8)).view(np.int64))
    noise = bits.view(x.dtype)[: x.numel()].view(x.shape)
    return _zero_where_at_most(x, noise, _threshold(rate, x.dtype))


def dropout(x: Tensor, rate: float) -> Tensor:
    return unscaled_dropout(x, rate) / (1 - rate) if rate else x


def _zero_where_at_most(x: Tensor, other: Tensor, threshold: float) -> Tensor:
    """torch.where(other <= threshold, 0, x) in one vectorised pass."""
    return torch.ops.aten.threshold_backward(x, other, threshold)


@cache
def _threshold(rate: float, dtype: torch.dtype) -> float:
    """The float that a share `rate` of all bit patterns does not exceed.

    NaN patterns compare false, so they are kept.
    """
    patterns = 2 ** torch.iinfo(_BITS[dtype]).bits
    infinity = int(torch.tensor(torch.inf, dtype=dtype).view(_BITS[dtype]))
    rank = round(rate * patterns) - 1  # counted up from minus infinity
    sign, magnitude = (-1, infinity - rank) if rank <= infinity else (1, rank - infinity - 1)
    return sign * float(torch.tensor(min(magnitude, infinity), dtype=_BITS[dtype]).view(dtype))


def dropped_relu(x: Tensor, rate: float) -> Tensor:
    """ReLU and `unscaled_dropout`."""
    if torch.compiler.is_compiling():
        # The compiler fuses these itself. It must see no in-place step inside an autograd Function: torch 2.11 then
        # drops the gradient.
        return unscaled_dropout(x, rate).relu()
    return _DroppedReLU.apply(x, rate)


class _DroppedReLU(torch.autograd.Function):
    """Stores no mask: the output, which the next product keeps anyway, is zero where no gradient flows."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, rate: float) -> Tensor:
        output = unscaled_dropout(x, rate).relu_() if rate else x.relu()
        ctx.save_for_backward(output)
        return output

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return _zero_where_at_most(gradient, ctx.saved_tensors[0], 0), None
