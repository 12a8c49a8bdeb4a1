"""The one description of signed input. A corpus has one and a model has one, and they are compared whole."""

from dataclasses import dataclass, field
from typing import Any, Self

from ..flags import flag
from .prepared import Corpus


@dataclass(frozen=True)
class SignFormat:
    width: int = 0  # of the features; 0 for videos, and without signs
    stride: int = 1
    frame_rate: float = 0.0  # at which videos are read; 0 for features
    pose: dict[str, Any] = field(default_factory=dict)  # how poses become features; empty where nobody recorded it
    extractor: str = ""  # the digest of the extractor that made the features; empty where nobody recorded it

    @classmethod
    def of(cls, corpus: Corpus) -> Self:
        return cls(corpus.feature_width, corpus.stride, corpus.frame_rate, corpus.manifest["pose"], corpus.extractor)

    def differences(self, other: "SignFormat") -> list[tuple[str, Any, Any]]:
        """Each setting that differs: its name, this value and the other's.

        The frame rate is none of them, because a model resamples videos to its own.
        """
        settings: list[tuple[str, Any, Any]] = [
            ("width", self.width, other.width),
            ("--stride", self.stride, other.stride),
        ]
        if self.pose and other.pose:
            settings += [(flag(name), self.pose.get(name), other.pose.get(name)) for name in self.pose | other.pose]
        if self.extractor and other.extractor:
            settings.append(("the extractor", self.extractor[:12], other.extractor[:12]))
        return [(name, ours, theirs) for name, ours, theirs in settings if ours != theirs]
