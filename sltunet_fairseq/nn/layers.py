"""Transformer layers. One implementation serves training and search, on any device."""

from collections.abc import Callable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..layout import Layout
from .attention import AttentionMask, RelativePositions, attend, split_heads
from .config import SltunetConfig
from .dropout import dropped_relu, unscaled_dropout
from .linear import Linear

NORM_EPSILON = 1e-8
KeysAndValues = tuple[Tensor, ...]
Cache = Callable[[Tensor, Tensor], KeysAndValues]  # stores one step's keys and values, and returns all so far


class Sublayer(nn.Module):
    """A residual branch, its dropout and its norm."""

    def __init__(self, config: SltunetConfig) -> None:
        super().__init__()
        self.pre_norm, self.rate = config.pre_norm, config.dropout
        self.norm = nn.LayerNorm(config.embed_dim, eps=NORM_EPSILON)

    def branch(self, x: Tensor) -> Tensor:
        return self.norm(x) if self.pre_norm else x

    def join(self, x: Tensor, branch: Tensor) -> Tensor:
        rate = self.rate if self.training else 0
        x = torch.add(x, unscaled_dropout(branch, rate), alpha=1 / (1 - rate))
        return x if self.pre_norm else self.norm(x)


class FeedForward(Sublayer):
    def __init__(self, config: SltunetConfig) -> None:
        super().__init__(config)
        self.inner_rate = config.activation_dropout
        self.widen, self.narrow = Linear(config.embed_dim, config.ffn_dim), Linear(config.ffn_dim, config.embed_dim)

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return self.join(x, self.narrow(self.widen(self.branch(x), relu=True)))
        hidden = dropped_relu(self.widen(self.branch(x)), self.inner_rate)
        # Dropout's scale goes on the weights, which are far fewer than the activations.
        return self.join(x, F.linear(hidden, self.narrow.weight / (1 - self.inner_rate), self.narrow.bias))


class Attention(Sublayer):
    def __init__(self, config: SltunetConfig) -> None:
        super().__init__(config)
        self.heads, self.weight_rate = config.heads, config.attention_dropout
        self.output = Linear(config.embed_dim, config.embed_dim)

    def finish(self, x: Tensor, attended: Tensor) -> Tensor:
        return self.join(x, self.output(attended))


class SelfAttention(Attention):
    def __init__(self, config: SltunetConfig) -> None:
        super().__init__(config)
        self.query_key_value = Linear(config.embed_dim, 3 * config.embed_dim)
        reach = config.relative_positions
        self.relative = RelativePositions(reach, config.embed_dim // config.heads) if reach else None

    def forward(self, x: Tensor, mask: AttentionMask, cache: Cache | None = None) -> Tensor:
        query, key, value = split_heads(self.query_key_value(self.branch(x)), mask.layout, 3, self.heads)
        if cache:
            key, value = cache(key, value)
        return self.finish(x, attend(query, key, value, mask, self.weight_rate * self.training, self.relative))


class CrossAttention(Attention):
    def __init__(self, config: SltunetConfig) -> None:
        super().__init__(config)
        self.query = Linear(config.embed_dim, config.embed_dim)
        self.key_value = Linear(config.embed_dim, 2 * config.embed_dim)

    def read(self, memory: Tensor, layout: Layout) -> KeysAndValues:
        return split_heads(self.key_value(memory), layout, 2, self.heads)

    def forward(self, x: Tensor, memory: KeysAndValues, mask: AttentionMask) -> Tensor:
        (query,) = split_heads(self.query(self.branch(x)), mask.layout, 1, self.heads)
        key, value = memory
        return self.finish(x, attend(query, key, value, mask, self.weight_rate * self.training))


class Layer(nn.Module):
    def __init__(self, config: SltunetConfig, decoder: bool) -> None:
        super().__init__()
        self.self_attention = SelfAttention(config)
        if decoder:
            self.cross_attention = CrossAttention(config)
        self.feed_forward = FeedForward(config)


class Stack(nn.Module):
    """An encoder or a decoder."""

    def __init__(self, config: SltunetConfig, depth: int, decoder: bool = False) -> None:
        super().__init__()
        self.skip_rate = config.layer_dropout
        self.layers: Sequence[Layer] = nn.ModuleList(Layer(config, decoder) for _ in range(depth))  # type: ignore[assignment]

    def read(self, memory: Tensor, layout: Layout) -> list[KeysAndValues]:
        return [layer.cross_attention.read(memory, layout) for layer in self.layers]

    def forward(
        self,
        x: Tensor,
        mask: AttentionMask,
        memory: Sequence[KeysAndValues] = (),
        memory_mask: AttentionMask | None = None,
        caches: Sequence[Cache] = (),
    ) -> Tensor:
        for index, layer in enumerate(self.layers):
            if self.training and self.skip_rate and torch.rand(()) < self.skip_rate:
                continue
            x = layer.self_attention(x, mask, caches[index] if caches else None)
            if memory:
                x = layer.cross_attention(x, memory[index], memory_mask)
            x = layer.feed_forward(x)
        return x
