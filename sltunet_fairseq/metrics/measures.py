"""Each measure turns sentence pairs into statistics that add up, so resampling and sharding cost nothing."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
import sacrebleu
from rapidfuzz.distance import LCSseq
from sacrebleu.metrics import BLEU, CHRF
from sacrebleu.metrics.base import Metric

from .wer import GAP, SUBSTITUTION, align

Tokenizer = Callable[[str], list[str]]
ORDERS = (1, 2, 3, 4)
ROUGE_BETA = 1.2


class Measure(Protocol):
    keys: tuple[str, ...]  # of the scores that it gives
    higher_is_better: bool
    signature: str  # its part of the protocol's signature

    def of_sentence(self, hypothesis: str, reference: str) -> Sequence[float]:
        """One row of statistics. A row of zeros changes no score."""

    def scores(self, totals: Sequence[float]) -> dict[str, float]: ...

    def statistics(self, hypotheses: Sequence[str], references: Sequence[str]) -> np.ndarray:
        """[sentences, columns]"""
        rows = [self.of_sentence(*pair) for pair in zip(hypotheses, references, strict=True)]
        width = len(self.of_sentence("", ""))
        return np.array(rows, dtype=np.float64).reshape(-1, width)


class _Sacre(Measure):
    """A sacreBLEU metric, through the two methods that its own significance tests use."""

    higher_is_better = True
    metric: Metric

    def of_sentence(self, hypothesis: str, reference: str) -> Sequence[float]:
        # Given a whole corpus, sacreBLEU would hold the n-grams of all its references at once.
        return self.metric._extract_corpus_statistics([hypothesis], [[reference]])[0]

    def scores(self, totals: Sequence[float]) -> dict[str, float]:
        return {self.keys[0]: self.metric._compute_score_from_stats(list(map(int, totals))).score}


class SacreBleu(_Sacre):
    keys = ("sacrebleu",)

    def __init__(self, tokenizer: str) -> None:
        self.metric = bleu = BLEU(tokenize=tokenizer, force=True)
        self.signature = f"sacrebleu:{tokenizer},{bleu.smooth_method},{sacrebleu.__version__}"


class Chrf(_Sacre):
    keys = ("chrf",)

    def __init__(self) -> None:
        self.metric = chrf = CHRF()
        self.signature = f"chrf:nc={chrf.char_order},nw={chrf.word_order}"


class TokenBleu(Measure):
    """B@1 to B@4: unsmoothed corpus BLEU on the protocol's tokens."""

    keys = tuple(f"bleu{order}" for order in ORDERS)
    higher_is_better = True
    signature = "case:mixed"

    def __init__(self, tokens: Tokenizer) -> None:
        self.tokens, self._counter = tokens, SacreBleu("none")

    def of_sentence(self, hypothesis: str, reference: str) -> Sequence[float]:
        return self._counter.of_sentence(" ".join(self.tokens(hypothesis)), " ".join(self.tokens(reference)))

    def scores(self, totals: Sequence[float]) -> dict[str, float]:
        length, reference_length, *counts = map(int, totals)
        matched, written = counts[: len(ORDERS)], counts[len(ORDERS) :]
        return {
            key: BLEU.compute_bleu(matched[:n], written[:n], length, reference_length, max_ngram_order=n).score
            for key, n in zip(self.keys, ORDERS, strict=True)
        }


class _Mean(Measure):
    """The mean of a value that each sentence has by itself. A row holds that value and a one."""

    higher_is_better = True

    def scores(self, totals: Sequence[float]) -> dict[str, float]:
        total, sentences = totals
        return {self.keys[0]: 100 * total / max(sentences, 1)}


class Rouge(_Mean):
    """The F-score of the longest common subsequence."""

    keys = ("rouge",)
    signature = f"rouge:L,beta={ROUGE_BETA}"

    def __init__(self, tokens: Tokenizer) -> None:
        self.tokens = tokens

    def of_sentence(self, hypothesis: str, reference: str) -> Sequence[float]:
        written, wanted = self.tokens(hypothesis), self.tokens(reference)
        common = LCSseq.similarity(written, wanted)
        if not common:
            return 0, 1
        return (1 + ROUGE_BETA**2) * common / (len(written) + ROUGE_BETA**2 * len(wanted)), 1


class Accuracy(_Mean):
    """How often the whole output is the reference."""

    signature = "case:folded|match:whole"

    def __init__(self, tokens: Tokenizer, key: str) -> None:
        self.tokens, self.keys = tokens, (key,)

    def of_sentence(self, hypothesis: str, reference: str) -> Sequence[float]:
        return self.tokens(hypothesis) == self.tokens(reference), 1


class WordErrors(Measure):
    keys = ("wer", "deletions", "insertions", "substitutions")
    higher_is_better = False
    signature = f"case:folded|costs:{GAP},{GAP},{SUBSTITUTION}"

    def __init__(self, tokens: Tokenizer) -> None:
        self.tokens = tokens

    def of_sentence(self, hypothesis: str, reference: str) -> Sequence[float]:
        words = self.tokens(reference)
        errors = [(wanted, written) for wanted, written in align(words, self.tokens(hypothesis)) if wanted != written]
        deletions = sum(written is None for _, written in errors)
        insertions = sum(wanted is None for wanted, _ in errors)
        return len(words), deletions, insertions, len(errors) - deletions - insertions

    def scores(self, totals: Sequence[float]) -> dict[str, float]:
        words, *errors = totals
        rates = [100 * count / max(words, 1) for count in errors]
        return dict(zip(self.keys, (sum(rates), *rates), strict=True))
