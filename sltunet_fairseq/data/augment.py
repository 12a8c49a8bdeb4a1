"""Random changes to a training clip."""

from dataclasses import dataclass, fields

import numpy as np

from ..errors import UserError
from ..flags import flag, option, require_at_least, require_rates
from ..limits import MAX_STEPS
from ..skeleton import Skeleton
from .pose_augment import PoseAugmentConfig, PoseAugmenter


@dataclass
class AugmentConfig(PoseAugmentConfig):
    tempo_change: float = option(0.0, "play each clip up to this share faster or slower")
    feature_shift: float = option(
        0.0, "shift each dimension of a clip by this many deviations, as another signer would"
    )
    feature_scale: float = option(0.0, "stretch each dimension of a clip by about this share")


class Augmenter:
    def __init__(
        self, config: AugmentConfig, mean: np.ndarray, deviation: np.ndarray, skeleton: Skeleton | None = None
    ) -> None:
        require_rates(config, "tempo_change")
        require_at_least(0, config, "feature_shift", "feature_scale")
        _refuse_unfitting(config, skeleton)
        self.config, self.deviation = config, deviation
        self.poses = PoseAugmenter(config, skeleton, mean, deviation) if skeleton else None

    def __call__(self, clip: np.ndarray, stride: int, rng: np.random.Generator) -> np.ndarray:
        if self.poses:
            return self.poses(self._paced(self.poses.trimmed(clip, stride, rng), stride, rng), rng)
        config, clip, width = self.config, self._paced(clip, stride, rng), clip.shape[1]
        if config.feature_scale:
            centre = clip.mean(axis=0)
            clip = centre + (clip - centre) * np.exp(config.feature_scale * rng.standard_normal(width, np.float32))
        if config.feature_shift:
            clip = clip + config.feature_shift * self.deviation * rng.standard_normal(width, np.float32)
        return clip

    def _paced(self, clip: np.ndarray, stride: int, rng: np.random.Generator) -> np.ndarray:
        change = self.config.tempo_change
        if not change:
            return clip[::stride]
        pace = stride * rng.uniform(1 - change, 1 + change)
        start = rng.uniform(0, min(pace, len(clip)))
        return clip[np.arange(start, len(clip), pace).astype(int).clip(max=len(clip) - 1)[:MAX_STEPS]]


def _refuse_unfitting(config: AugmentConfig, skeleton: Skeleton | None) -> None:
    if skeleton:
        names, reason = ["feature_shift", "feature_scale"], "would break up a pose's points; use --pose-distortion"
    else:
        names, reason = [each.name for each in fields(PoseAugmentConfig)], "needs poses; prepare with --pose-layout"
    for name in names:
        if getattr(config, name):
            raise UserError(f"{flag(name)} {reason}, or leave it out")
