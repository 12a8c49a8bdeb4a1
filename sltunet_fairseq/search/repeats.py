"""Barring the units that would say a phrase once too often."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from ..text import AnyVocabulary
from ..text.vocabulary import PAD, Vocabulary


def word_marks(vocabulary: AnyVocabulary, side: str) -> list[bool]:
    """For each unit, whether it holds a word's boundary. Every word has one such unit."""
    if isinstance(vocabulary, Vocabulary):
        return [" " in piece for piece in vocabulary.pieces]
    return [" " in vocabulary.decode([unit, unit], side) for unit in range(len(vocabulary.units(side)))]


class RepeatGuard:
    """No phrase of `length` may stand more than `times` times. A unit adds its entry in `lengths` to a phrase."""

    def __init__(self, lengths: Tensor, length: int, times: int, sentences: int, beams: int) -> None:
        self.lengths, self.length, self.times = lengths, length, times
        self.history = lengths.new_empty(sentences, beams, 0)
        # For each unit of the history: the length of the phrase that stands both before it and at the history's end.
        self.shared = torch.empty_like(self.history)

    def advance(self, tokens: Tensor, parents: Tensor) -> None:
        tokens, parents = tokens[:, :, None], parents[:, :, None]
        history, shared = self.history.take_along_dim(parents, 1), self.shared.take_along_dim(parents, 1)
        self.shared = F.pad((shared + self.lengths[tokens]) * (history == tokens), (1, 0))
        self.history = torch.cat([history, tokens], 2)

    def bar(self, log_probs: Tensor) -> None:
        if self.history.size(2) < self.times:
            return
        completes_phrase = self.shared + self.lengths[self.history] >= self.length
        units = self.history.masked_fill(~completes_phrase, PAD).sort(2).values
        later, earlier = units[:, :, self.times - 1 :], units[:, :, : units.size(2) - self.times + 1]
        log_probs.scatter_(2, later.masked_fill(later != earlier, PAD), -math.inf)  # PAD is never written anyway

    def keep(self, sentences: Tensor) -> None:
        self.history, self.shared = self.history[sentences], self.shared[sentences]
