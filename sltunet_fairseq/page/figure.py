"""A recording of poses as a stick figure that a browser can play."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ..api.recordings import StoredRecording
from ..nn.pose_features import FINGER_PARENTS
from ..skeleton import HANDS, Skeleton

FRAMES_A_SECOND = 15
MOST_POINTS = 2_000_000  # of all frames together; a longer recording is shown at a lower rate
SIZE = 1000  # of the square that the points are drawn in
BODY_LINES = (
    ("left_shoulder", "right_shoulder"),
    ("left_hip", "right_hip"),
    ("head", "neck", "spine", "mid_hip"),
    ("left_hip", "left_shoulder", "left_elbow", "left_wrist", "left_palm"),
    ("right_hip", "right_shoulder", "right_elbow", "right_wrist", "right_palm"),
)
LEGS = ("knee", "ankle", "heel", "foot", "toe")


@dataclass
class Figure:
    rate: float
    bones: list[list[int]]  # pairs of places in a frame's points
    frames: list[list[int]]  # x and y of each point in turn; -1 where it is unseen


def figure_of(recording: StoredRecording) -> Figure | None:
    """None for plain features."""
    if (skeleton := recording.signs.skeleton) is None:
        return None
    shown = [number for number, name in enumerate(skeleton.points) if not any(part in name for part in LEGS)]
    length, rate = recording.frames.length, recording.frames.rate
    gap = max(1, round(rate / FRAMES_A_SECOND), math.ceil(length * len(shown) / MOST_POINTS))
    stretches = [steps.reshape(-1, *skeleton.shape)[:, shown] for steps in recording.stretches(gap)]
    if not stretches:
        return None
    frames = np.concatenate([stretches[0], *(stretch[1:] for stretch in stretches[1:])])
    is_seen = frames[..., -1] > 0
    if not is_seen.any():
        return None
    points = frames[..., :2] * (1, -1 if skeleton.true_depth else 1)  # a depth camera's y points upwards
    drawn = np.where(is_seen[..., None], _fitted(points, is_seen), -1)
    bones = _bones(Skeleton(tuple(skeleton.points[number] for number in shown), skeleton.dimensions))
    return Figure(rate / gap, bones, drawn.reshape(len(frames), -1).tolist())


def _fitted(points: np.ndarray, is_seen: np.ndarray) -> np.ndarray:
    low, high = np.quantile(points[is_seen], [0.001, 0.999], axis=0)
    scale = 0.85 * SIZE / max(float((high - low).max()), 1e-6)
    return (SIZE / 2 + (points - (low + high) / 2) * scale).clip(0, SIZE).astype(int)


def _bones(skeleton: Skeleton) -> list[list[int]]:
    pairs = [(f"body/{one}", f"body/{other}") for line in BODY_LINES for one, other in pairwise(line)]
    for hand in HANDS:
        pairs += [(f"{hand}/{parent}", f"{hand}/{point}") for point, parent in enumerate(FINGER_PARENTS, 1)]
    return [ends for pair in pairs if len(ends := skeleton.find(pair)) == 2]
