"""How much moves at each moment of a recording. It is measured a stretch at a time, so any length fits in memory."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ..data.video import Video
from ..skeleton import Skeleton

TICKS_A_SECOND = 7.5  # frames that lie closer together differ mostly by noise
LIMBS = ("wrist", "palm", "elbow")
LEAST_SPEED = 0.35  # shoulder widths a second; a tracker's jitter is slower
NOISE_RATIO = 0.9
PICTURE_SIZE = 96
CHANGED_LEVELS = 12  # of 255; compression and a sensor's noise change a pixel by less
LEAST_CHANGED = 0.002  # of the picture: about a quarter of a hand


@dataclass(frozen=True)
class Motion:
    amounts: np.ndarray  # from each tick to the next
    tick: float  # seconds
    start: float = 0.0  # of the first tick, in the recording
    least: float = 0.0  # less than this is never signing; 0 where the amounts have no known unit


def steps_in_a_tick(rate: float) -> int:
    return max(1, round(rate / TICKS_A_SECOND))


def of_features(stretches: Iterable[np.ndarray], tick: float) -> Motion:
    """Each stretch begins with the last one's last tick.

    Features have no unit. Mere noise is told by its neighbouring steps, which differ as much as any two.
    """
    amounts, between_any = [np.zeros(0)], 0.0
    for steps in stretches:
        amounts.append(np.linalg.norm(np.diff(steps.astype(np.float64), axis=0), axis=1))
        between_any += 2 * (len(steps) - 1) * steps.var(axis=0, ddof=1, dtype=np.float64).sum()
    changes = np.concatenate(amounts)
    is_noise = np.square(changes).sum() >= NOISE_RATIO * between_any
    return Motion(changes, tick, least=math.inf if is_noise else 0)


def of_poses(stretches: Iterable[np.ndarray], tick: float, skeleton: Skeleton, is_scaled: bool) -> Motion:
    amounts = np.concatenate([np.zeros(0), *(_arm_moves(steps, skeleton) for steps in stretches)])
    return Motion(amounts, tick, least=LEAST_SPEED * tick if is_scaled and skeleton.shoulders else 0)


def _arm_moves(steps: np.ndarray, skeleton: Skeleton) -> np.ndarray:
    """How far the busier arm and hand go in the image plane. What is unseen does not move."""
    frames = steps.reshape(len(steps), *skeleton.shape)
    is_seen = frames[..., -1] > 0
    seen_twice = is_seen[1:] & is_seen[:-1]
    moves = np.linalg.norm(np.diff(frames[..., :2], axis=0), axis=2) * seen_twice
    parts = [*skeleton.hands.values()]
    parts += [skeleton.find(f"body/{side}_{limb}" for limb in LIMBS) for side in ("left", "right")]
    parts = [part for part in parts if part] or [list(range(len(skeleton.points)))]
    by_part = [moves[:, part].sum(axis=1) / seen_twice[:, part].sum(axis=1).clip(min=1) for part in parts]
    return np.max(by_part, axis=0)


def picture_changes(video: Video, numbers: np.ndarray) -> np.ndarray:
    """The share of the picture that changes from each of these frames to the next."""
    distinct, places = np.unique(numbers, return_inverse=True)
    pictures: Iterator[np.ndarray] = (frame.astype(np.int16) for frame in video.frames(distinct, PICTURE_SIZE))
    shares = [(np.abs(after - before).max(axis=2) > CHANGED_LEVELS).mean() for before, after in pairwise(pictures)]
    amounts = np.zeros(len(numbers) - 1)
    amounts[np.diff(places) > 0] = shares  # a frame that is still shown at the next tick has not changed
    return amounts
