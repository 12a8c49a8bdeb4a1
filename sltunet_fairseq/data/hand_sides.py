"""Which hand is which. A tracker of hands alone lists them in any order, and its own labels flicker."""

import numpy as np

from ..skeleton import HAND_POINTS
from .pose_steps import Signer

WRIST, INDEX_BASE, LITTLE_BASE = 0, 5, 17
PALM_SIDE = (2, 3, 4, 8, 12, 16, 20)  # the thumb and the fingertips lie before the palm, and hardly ever behind it
SHAPE_WEIGHT, PLACE_WEIGHT, JUMP_WEIGHT = 4.0, 0.5, 1.5
FARTHEST = 2.0  # in hand sizes: a longer way tells no more


def with_hands_in_place(signer: Signer) -> Signer:
    """From [frames, 2 x 21 points, ...], with the left hand first in every frame.

    The evidence is each hand's shape in depth, which hand is on which side, and that hands do not jump.
    """
    points = signer.points.reshape(len(signer.points), 2, HAND_POINTS, -1)
    confidence = signer.confidence.reshape(points.shape[:3])
    seen = (confidence > 0).all(axis=2)
    if not seen.any():
        return signer
    hands = np.where(seen[..., None, None], points, 0)
    centres = hands[..., :2].mean(axis=2)
    size = max(float(np.linalg.norm(hands[seen][..., :2] - hands[seen][:, :1, :2], axis=2).mean()), 1e-6)

    # Above zero where the hands seem to be exchanged. The signer's left hand is on the image's right.
    evidence = (
        PLACE_WEIGHT * seen.all(axis=1) * ((centres[:, 1, 0] - centres[:, 0, 0]) / size).clip(-FARTHEST, FARTHEST)
    )
    if hands.shape[3] == 3:
        rightness = _rightness(hands)
        evidence += SHAPE_WEIGHT * (rightness[:, 0] - rightness[:, 1])
    shown = np.flatnonzero(seen.any(axis=1))
    exchanged = shown[_best_path(evidence[shown], _cost_of_change(centres[shown] / size, seen[shown]))]
    points, confidence = points.copy(), confidence.copy()
    points[exchanged], confidence[exchanged] = points[exchanged, ::-1], confidence[exchanged, ::-1]
    return Signer(points.reshape(signer.points.shape), confidence.reshape(signer.confidence.shape))


def _rightness(hands: np.ndarray) -> np.ndarray:
    """[frames, hands]: above zero for a right hand's shape, below for a left hand's, and zero for none."""
    from_wrist = hands - hands[:, :, WRIST, None]
    normal = np.cross(from_wrist[:, :, LITTLE_BASE], from_wrist[:, :, INDEX_BASE])
    fingers = from_wrist[:, :, PALM_SIDE].mean(axis=2)
    lengths = np.linalg.norm(normal, axis=2) * np.linalg.norm(fingers, axis=2)
    return -(normal * fingers).sum(axis=2) / lengths.clip(min=1e-20)


def _cost_of_change(centres: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """[frames - 1]: how much farther the hands go if one frame is exchanged and the next is not."""

    def way(order: slice) -> np.ndarray:
        moves = centres[1:, order] - centres[:-1]
        both_seen = seen[1:, order] & seen[:-1]
        distances = np.linalg.norm(moves, axis=2).clip(max=FARTHEST)
        return np.where(both_seen, distances, FARTHEST).sum(axis=1)

    return JUMP_WEIGHT * (way(slice(None, None, -1)) - way(slice(None)))


def _best_path(evidence: np.ndarray, change: np.ndarray) -> np.ndarray:
    """The frames to exchange, by Viterbi's search. With two states, one number for each frame is enough."""
    leads = [float(evidence[0])]  # of the best path that exchanges this frame over the best that does not
    for own, cost in zip(evidence[1:].tolist(), change.tolist(), strict=True):
        leads.append(own + max(leads[-1], -cost) - max(0, leads[-1] - cost))
    path = [leads[-1] > 0]
    for lead, cost in zip(leads[-2::-1], change[::-1].tolist(), strict=True):
        path.append(lead > (-cost if path[-1] else cost))
    return np.array(path[::-1])
