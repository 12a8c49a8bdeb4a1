"""The loss curves and dev scores that a checkpoint carries, for `sltunet report`."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from .criterion import Log, total

MAX_POINTS = 400


class History:
    def __init__(self, max_update: int) -> None:
        self.interval = max(1, max_update // MAX_POINTS) if max_update else 100
        self._sums: Counter[str] = Counter()

    def add(self, logs: list[Log], terms: Sequence[str], update: int) -> list[dict[str, Any]]:
        """The entry that this update completes, if any."""
        self._sums.update({key: total(logs, key) for term in terms for key in (term, f"{term}_count")})
        if update % self.interval:
            return []
        sums, self._sums = self._sums, Counter()
        losses = {term: round(sums[term] / sums[f"{term}_count"], 4) for term in terms if sums[f"{term}_count"]}
        return [{"update": update, "losses": losses}]
