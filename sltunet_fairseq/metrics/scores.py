"""Corpus scores with confidence intervals, and the paired test between two systems."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from ..errors import UserError
from .protocols import ScoringProtocol

RESAMPLES = 1000
SEED = 1


@dataclass
class Scores:
    values: dict[str, float]
    signature: str
    sentences: int
    intervals: dict[str, tuple[float, float]] = field(default_factory=dict)  # 95%, by bootstrap
    p_values: dict[str, float] = field(default_factory=dict)  # against a baseline

    def __getitem__(self, key: str) -> float:
        return self.values[key]

    def __str__(self) -> str:
        return " ".join(f"{key} = {value:.2f}" for key, value in self.values.items()) + f" ({self.signature})"


class Scored:
    """One system's output, held as per-sentence statistics."""

    def __init__(self, protocol: ScoringProtocol, hypotheses: Sequence[str], references: Sequence[str]) -> None:
        if len(hypotheses) != len(references):
            raise UserError(f"{len(hypotheses):,} hypotheses but {len(references):,} references; give one for each")
        if not any(line.strip() for line in references):
            raise UserError("the references are empty; there is nothing to score against")
        blocks = [protocol.statistics(measure, hypotheses, references) for measure in protocol.measures]
        self.protocol, self.statistics = protocol, np.hstack(blocks).astype(np.float64)
        self._cuts = np.cumsum([block.shape[1] for block in blocks])[:-1]

    def values(self, sentences: Sequence[int] | None = None) -> dict[str, float]:
        return self._from_totals(self.statistics[slice(None) if sentences is None else list(sentences)].sum(axis=0))

    def scores(self, intervals: bool = False, baseline: "Scored | None" = None) -> Scores:
        return Scores(
            self.values(),
            self.protocol.signature,
            len(self.statistics),
            self._intervals() if intervals else {},
            self._p_values(baseline) if baseline else {},
        )

    def _from_totals(self, totals: np.ndarray) -> dict[str, float]:
        parts = zip(self.protocol.measures, np.split(totals, self._cuts), strict=True)
        return {key: float(value) for measure, part in parts for key, value in measure.scores(part.tolist()).items()}

    def _draws(self, bound: int) -> Iterator[np.ndarray]:
        rng = np.random.default_rng(SEED)
        return (rng.integers(bound, size=len(self.statistics)) for _ in range(RESAMPLES))

    def _intervals(self) -> dict[str, tuple[float, float]]:
        count = len(self.statistics)
        samples = [
            self._from_totals(np.bincount(drawn, minlength=count) @ self.statistics) for drawn in self._draws(count)
        ]
        bounds = {key: np.percentile([sample[key] for sample in samples], [2.5, 97.5]) for key in samples[0]}
        return {key: (float(low), float(high)) for key, (low, high) in bounds.items()}

    def _p_values(self, baseline: "Scored") -> dict[str, float]:
        """Approximate randomisation: how often swapping sentences between the systems gives as large a gap."""
        ours, theirs = self.statistics.sum(axis=0), baseline.statistics.sum(axis=0)
        difference = baseline.statistics - self.statistics

        def gaps(moved: np.ndarray | float) -> np.ndarray:
            first, second = self._from_totals(ours + moved), self._from_totals(theirs - moved)
            return np.abs([first[key] - second[key] for key in first])

        observed = gaps(0.0) - 1e-9
        as_large = np.sum([gaps(swapped @ difference) >= observed for swapped in self._draws(2)], axis=0)
        return dict(zip(self.values(), ((as_large + 1) / (RESAMPLES + 1)).tolist(), strict=True))
