"""Byte-pair merging with dropout, for a whole batch at once.

sentencepiece learns the merges but cannot apply them here: its sampling differs from one process to the next
whatever the seed, so a resumed run would not repeat. The dropout rate has the meaning of Provilkov et al. and of
subword-nmt.
"""

from collections.abc import Sequence

import numpy as np


class Merges:
    def __init__(self, rules: Sequence[tuple[int, int, int]], symbols: int) -> None:
        """`rules` are (left, right, merged) symbol numbers, the best first."""
        table = np.array(rules, dtype=np.int64).reshape(-1, 3)
        self._symbols, self._merged = symbols, table[:, 2]
        self._none = len(table)
        pairs, ranks = np.unique(table[:, 0] * symbols + table[:, 1], return_index=True)
        self._pairs, self._ranks = np.append(pairs, symbols**2), np.append(ranks, self._none)

    def apply(
        self, symbols: np.ndarray, word: np.ndarray, dropout: np.ndarray | None, rng: np.random.Generator | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Merge within words. `word` numbers each symbol's word, ascending; `dropout` is each word's rate."""
        finished = [(symbols[:0], word[:0])]
        while count := len(symbols):
            starts = np.flatnonzero(np.diff(word, prepend=-1))
            rank = self._rank(symbols)
            rank[starts - 1] = self._none
            if dropout is not None and rng is not None:
                rank[rng.random(count, dtype=np.float32) < dropout[word]] = self._none
            best, at = np.divmod(np.minimum.reduceat(rank * count + np.arange(count), starts), count)
            merging = best < self._none
            going_on = np.repeat(merging, np.diff(starts, append=count))
            finished.append((symbols[~going_on], word[~going_on]))
            symbols[at[merging]] = self._merged[best[merging]]
            going_on[at[merging] + 1] = False
            symbols, word = symbols[going_on], word[going_on]
        symbols, word = map(np.concatenate, zip(*finished, strict=True))
        order = np.argsort(word, kind="stable")
        return symbols[order], word[order]

    def _rank(self, symbols: np.ndarray) -> np.ndarray:
        """The rank of the rule that joins each symbol to the next."""
        pairs = symbols * self._symbols + np.roll(symbols, -1)
        found = np.searchsorted(self._pairs, pairs)
        return np.where(self._pairs[found] == pairs, self._ranks[found], self._none)
