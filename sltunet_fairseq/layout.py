"""Where the tokens of a packed batch are.

Tokens lie end to end, [tokens, width], so no layer but attention ever meets padding. For attention they are copied into
rows, [rows, slots, width], several sentences to a row. A pair's source and target share a row number.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

ALIGNMENT = 16  # GPU attention kernels want aligned masks


@dataclass
class Layout:
    lengths: np.ndarray  # [sentences], on the host
    row: np.ndarray  # [sentences], on the host
    sentence: Tensor  # [tokens], the sentence that each token belongs to
    position: Tensor  # [tokens], within the sentence
    slot: Tensor  # [tokens], index into rows x slots
    owner: Tensor  # [rows, slots], the sentence in each slot, or -1

    @classmethod
    def place(cls, lengths: np.ndarray, row: np.ndarray, offset: np.ndarray, slots: int) -> "Layout":
        sentence = np.repeat(np.arange(len(lengths)), lengths)
        position = np.arange(len(sentence)) - (np.cumsum(lengths) - lengths)[sentence]
        slot = (row * slots + offset)[sentence] + position
        owner = np.full((row.max() + 1, slots), -1)
        owner.reshape(-1)[slot] = sentence
        return cls(lengths, row, *map(torch.from_numpy, (sentence, position, slot, owner)))

    @classmethod
    def padded(cls, lengths: Sequence[int] | np.ndarray, device: torch.device | None = None) -> "Layout":
        """One sentence to a row."""
        sizes = np.asarray(lengths)
        layout = cls.place(sizes, np.arange(len(sizes)), np.zeros_like(sizes), int(sizes.max()))
        return layout.to(device) if device else layout

    def to(self, device: torch.device, non_blocking: bool = True) -> "Layout":
        tensors = (self.sentence, self.position, self.slot, self.owner)
        return Layout(self.lengths, self.row, *(tensor.to(device, non_blocking=non_blocking) for tensor in tensors))

    def tokens(self, sentences: slice) -> slice:
        return slice(int(self.lengths[: sentences.start].sum()), int(self.lengths[: sentences.stop].sum()))

    def part(self, sentences: slice) -> "Layout":
        """The layout of some whole groups of sentences. Groups never share a row."""
        if sentences == slice(0, len(self.lengths)):
            return self
        tokens, row = self.tokens(sentences), self.row[sentences]
        first, last = int(row.min()), int(row.max())
        return Layout(
            self.lengths[sentences],
            row - first,
            self.sentence[tokens] - sentences.start,
            self.position[tokens],
            self.slot[tokens] - first * self.owner.size(1),
            (self.owner[first : last + 1] - sentences.start).clamp(min=-1),
        )

    def to_rows(self, x: Tensor) -> Tensor:
        """[tokens, ...] -> [rows, slots, ...], with zeros in the empty slots."""
        rows = x.new_zeros(self.owner.numel(), *x.shape[1:]).index_copy_(0, self.slot, x)
        return rows.unflatten(0, self.owner.shape)

    def from_rows(self, x: Tensor) -> Tensor:
        """[rows, slots, ...] -> [tokens, ...]"""
        return x.flatten(0, 1).index_select(0, self.slot)


def pack(lengths: np.ndarray, groups: Sequence[slice], min_slots: int = 0) -> list[Layout]:
    """One layout for each side of `lengths`, [sides, sentences]. Each group of sentences starts a new row."""
    totals = lengths.sum(axis=1)
    # Every side gets slots in proportion to its tokens, so that all sides of a row fill up together.
    wanted = np.maximum(lengths.max(axis=1), max(min_slots, lengths.max()) * totals // totals.max())
    slots = -(-wanted // ALIGNMENT) * ALIGNMENT
    size = (lengths / slots[:, None]).max(axis=0)
    row, offset = np.zeros(lengths.shape[1], dtype=np.int64), np.zeros_like(lengths)
    first_row = 0
    for group in groups:
        order = group.start + np.argsort(size[group], kind="stable")
        placed = _fill_rows(lengths[0, order].tolist(), lengths[-1, order].tolist(), int(slots[0]), int(slots[-1]))
        row[order], offset[0, order], offset[-1, order] = first_row + placed[0], placed[1], placed[2]
        first_row = row[order].max() + 1
    return [Layout.place(lengths[side], row, offset[side], int(slots[side])) for side in range(len(lengths))]


def _fill_rows(sources: list[int], targets: list[int], source_slots: int, target_slots: int) -> np.ndarray:
    """Row, source offset and target offset of pairs sorted by size: take the largest that fit, top up with the
    smallest.
    """
    placed = [(0, 0, 0)] * len(sources)
    low, high = 0, len(sources) - 1
    row = source_used = target_used = 0
    while low <= high:
        for index in (high, low):
            if source_used + sources[index] <= source_slots and target_used + targets[index] <= target_slots:
                placed[index] = row, source_used, target_used
                source_used, target_used = source_used + sources[index], target_used + targets[index]
                low, high = (low, high - 1) if index == high else (low + 1, high)
                break
        else:
            row, source_used, target_used = row + 1, 0, 0
    return np.array(placed).T
