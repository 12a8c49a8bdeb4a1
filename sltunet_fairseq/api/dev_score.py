"""One score on a prepared split, by which checkpoints and search options are compared."""

from dataclasses import dataclass
from typing import Any

from ..data.prepared import Split
from ..metrics.protocols import ScoringProtocol
from ..tasks import stages
from .model import Model


@dataclass(frozen=True)
class Yardstick:
    split: Split
    task: str
    protocol: ScoringProtocol
    key: str

    @property
    def references(self) -> list[str]:
        return list((self.split.references(stages(self.task)[-1]) or ())[:])

    def outputs(self, model: Model, search: dict[str, Any]) -> list[str]:
        return [result.text for result in model.decode_split(self.split, self.task, **search)]

    def score(self, outputs: list[str]) -> float:
        measure = self.protocol.measure_of(self.key)
        totals = self.protocol.statistics(measure, outputs, self.references).sum(axis=0)
        return measure.scores(totals.tolist())[self.key]

    def choose[Choice](self, scores: dict[Choice, float], margin: float) -> Choice:
        """The first stays, unless the best beats it by more than `margin`."""
        first = next(iter(scores))
        best = (max if self.protocol.measure_of(self.key).higher_is_better else min)(scores, key=scores.__getitem__)
        return best if abs(scores[best] - scores[first]) > margin else first
