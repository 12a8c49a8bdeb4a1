"""Cutting a sequence of examples into batches. Every example lands in exactly one."""

from dataclasses import dataclass

import numpy as np

WINDOW_ROWS, WINDOW_VALUES = 4096, 1 << 26  # how many inputs, and feature values, are held for decoding at a time


@dataclass(frozen=True)
class BatchLimits:
    max_tokens: int | None = None
    max_sentences: int | None = None

    def packed(self, order: np.ndarray, sizes: np.ndarray) -> list[np.ndarray]:
        """Consecutive runs of `order` whose sizes add up to at most `max_tokens`. A larger example goes alone."""
        ends = np.cumsum(sizes[order])
        batches, start = [], 0
        while start < len(order):
            stop = min(len(order), start + (self.max_sentences or len(order)))
            if self.max_tokens:
                room = ends[start] - sizes[order[start]] + self.max_tokens
                stop = min(stop, max(start + 1, int(np.searchsorted(ends, room, side="right"))))
            batches.append(order[start:stop])
            start = stop
        return batches

    def padded(self, sizes: np.ndarray) -> list[np.ndarray]:
        """Examples of like size together, the longest first, each counting as much as its batch's longest."""
        order = np.argsort(-sizes, kind="stable")
        batches, start = [], 0
        while start < len(order):
            count = self.max_sentences or len(order)
            if self.max_tokens:
                count = min(count, max(1, self.max_tokens // int(sizes[order[start]])))
            batches.append(order[start : start + count])
            start += count
        return batches
