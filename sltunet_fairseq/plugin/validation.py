"""The dev score, as statistics that add up over windows and processes."""

from collections.abc import Sequence
from typing import Any

from fairseq.logging import metrics

from ..metrics.protocols import ScoringProtocol
from .criterion import Log, total


class DevScore:
    def __init__(self, protocol: ScoringProtocol) -> None:
        self.protocol, self.measure = protocol, protocol.measures[0]
        self.name = "wer" if protocol.is_wer else "bleu"
        self.keys = [f"_score_{column}" for column in range(self.measure.statistics(["a"], ["a"]).shape[1])]

    def log(self, hypotheses: Sequence[str] = (), references: Sequence[str] = ()) -> Log:
        sums = (
            self.protocol.statistics(self.measure, hypotheses, references).sum(axis=0).tolist() if hypotheses else None
        )
        return dict(zip(self.keys, sums or [0] * len(self.keys), strict=True))

    def reduce(self, logs: list[Log]) -> None:
        for key in self.keys:
            metrics.log_scalar_sum(key, total(logs, key))
        metrics.log_derived(self.name, self._from_meters)

    def _from_meters(self, meters: Any) -> float:
        return round(float(self.measure.scores([meters[key].sum for key in self.keys])[self.protocol.main_key]), 4)
