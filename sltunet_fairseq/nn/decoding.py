"""Step-by-step decoding with a cache that is never reordered.

A sentence is one row, and its beams are that row's queries, so the encoder's keys are kept once per sentence. Every
step appends all beams' keys to the row, and a mask lets each beam see only its own ancestors: choosing beams moves
the small mask, not the cache.
"""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from ..layout import Layout
from .attention import AttentionMask, bias_from
from .layers import KeysAndValues, Stack

FIRST_CAPACITY = 32  # steps; doubled when a search runs longer


class CachedDecoding:
    def __init__(
        self,
        decoder: Stack,
        embed: Callable[[Tensor], Tensor],
        positions: Tensor,
        logits: Callable[[Tensor], Tensor],
        memory: list[KeysAndValues],
        source: Layout,
        beams: int,
    ) -> None:
        self.decoder, self.embed, self.positions, self.logits = decoder, embed, positions, logits
        self.memory = [tuple(part.contiguous() for part in layer) for layer in memory]
        self.memory_bias = bias_from(source.owner[:, None, :] >= 0)
        self.beams, self.steps = beams, 0
        like = memory[0][0]
        sentences, heads, _, head_width = like.shape
        self.cache = like.new_empty(len(memory), 2, sentences, heads, FIRST_CAPACITY * beams, head_width)
        self.itself = bias_from(torch.eye(beams, dtype=torch.bool, device=like.device)[None])[0]
        self.ancestry = self.itself.new_empty(sentences, beams, 0)  # [sentences, beams, cached keys]

    def step(self, tokens: Tensor | None, parents: Tensor | None) -> Tensor:
        sentences = len(self.ancestry)
        x = self.positions[self.steps].expand(sentences, 1, -1)  # at the first step, one beam stands for all
        if tokens is not None and parents is not None:
            x = x + self.embed(tokens)
            self.ancestry = self.ancestry.take_along_dim(parents[:, :, None], dim=1)
        self.ancestry = torch.cat([self.ancestry, self.itself.expand(sentences, -1, -1)], dim=2)
        if self.ancestry.size(2) > self.cache.size(4):
            self._move_cache(torch.arange(sentences, device=x.device), 2 * self.cache.size(4))
        distance = torch.arange(self.ancestry.size(2), device=x.device)[None] // self.beams - self.steps
        caches = [partial(self._extend, layer) for layer in self.cache]
        mask = AttentionMask(self.ancestry[:, None, : x.size(1)], None, distance)
        states = self.decoder(x, mask, self.memory, AttentionMask(self.memory_bias), caches)
        self.steps += 1
        return self.logits(states).expand(-1, self.beams, -1)

    def keep(self, sentences: Tensor) -> None:
        self.memory = [tuple(part[sentences] for part in layer) for layer in self.memory]
        self.memory_bias, self.ancestry = self.memory_bias[sentences], self.ancestry[sentences]
        self._move_cache(sentences, self.cache.size(4))

    def _extend(self, cache: Tensor, key: Tensor, value: Tensor) -> KeysAndValues:
        filled = cache[:, :, :, : (self.steps + 1) * self.beams]
        filled[0, :, :, -self.beams :], filled[1, :, :, -self.beams :] = key, value
        return filled.unbind()

    def _move_cache(self, sentences: Tensor, capacity: int) -> None:
        layers, _, _, heads, _, head_width = self.cache.shape
        used = self.steps * self.beams
        moved = self.cache.new_empty(layers, 2, len(sentences), heads, capacity, head_width)
        moved[..., :used, :] = self.cache[..., :used, :].index_select(2, sentences)
        self.cache = moved
