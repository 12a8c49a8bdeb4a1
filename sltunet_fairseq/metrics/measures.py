"""Each measure turns sentence pairs into statistics that add up, so resampling and sharding cost nothing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from rapidfuzz.distance import LCSseq
from sacrebleu.metrics import BLEU
from sacrebleu.metrics.base import Metric

from .wer import align

Tokenizer = Callable[[str], list[str]]
ORDERS = (1, 2, 3, 4)
ROUGE_BETA = 1.2


class Measure(Protocol):
    def statistics(self, hypotheses: Sequence[str], references: Sequence[str]) -> np.ndarray:
        """[sentences, columns]"""

    def scores(self, totals: Sequence[float]) -> dict[str, float]: ...


@dataclass
class TokenBleu:
    """B@1 to B@4: unsmoothed corpus BLEU on the protocol's tokens."""

    tokens: Tokenizer

    def statistics(self, hypotheses: Sequence[str], references: Sequence[str]) -> np.ndarray:
        hypotheses, references = ([" ".join(self.tokens(line)) for line in lines] for lines in (hypotheses, references))
        return Sacre("bleu", BLEU(tokenize="none", force=True)).statistics(hypotheses, references)

    def scores(self, totals: Sequence[float]) -> dict[str, float]:
        length, reference_length, *counts = map(int, totals)
        return {
            f"bleu{n}": BLEU.compute_bleu(
                counts[:n], counts[4 : 4 + n], length, reference_length, max_ngram_order=n
            ).score
            for n in ORDERS
        }


@dataclass
class Rouge:
    """The mean over sentences of the longest common subsequence's F-score."""

    tokens: Tokenizer

    def statistics(self, hypotheses: Sequence[str], references: Sequence[str]) -> np.ndarray:
        return np.array(
            [(self._f_score(*map(self.tokens, pair)), 1) for pair in zip(hypotheses, references, strict=True)]
        )

    def scores(self, totals: Sequence[float]) -> dict[str, float]:
        return {"rouge": 100 * totals[0] / totals[1]}

    @staticmethod
    def _f_score(hypothesis: list[str], reference: list[str]) -> float:
        common = LCSseq.similarity(hypothesis, reference)
        return common and (1 + ROUGE_BETA**2) * common / (len(hypothesis) + ROUGE_BETA**2 * len(reference))


@dataclass
class Sacre:
    """A sacreBLEU metric, through the two methods that its own significance tests use."""

    key: str
    metric: Metric

    def statistics(self, hypotheses: Sequence[str], references: Sequence[str]) -> np.ndarray:
        return np.array(self.metric._extract_corpus_statistics(hypotheses, [references]))

    def scores(self, totals: Sequence[float]) -> dict[str, float]:
        return {self.key: self.metric._compute_score_from_stats(list(map(int, totals))).score}


@dataclass
class WordErrors:
    tokens: Tokenizer

    def statistics(self, hypotheses: Sequence[str], references: Sequence[str]) -> np.ndarray:
        rows = []
        for hypothesis, reference in zip(hypotheses, references, strict=True):
            words = self.tokens(reference)
            errors = [pair for pair in align(words, self.tokens(hypothesis)) if pair[0] != pair[1]]
            deletions, insertions = (sum(pair[side] is None for pair in errors) for side in (1, 0))
            rows.append((len(words), deletions, insertions, len(errors) - deletions - insertions))
        return np.array(rows)

    def scores(self, totals: Sequence[float]) -> dict[str, float]:
        rates = [100 * count / max(totals[0], 1) for count in totals[1:]]
        return {"wer": sum(rates), **dict(zip(("deletions", "insertions", "substitutions"), rates, strict=True))}
