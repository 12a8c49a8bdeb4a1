"""Random changes to whole points of a training clip: another signer, seen from another place, tracked less well."""

from dataclasses import dataclass

import numpy as np

from ..flags import option, require_at_least, require_rates
from ..skeleton import Skeleton

SHIFT = 2.0  # in deviations of the points' places, for each unit of --pose-distortion
IDLE_ENDS = 0.2  # the chance that an end is not cut


@dataclass
class PoseAugmentConfig:
    pose_mirror: float = option(0.0, "chance of mirroring a pose clip, with left and right exchanged")
    pose_distortion: float = option(0.0, "rotate, stretch, shear and move a pose clip by about this share")
    edge_cut: int = option(0, "cut up to this many frames, and at most a quarter, from each end of a pose clip")
    part_dropout: float = option(0.0, "chance of hiding a hand in one frame, and the face in a whole clip")


class PoseAugmenter:
    def __init__(self, config: PoseAugmentConfig, skeleton: Skeleton, mean: np.ndarray, deviation: np.ndarray) -> None:
        require_rates(config, "pose_mirror", "part_dropout")
        require_at_least(0, config, "pose_distortion", "edge_cut")
        self.config, self.skeleton = config, skeleton
        self.centre, self.unit = mean[: skeleton.dimensions], deviation[0]
        self.face = skeleton.part("face")

    def trimmed(self, clip: np.ndarray, stride: int, rng: np.random.Generator) -> np.ndarray:
        """Cuts count from the first and last frames that show anything. Now and then some empty frames stay."""
        most = self.config.edge_cut * stride
        shown = np.flatnonzero(clip.any(axis=1))
        if not (most and len(shown)):
            return clip
        first, stop = shown[0], shown[-1] + 1
        cuts = rng.uniform(0, min(most, (stop - first) / 4), 2)
        head, tail = np.where(rng.random(2) < IDLE_ENDS, -2 * most * rng.random(2), cuts).astype(int)
        return clip[max(0, first + head) : stop - tail]

    def __call__(self, clip: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        config, skeleton = self.config, self.skeleton
        pose = clip.reshape(len(clip), *skeleton.shape)
        mirror = rng.random() < config.pose_mirror
        pose = self._moved(pose.take(skeleton.mirrored, axis=1) if mirror else pose, mirror, rng)
        for hand in skeleton.hands.values() if config.part_dropout else ():
            pose[rng.random(len(pose)) < config.part_dropout, hand[0] : hand[-1] + 1] = 0
        if self.face and rng.random() < config.part_dropout:
            pose[:, self.face] = 0
        return pose.reshape(clip.shape)

    def _moved(self, pose: np.ndarray, mirror: bool, rng: np.random.Generator) -> np.ndarray:
        """One affine map for the whole clip. Unseen points move too, but their confidence stays zero."""
        share = self.config.pose_distortion
        size = self.skeleton.dimensions
        matrix = np.eye(size + 1, dtype=np.float32)  # its last row and column leave the confidence alone
        matrix[:size, :size] += share * rng.standard_normal((size, size), np.float32)
        if mirror:
            matrix[0] *= -1
        shift = np.zeros(len(matrix), np.float32)
        shift[:-1] = self.centre - self.centre @ matrix[:-1, :-1]
        shift[:2] += SHIFT * share * self.unit * rng.standard_normal(2)
        moved = (pose.reshape(-1, len(matrix)) @ matrix).reshape(len(pose), -1) + np.tile(shift, pose.shape[1])
        return moved.reshape(pose.shape)
