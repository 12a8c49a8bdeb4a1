"""The word alignment of the field's WER script. Libraries break ties otherwise, and so count other errors."""

from collections.abc import Sequence

import numpy as np

GAP, SUBSTITUTION = 3, 4


def align(reference: Sequence[str], hypothesis: Sequence[str]) -> list[tuple[str | None, str | None]]:
    """Pairs of (reference word, hypothesis word). None marks a deletion or an insertion."""
    cost = _costs(reference, hypothesis)
    pairs: list[tuple[str | None, str | None]] = []
    i, j = len(reference), len(hypothesis)
    while i or j:
        if i and j and cost[i, j] == cost[i - 1, j - 1] + SUBSTITUTION * (reference[i - 1] != hypothesis[j - 1]):
            i, j = i - 1, j - 1
            pairs.append((reference[i], hypothesis[j]))
        elif j and cost[i, j] == cost[i, j - 1] + GAP:
            j -= 1
            pairs.append((None, hypothesis[j]))
        else:
            i -= 1
            pairs.append((reference[i], None))
    return pairs[::-1]


def _costs(reference: Sequence[str], hypothesis: Sequence[str]) -> np.ndarray:
    """At [i, j], the least cost of aligning the first i reference words with the first j hypothesis words."""
    numbers = {word: number for number, word in enumerate(hypothesis)}
    written = np.array([numbers[word] for word in hypothesis], dtype=np.int32)
    insertions = GAP * np.arange(len(hypothesis) + 1, dtype=np.int32)
    cost = np.empty((len(reference) + 1, len(hypothesis) + 1), dtype=np.int32)
    cost[0] = insertions
    for i, word in enumerate(reference, 1):
        row = cost[i - 1] + GAP  # the word is deleted
        paired = cost[i - 1, :-1] + SUBSTITUTION * (written != numbers.get(word, -1))
        row[1:] = np.minimum(row[1:], paired)
        # A cell can also be reached from any cell on its left, by insertions.
        cost[i] = np.minimum.accumulate(row - insertions) + insertions
    return cost
