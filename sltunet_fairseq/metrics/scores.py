"""Corpus scores with confidence intervals, and the paired test between two systems."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from ..errors import UserError
from .measures import Accuracy, Measure
from .protocols import TOP, ScoringProtocol, rows_with_reference

RESAMPLES = 1000
SEED = 1
Candidates = Sequence[Sequence[str]]  # each row's outputs, the best first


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

    def __init__(
        self,
        protocol: ScoringProtocol,
        hypotheses: Sequence[str],
        references: Sequence[str],
        candidates: Candidates | None = None,
    ) -> None:
        for name, given in (("hypotheses", hypotheses), ("lists of candidates", candidates)):
            if given is not None and len(given) != len(references):
                raise UserError(f"{len(given):,} {name} but {len(references):,} references; give one for each")
        self.protocol, self.rows = protocol, rows_with_reference(references)
        if not self.rows:
            raise UserError("the references are empty; there is nothing to score against")
        outputs = dict.fromkeys(protocol.measures, hypotheses)
        if protocol.scores_single_signs(references):
            if protocol.is_wer:
                outputs[Accuracy(protocol.tokens, "top1")] = hypotheses
            # A search that was asked for five may find fewer for some rows, but not for all.
            if candidates and max(map(len, candidates)) >= TOP:
                outputs[Accuracy(protocol.tokens, "top5")] = _luckiest(protocol, hypotheses, references, candidates)
        # For each measure, [rows, columns]
        self._statistics = {
            measure: protocol.statistics(measure, lines, references) for measure, lines in outputs.items()
        }

    def values(self, sentences: Sequence[int] | None = None) -> dict[str, float]:
        """The scores of all rows, or of those given."""
        rows = self.rows if sentences is None else list(sentences)
        return _values({measure: table[rows].sum(axis=0) for measure, table in self._statistics.items()})

    def scores(self, intervals: bool = False, baseline: "Scored | None" = None) -> Scores:
        return Scores(
            self.values(),
            self.protocol.signature,
            len(self.rows),
            self._intervals() if intervals else {},
            self._p_values(baseline) if baseline else {},
        )

    def _counted(self) -> dict[Measure, np.ndarray]:
        return {measure: table[self.rows] for measure, table in self._statistics.items()}

    def _intervals(self) -> dict[str, tuple[float, float]]:
        count, tables, samples = len(self.rows), self._counted(), []
        for drawn in _draws(count, count):
            times_drawn = np.bincount(drawn, minlength=count)
            samples.append(_values({measure: times_drawn @ table for measure, table in tables.items()}))
        bounds = {key: np.percentile([sample[key] for sample in samples], [2.5, 97.5]) for key in samples[0]}
        return {key: (float(low), float(high)) for key, (low, high) in bounds.items()}

    def _p_values(self, baseline: "Scored") -> dict[str, float]:
        """For the scores that both have: a baseline may lack top5."""
        theirs = {measure.keys: table for measure, table in baseline._counted().items()}
        p_values: dict[str, float] = {}
        for measure, ours in self._counted().items():
            if measure.keys in theirs:
                p_values |= _paired_test(measure, ours, theirs[measure.keys])
        return p_values


def _values(totals: dict[Measure, np.ndarray]) -> dict[str, float]:
    return {
        key: float(value) for measure, sums in totals.items() for key, value in measure.scores(sums.tolist()).items()
    }


def _luckiest(
    protocol: ScoringProtocol, hypotheses: Sequence[str], references: Sequence[str], candidates: Candidates
) -> list[str]:
    """Each row's right answer if that is among its first five, and otherwise its best."""
    chosen = []
    for best, reference, others in zip(hypotheses, references, candidates, strict=True):
        first = list(dict.fromkeys([best, *others]))[:TOP]
        found = protocol.words(reference) in map(protocol.words, first)
        chosen.append(reference if found else best)
    return chosen


def _draws(bound: int, count: int) -> Iterator[np.ndarray]:
    rng = np.random.default_rng(SEED)
    return (rng.integers(bound, size=count) for _ in range(RESAMPLES))


def _paired_test(measure: Measure, ours: np.ndarray, theirs: np.ndarray) -> dict[str, float]:
    """Approximate randomisation: how often swapping sentences between the systems gives as large a gap."""
    our_totals, their_totals, difference = ours.sum(axis=0), theirs.sum(axis=0), theirs - ours

    def gaps(swapped: np.ndarray) -> np.ndarray:
        moved = swapped @ difference
        first, second = measure.scores((our_totals + moved).tolist()), measure.scores((their_totals - moved).tolist())
        return np.abs([first[key] - second[key] for key in measure.keys])

    observed = gaps(np.zeros(len(ours))) - 1e-9
    as_large = np.sum([gaps(swapped) >= observed for swapped in _draws(2, len(ours))], axis=0)
    return dict(zip(measure.keys, ((as_large + 1) / (RESAMPLES + 1)).tolist(), strict=True))
