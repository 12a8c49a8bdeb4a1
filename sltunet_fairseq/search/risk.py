"""Minimum-risk choice: the candidate that agrees best with all the others."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from .options import Hypothesis

ORDERS = 4


def _overlaps(sentences: list[list[str]], order: int) -> np.ndarray:
    """[sentences, sentences]: the clipped count of shared n-grams."""
    columns: dict[object, int] = {}
    places = []
    for row, words in enumerate(sentences):
        counts = Counter(zip(*(words[start:] for start in range(order)), strict=False))
        # The k-th use of an n-gram is a column of its own, so that a product of indicators clips.
        places += [
            (row, columns.setdefault((gram, k), len(columns))) for gram, count in counts.items() for k in range(count)
        ]
    uses = np.zeros((len(sentences), len(columns)), dtype=np.float32)
    uses[tuple(np.array(places, dtype=np.int64).reshape(-1, 2).T)] = 1
    return uses @ uses.T


def by_agreement(samples: list[Hypothesis], tokens: Callable[[str], list[str]]) -> list[Hypothesis]:
    """Distinct samples, by their mean smoothed BLEU against all samples."""
    sentences = [tokens(sample.text) for sample in samples]
    lengths = np.array([max(len(words), 1) for words in sentences])[:, None]
    precisions = [(_overlaps(sentences, n + 1) + 1) / (np.maximum(lengths - n, 0) + 1) for n in range(ORDERS)]
    bleu = np.exp(np.log(precisions).mean(0) + np.minimum(0, 1 - lengths.T / lengths))
    ranked = [samples[index] for index in np.argsort(-bleu.mean(1), kind="stable")]
    return list({sample.text: sample for sample in ranked}.values())
