"""Tracked points as a tracker gave them, from an array or a record, before any treatment."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..errors import UserError
from .pose_layouts import LAYOUTS, MEDIAPIPE_BODY, MEDIAPIPE_HOLISTIC, Names

POINT_KEYS, CONFIDENCE_KEYS = ("keypoints", "keypoint"), ("scores", "keypoint_scores", "confidence")
# MediaPipe's own results, flattened: only the body's points have a fourth number. With the face, and without.
UNEVEN_HOLISTIC_WIDTHS = (1662, 258)
CLEARLY_BETTER = 0.8  # another order is taken only if its misfit is below this share of the usual order's


@dataclass(frozen=True)
class Keypoints:
    """With names, `values` is [frames, people, points, coordinates]. Without, it has the shape that it came in."""

    values: np.ndarray
    confidence: np.ndarray | None = None  # [frames, people, points]; zero where a point is unseen
    names: Names = ()
    layout: str = ""
    components: Names = ()  # for each point, what the file calls its part

    def __getitem__(self, frames: slice) -> "Keypoints":
        confidence = None if self.confidence is None else self.confidence[frames]
        return replace(self, values=self.values[frames], confidence=confidence)


@dataclass(frozen=True)
class Recording:
    """Keypoints that are read on demand, so that a span does not cost the memory of the whole."""

    length: int
    read: Callable[[slice], Keypoints]
    rate: float = 0.0  # frames a second, or 0 if the file does not say

    @classmethod
    def of(cls, keypoints: Keypoints, rate: float = 0.0) -> "Recording":
        return cls(len(keypoints.values), keypoints.__getitem__, rate)


def as_numbers(values: Any) -> np.ndarray:
    """An array, from a tensor or a list as well. Masked values become NaN."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = values.float() if values.is_floating_point() else values  # NumPy has no bf16
    return values.astype(np.float32).filled(np.nan) if np.ma.isMaskedArray(values) else np.asarray(values)


def is_record(content: Any) -> bool:
    """One clip's keypoints, as Uni-Sign, MSKA and Isharah store them."""
    return isinstance(content, Mapping) and any(key in content for key in POINT_KEYS)


def from_record(record: Mapping[str, Any]) -> Keypoints:
    points = next(record[key] for key in POINT_KEYS if key in record)
    scores = next((record[key] for key in CONFIDENCE_KEYS if key in record), None)
    keypoints = Keypoints(_stacked(points), None if scores is None else _stacked(scores))
    # Uni-Sign marks the frames that hold the sign.
    return keypoints[int(record["start"]) : int(record["end"])] if {"start", "end"} <= set(record) else keypoints


def _stacked(frames: Any) -> np.ndarray:
    """In a list of frames, each may show another number of people."""
    if not isinstance(frames, list | tuple):
        return as_numbers(frames)
    frames = [as_numbers(frame) for frame in frames]
    fullest = max((frame.shape for frame in frames), key=np.prod, default=(0,))
    stacked = np.full((len(frames), *fullest), np.nan, np.float32)
    for place, frame in zip(stacked, frames, strict=True):
        if frame.size:
            place[: len(frame)] = frame
    return stacked


def with_names(keypoints: Keypoints, layout: str, known: Names, where: str) -> Keypoints:
    """Say what the points of an array are. If it has as many as `known`, they are those; else `layout` decides."""
    values = keypoints.values.astype(np.float32)
    if layout == MEDIAPIPE_HOLISTIC and values.ndim == 2 and values.shape[1] in UNEVEN_HOLISTIC_WIDTHS:
        values = np.delete(values, np.arange(3, 4 * len(MEDIAPIPE_BODY), 4), axis=1)
    orders = list(LAYOUTS[layout].orders) if layout in LAYOUTS else []
    if known:
        orders = [known, *(order for order in orders if len(order) != len(known))]
    channels = LAYOUTS[layout].channels if layout in LAYOUTS else ("xy", "xyz")
    readings = [(order, kind) for order in orders for kind in channels if _fits(values.shape, len(order), len(kind))]
    if not readings:
        counts = " or ".join(map(str, sorted({len(order) for order in orders})))
        raise UserError(
            f"{where}: has the shape {values.shape}, but {layout} poses are [frames, {counts} points, "
            f"{' or '.join(channels)}]; give such arrays, or prepare the data with another --pose-layout"
        )
    names, kind = readings[0]
    values = values.reshape(len(values), -1, len(names), len(kind))
    points = values[..., : len(kind.rstrip("c"))]
    confidence = values[..., -1] if kind.endswith("c") else np.ones(points.shape[:3], np.float32)
    if keypoints.confidence is not None:
        confidence = keypoints.confidence.astype(np.float32).reshape(points.shape[:3])
    seen = np.isfinite(points).all(axis=3) & points.any(axis=3) & (confidence > 0)
    points = np.where(seen[..., None], points, np.nan)
    if rivals := [order for order, other in readings[1:] if other == kind and len(order) == len(names)]:
        names = _best_order([names, *rivals], points[:, 0], layout)
    return Keypoints(points, np.where(seen, confidence, 0), names, layout)


def _fits(shape: tuple[int, ...], points: int, channels: int) -> bool:
    """Flat, or with an axis for the coordinates. The points' axis may be split, or follow one for the people."""
    if len(shape) <= 2:
        return shape[1:] == (points * channels,)
    return shape[-1] == channels and (np.prod(shape[1:-1]) == points or (len(shape) == 4 and shape[2] == points))


def _best_order(orders: list[Names], points: np.ndarray, layout: str) -> Names:
    misfit = LAYOUTS[layout].misfit
    assert misfit is not None
    usual, *others = (misfit(order, points) for order in orders)
    return orders[1 + int(np.argmin(others))] if min(others) < CLEARLY_BETTER * usual else orders[0]
