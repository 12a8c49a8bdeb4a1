"""Random changes to a training clip."""

from dataclasses import dataclass

import numpy as np

from ..flags import option, require_at_least, require_rates
from ..limits import MAX_STEPS


@dataclass
class AugmentConfig:
    tempo_change: float = option(0.0, "play each clip up to this share faster or slower")
    feature_shift: float = option(
        0.0, "shift each dimension of a clip by this many deviations, as another signer would"
    )
    feature_scale: float = option(0.0, "stretch each dimension of a clip by about this share")


class Augmenter:
    def __init__(self, config: AugmentConfig, deviation: np.ndarray) -> None:
        require_rates(config, "tempo_change")
        require_at_least(0, config, "feature_shift", "feature_scale")
        self.config, self.deviation = config, deviation

    def __call__(self, clip: np.ndarray, stride: int, rng: np.random.Generator) -> np.ndarray:
        config, width = self.config, clip.shape[1]
        if config.tempo_change:
            pace = stride * rng.uniform(1 - config.tempo_change, 1 + config.tempo_change)
            start = rng.uniform(0, min(pace, len(clip)))
            clip = clip[np.arange(start, len(clip), pace).astype(int).clip(max=len(clip) - 1)[:MAX_STEPS]]
        else:
            clip = clip[::stride]
        if config.feature_scale:
            centre = clip.mean(axis=0)
            clip = centre + (clip - centre) * np.exp(config.feature_scale * rng.standard_normal(width, np.float32))
        if config.feature_shift:
            clip = clip + config.feature_shift * self.deviation * rng.standard_normal(width, np.float32)
        return clip
