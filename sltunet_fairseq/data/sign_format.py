"""The one description of signed input. A corpus has one and a model has one, and they are compared whole."""

from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any, Self

from ..flags import flag
from ..skeleton import Skeleton
from .poses import PoseFormat
from .prepared import Corpus


@dataclass(frozen=True)
class SignFormat:
    width: int = 0  # of the features; 0 for videos, and without signs
    stride: int = 1
    frame_rate: float = 0.0  # at which videos are read; 0 for features
    pose: dict[str, Any] = field(default_factory=dict)  # how poses become features; empty where nobody recorded it
    extractor: str = ""  # the digest of the extractor that made the features; empty where nobody recorded it
    step_rate: float = 0.0  # of extracted features, before the stride; 0 where nobody recorded it

    @classmethod
    def of(cls, corpus: Corpus) -> Self:
        pose = corpus.manifest["pose"]
        return cls(corpus.feature_width, corpus.stride, corpus.frame_rate, pose, corpus.extractor, corpus.step_rate)

    @property
    def skeleton(self) -> Skeleton | None:
        """None unless the clips are poses."""
        return Skeleton.of(self.pose)

    def differences(self, other: "SignFormat") -> list[tuple[str, Any, Any]]:
        """Each setting that differs: its name, this value and the other's.

        The frame rate is none of them, because a model resamples videos to its own.
        """
        settings: list[tuple[str, Any, Any]] = [
            ("width", self.width, other.width),
            ("--stride", self.stride, other.stride),
        ]
        if self.pose and other.pose:
            settings += _pose_settings(self.pose, other.pose)
        if self.extractor and other.extractor:
            settings.append(("the extractor", self.extractor[:12], other.extractor[:12]))
        return [(name, ours, theirs) for name, ours, theirs in settings if ours != theirs]


def _pose_settings(ours: dict[str, Any], theirs: dict[str, Any]) -> list[tuple[str, Any, Any]]:
    """Those that shape a clip. How the files listed their points does not, and an unknown rate may be any."""
    both = PoseFormat(**ours), PoseFormat(**theirs)
    names = {name: flag(name) for name in ("pose_components", "pose_scale", "pose_missing")}
    names |= {"rate": "--frame-rate"} if all(each.rate for each in both) else {}
    settings = [(label, getattr(both[0], name), getattr(both[1], name)) for name, label in names.items()]
    if all(each.points for each in both):
        settings.append(("--pose-layout", both[0].layout, both[1].layout))
        points = zip_longest(both[0].points, both[1].points, fillvalue="none")
        settings += [("the point", *pair) for pair in points if pair[0] != pair[1]][:1]
    return settings
