"""A clip in a user's file, which loads on demand."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from .clip_checks import ClipTooLarge, Shape, size_fault
from .pose_steps import Span
from .poses import PoseFormat, clip_shape
from .safe_load import reading


@dataclass(slots=True)
class Clip:
    where: str
    _load: Callable[[], Any]
    _shape: Callable[[], Shape | None] = lambda: None  # where the file tells it without being loaded
    offset: int | None = None  # of the raw values in an HDF5 file, if they lie there in one piece
    extractor: str = ""  # what made it, if the file says so
    pose: PoseFormat = PoseFormat()
    span: Span | None = None  # if it is a part of a recording
    step_rate: float = 0.0  # steps a second, if `extract` recorded them

    def load(self, stride: int | None = None) -> np.ndarray:
        """Given the stride that it will be used with, a clip that is too large is refused before it is loaded."""
        with reading(self.where, "feature array"):
            shape = self._shape() if stride and not self.span else None
            if stride and shape and (fault := size_fault(clip_shape(shape), stride)):
                raise ClipTooLarge(self.where, fault)
            return self.pose.clip(self.content(), self.where, self.span)

    def content(self) -> Any:
        """What the file holds, before any treatment."""
        with reading(self.where, "feature array"):
            return _latest_recording(self._load) if self.span else self._load()

    @property
    def is_bare_array(self) -> bool:
        """As far as the file tells without being loaded."""
        with reading(self.where, "feature array"):
            return bool(self._shape())


@lru_cache(maxsize=1)
def _latest_recording(load: Callable[[], Any]) -> Any:
    """The spans of a recording mostly follow one another."""
    return load()
