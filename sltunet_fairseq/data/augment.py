"""Random changes to a training clip."""

from dataclasses import dataclass

import numpy as np

from ..limits import MAX_STEPS
from ..options import option, require_at_least, require_rates


@dataclass
class AugmentConfig:
    tempo_change: float = option(0.0, "play each clip up to this share faster or slower")
    time_masking: float = option(0.0, "the share of a clip's steps replaced by the mean")
    feature_shift: float = option(
        0.0, "shift each dimension of a clip by this many deviations, as another signer would"
    )
    feature_scale: float = option(0.0, "stretch each dimension of a clip by about this share")
    pose_dims: int = option(0, "2 or 3 if the features are points' coordinates, which the next three options need")
    pose_rotation: float = option(0.0, "turn each clip by about this many degrees around each axis")
    pose_zoom: float = option(0.0, "stretch each clip along each axis by about this share")
    joint_dropout: float = option(0.0, "the share of a clip's points that are held still")


class Augmenter:
    def __init__(self, config: AugmentConfig, mean: np.ndarray, deviation: np.ndarray) -> None:
        require_rates(config, "tempo_change", "time_masking")
        require_at_least(0, config, "feature_shift", "feature_scale")
        self.config, self.mean, self.deviation = config, mean, deviation

    def __call__(self, clip: np.ndarray, stride: int, rng: np.random.Generator) -> np.ndarray:
        config, width = self.config, clip.shape[1]
        if config.tempo_change:
            pace = stride * rng.uniform(1 - config.tempo_change, 1 + config.tempo_change)
            start = rng.uniform(0, min(pace, len(clip)))
            clip = clip[np.arange(start, len(clip), pace).astype(int).clip(max=len(clip) - 1)[:MAX_STEPS]]
        else:
            clip = clip[::stride]
        if config.pose_dims:
            clip = self._move_points(clip.reshape(len(clip), -1, config.pose_dims), rng).reshape(clip.shape)
        if config.feature_scale:
            centre = clip.mean(axis=0)
            clip = centre + (clip - centre) * np.exp(config.feature_scale * rng.standard_normal(width, np.float32))
        if config.feature_shift:
            clip = clip + config.feature_shift * self.deviation * rng.standard_normal(width, np.float32)
        if config.time_masking:
            clip = np.where(rng.random((len(clip), 1)) < config.time_masking, self.mean, clip)
        return clip

    def _move_points(self, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """[steps, points, coordinates]"""
        config, identity = self.config, np.eye(points.shape[2])
        # Cayley's transform makes a rotation of any skew-symmetric matrix.
        angles = np.triu(rng.normal(0, np.radians(config.pose_rotation) / 2, identity.shape), 1)
        rotation = np.linalg.solve(identity - angles + angles.T, identity + angles - angles.T)
        transform = (rotation * np.exp(rng.normal(0, config.pose_zoom, len(identity)))).astype(np.float32)
        centre = points.mean(axis=(0, 1))
        points = (points - centre) @ transform + centre
        return np.where(rng.random((points.shape[1], 1)) < config.joint_dropout, points.mean(axis=0), points)
