"""Attention over rows of packed sentences, or over beams."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..layout import Layout
from .dropout import unscaled_dropout
from .runtime import compute_dtype

# Added to the scores of keys that may not be seen. Finite, so that a row without a visible key gives no NaN.
HIDDEN = {torch.float32: -1e9, torch.bfloat16: -1e9, torch.float16: -3e4}


def bias_from(visible: Tensor) -> Tensor:
    """[rows, queries, keys] of bool -> [rows, 1, queries, keys], to be added to the scores."""
    dtype = compute_dtype(visible.device)
    bias = torch.full(visible.shape, HIDDEN[dtype], dtype=dtype, device=visible.device)
    return bias.masked_fill_(visible, 0)[:, None]


@dataclass
class AttentionMask:
    """Which keys each query may see."""

    bias: Tensor  # [rows, 1, queries or 1, keys]
    layout: Layout | None = None  # of the queries; None where they already come as rows
    distance: Tensor | None = None  # [queries, keys]: key position minus query position

    @classmethod
    def within(cls, layout: Layout, causal: bool = False) -> "AttentionMask":
        slots = torch.arange(layout.owner.size(1), device=layout.owner.device)
        distance = slots - slots[:, None]
        visible = layout.owner[:, :, None] == layout.owner[:, None, :]
        return cls(bias_from(visible & (distance <= 0) if causal else visible), layout, distance)

    @classmethod
    def across(cls, queries: Layout, keys: Layout) -> "AttentionMask":
        # An empty slot may see anything: one that sees nothing can make a GPU kernel's gradient NaN.
        owner = queries.owner[:, :, None]
        return cls(bias_from((owner == keys.owner[:, None, :]) | (owner < 0)), queries)


def split_heads(x: Tensor, layout: Layout | None, parts: int, heads: int) -> tuple[Tensor, ...]:
    """[tokens, parts x width] -> `parts` tensors of [rows, heads, slots, head width]"""
    rows = layout.to_rows(x) if layout else x
    return tuple(part.transpose(1, 2) for part in rows.unflatten(-1, (parts, heads, -1)).unbind(2))


class RelativePositions(nn.Module):
    """Shaw et al. (2018): a learned key and value for each clipped distance."""

    def __init__(self, reach: int, head_width: int) -> None:
        super().__init__()
        self.reach = reach
        self.keys, self.values = (
            nn.Parameter(torch.randn(2 * reach + 1, head_width) / head_width**0.5) for _ in range(2)
        )

    def index(self, distance: Tensor, like: Tensor) -> Tensor:
        return (distance.clamp(-self.reach, self.reach) + self.reach).expand_as(like)


def attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: AttentionMask,
    rate: float,
    relative: RelativePositions | None = None,
) -> Tensor:
    """[rows, heads, slots, head width] each -> [tokens, width]"""
    if relative is None and not (query.is_cpu and (rate or query.requires_grad)):
        output = F.scaled_dot_product_attention(query, key, value, mask.bias, rate)
    else:  # torch's CPU kernel has no dropout and a slow backward pass, and no kernel has relative positions
        query = query * query.size(-1) ** -0.5
        scores = (query @ key.transpose(2, 3)).add_(mask.bias)
        if relative is not None:
            assert mask.distance is not None
            index = relative.index(mask.distance, scores)
            scores = scores + (query @ relative.keys.T).gather(3, index)
        weights = unscaled_dropout(scores.softmax(-1), rate)
        output = weights @ value
        if relative is not None:
            by_distance = weights.new_zeros(*weights.shape[:3], len(relative.values)).scatter_add(3, index, weights)
            output = output + by_distance @ relative.values
        output = output / (1 - rate) if rate else output
    output = output.transpose(1, 2).flatten(2)
    return mask.layout.from_rows(output) if mask.layout else output
