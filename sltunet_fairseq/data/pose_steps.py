"""The steps between one signer's tracked points and a clip. Each takes and gives [frames, points, coordinates]."""

import math
from typing import NamedTuple

import numpy as np

from ..errors import UserError
from ..skeleton import Skeleton

Span = tuple[float | None, float | None]  # seconds
ON_TIME = 1e-3  # of a frame: times and rates are stored rounded
SLACK = 2  # frames by which a span may run past the end
OTHER_UNITS = 0.02  # a hand whose depth is a smaller share of its width has them in different units
USUAL_DEPTH = 0.45


class Signer(NamedTuple):
    points: np.ndarray
    confidence: np.ndarray  # [frames, points], zero where unseen


def frames_of(span: Span, length: int, rate: float, where: str) -> slice:
    """The frames that a player shows in a span."""
    start, end = span
    first = math.floor((start or 0) * rate + ON_TIME)
    stop = length if end is None else math.ceil(end * rate - ON_TIME)
    if first >= min(stop, length) or stop > length + SLACK:
        raise UserError(
            f"{where}: lasts {length / rate:g} s, so it has no span from {start or 0:g} to "
            f"{stop / rate if end is None else end:g} s; correct the row's start and end"
        )
    return slice(first, min(stop, length))


def resampled(signer: Signer, rate: float, wanted: float) -> Signer:
    """Between two frames, a point that both show is interpolated. Any other is as in the nearer frame."""
    length = len(signer.points)
    count = max(1, round(length * wanted / rate))
    if count == length:
        return signer
    times = np.minimum(np.arange(count) * rate / wanted, length - 1)
    before, nearer, after = (rounded(times).astype(int) for rounded in (np.floor, np.round, np.ceil))
    share = (times - before).astype(np.float32)[:, None, None]
    between = (1 - share) * signer.points[before] + share * signer.points[after]
    both = (signer.confidence[before] > 0) & (signer.confidence[after] > 0)
    return Signer(np.where(both[..., None], between, signer.points[nearer]), signer.confidence[nearer])


def in_shoulder_widths(signer: Signer, pair: list[int], where: str) -> Signer:
    """With the origin between the shoulders. Both are means over the clip."""
    shoulders = signer.points[:, pair][(signer.confidence[:, pair] > 0).all(axis=1)]
    # The distance is taken in the image plane, because estimated depth is noisy.
    widths = np.linalg.norm(np.diff(shoulders[..., :2], axis=1), axis=2)
    if not widths.any():
        raise UserError(f"{where}: no frame shows both shoulders; remove the clip, or use --pose-scale none")
    return Signer((signer.points - shoulders.mean(axis=(0, 1))) / widths.mean(), signer.confidence)


def filled(points: np.ndarray, seen: np.ndarray, interpolate: bool) -> np.ndarray:
    """Unseen points are interpolated over time, or zero. A point that is never seen is zero."""
    points = np.where(seen[..., None], points, np.float32(0))
    frames = np.arange(len(points))
    for point in np.flatnonzero(seen.any(axis=0) & ~seen.all(axis=0)) if interpolate else ():
        known = frames[seen[:, point]]
        for axis in range(points.shape[2]):
            values = points[known, point, axis]
            points[:, point, axis] = np.interp(frames, known, values)
    return points


def with_hand_depth(signer: Signer, skeleton: Skeleton) -> Signer:
    """Estimated depth is kept within the hands alone: from the wrist, and in the units of x and y.

    pose-format turns MediaPipe's x and y into pixels, but not its z. Arrays do not say how wide the image was.
    """
    points = signer.points.copy()
    points[..., 2] = 0
    if not skeleton.hands:
        return Signer(points, signer.confidence)
    numbers = np.array(list(skeleton.hands.values()))
    hands, seen = signer.points[:, numbers], signer.confidence[:, numbers] > 0
    seen_with_wrist = seen & seen[:, :, :1]
    offsets = hands - hands[:, :, :1]
    from_wrist = np.where(seen_with_wrist[..., None], offsets, 0)
    width, depth = np.linalg.norm(from_wrist[..., :2]), np.linalg.norm(from_wrist[..., 2])
    scale = USUAL_DEPTH * width / depth if 0 < depth < OTHER_UNITS * width else 1
    points[:, numbers, 2] = scale * from_wrist[..., 2]
    return Signer(points, signer.confidence)
