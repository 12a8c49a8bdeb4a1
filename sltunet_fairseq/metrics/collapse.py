"""Noticing a model that ignores its input. It can still score well above zero."""

from collections import Counter
from collections.abc import Sequence

FEWEST_ROWS = 5
NEARLY_ALL = 0.7  # of the outputs
EXCESS = 0.3  # over the share of the commonest reference


def describe_collapse(outputs: Sequence[str], references: Sequence[str]) -> str | None:
    if min(len(outputs), len(references)) < FEWEST_ROWS:
        return None
    ((commonest, count),) = Counter(outputs).most_common(1)
    deserved = max(Counter(references).values()) / len(references)
    if count / len(outputs) < max(NEARLY_ALL, deserved + EXCESS):
        return None
    return (
        f"the model gives nearly one output for all inputs ({count:,} of {len(outputs):,} dev rows: "
        f"{commonest[:80]!r}); train longer, or check the features and --lr"
    )
