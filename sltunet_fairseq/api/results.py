"""What a model returns for one input."""

from dataclasses import asdict, dataclass, field
from typing import Any

from ..search.timing import GlossSpan

__all__ = ["Candidate", "GlossSpan", "Translation"]


@dataclass(frozen=True)
class Candidate:
    text: str
    score: float  # the natural log-probability, after the length penalty


@dataclass
class Translation:
    id: str | None  # None for plain lines and arrays, which have only their places
    text: str
    score: float
    nbest: list[Candidate]
    glosses: list[GlossSpan] = field(default_factory=list)
    start_seconds: float | None = None  # in the recording, where the input's rate is known
    end_seconds: float | None = None

    def to_json(self) -> dict[str, Any]:
        """Without the times that are not known."""
        return asdict(self, dict_factory=lambda pairs: {k: v for k, v in pairs if v is not None or k == "id"})
