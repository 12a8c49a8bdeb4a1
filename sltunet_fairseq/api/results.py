"""What a model returns for one input."""

from dataclasses import dataclass, field

from ..search.timing import GlossSpan

__all__ = ["Candidate", "GlossSpan", "Translation"]


@dataclass(frozen=True)
class Candidate:
    text: str
    score: float  # the natural log-probability, after the length penalty


@dataclass
class Translation:
    id: str
    text: str
    score: float
    nbest: list[Candidate]
    glosses: list[GlossSpan] = field(default_factory=list)
