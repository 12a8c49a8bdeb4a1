"""Sinusoidal positions."""

import math

import torch
from torch import Tensor


def sinusoids(length: int, width: int, interleaved: bool = False) -> Tensor:
    """SLTUNET's form has all sines, then all cosines. VL-Transfer's alternates them, at slightly other rates."""
    rates = torch.exp(torch.arange(width // 2) * (-math.log(10_000) / (width // 2 - (not interleaved))))
    angles = torch.arange(length)[:, None] * rates
    return torch.stack([angles.sin(), angles.cos()], dim=2 if interleaved else 1).flatten(1)
