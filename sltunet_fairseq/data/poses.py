"""How poses become clips. `prepare` settles it, the model stores it, and every later input goes the same way."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from ..errors import UserError
from ..flags import option, require_choice
from ..limits import MAX_POSE_FRAMES
from ..skeleton import SHOULDERS, Skeleton
from .clip_checks import Shape
from .hand_sides import with_hands_in_place
from .keypoints import Keypoints, Recording, as_numbers, from_record, is_record, with_names
from .pose_files import from_pose_object, is_pose_object
from .pose_layouts import BOTH_HANDS, LAYOUTS, MEDIAPIPE_HANDS
from .pose_steps import Signer, Span, filled, frames_of, in_shoulder_widths, resampled, with_hand_depth
from .signer import follow_signer

KEEP, INTERPOLATE = "keep", "interpolate"


@dataclass
class PoseOptions:
    pose_layout: str = option("", f"what the points of the feature arrays are: {', '.join(LAYOUTS)}")
    pose_components: str = option("", "the parts of poses to keep, separated by commas (default: all)")
    pose_scale: str = option(
        "shoulders", "shoulders: centre between the shoulders, in units of their distance; or none"
    )
    pose_missing: str = option(
        KEEP,
        "keep: mark undetected points for the pose front end; interpolate or zero: fill them in, as plain features",
    )

    def __post_init__(self) -> None:
        if self.pose_layout:
            require_choice("pose_layout", self.pose_layout, LAYOUTS)
        require_choice("pose_scale", self.pose_scale, ("shoulders", "none"))
        require_choice("pose_missing", self.pose_missing, (KEEP, INTERPOLATE, "zero"))


@dataclass(frozen=True)
class PoseFormat:
    """The pose settings of a corpus or a model. Format version 1 has the first three alone."""

    pose_components: str = ""
    pose_scale: str = "shoulders"
    pose_missing: str = INTERPOLATE
    rate: float = 0.0  # frames a second, or 0 if unknown
    fills_arrays: bool = False  # NaN in an array without a layout is an unseen point
    layout: str = ""
    source: Sequence[str] = ()  # the names of an input array's points
    points: Sequence[str] = ()  # of a clip; none if clips are plain features
    dimensions: int = 0

    @property
    def changes_arrays(self) -> bool:
        return bool(self.layout or self.fills_arrays)

    @property
    def skeleton(self) -> Skeleton | None:
        return Skeleton(tuple(self.points), self.dimensions, self.layout) if self.points else None

    def to_json(self) -> dict[str, Any]:
        settings = asdict(self) | {"source": list(self.source), "points": list(self.points)}
        return {name: value for name, value in settings.items() if value or name.startswith("pose_")}

    def clip(self, content: Any, where: str, span: Span | None = None) -> np.ndarray:
        """[steps, width], from an array, a tensor, a record of keypoints, a Pose object or an opened pose file."""
        recording = recording_of(content)
        if recording is None and not (self.changes_arrays or span):
            return flattened(as_numbers(content))
        recording = recording or Recording.of(Keypoints(as_numbers(content)))
        keypoints = recording.read(self._frames(recording, span, where))
        if keypoints.values.size == 0:
            return np.zeros((0, 0), np.float32)
        if not (keypoints.names or self.layout):
            return self._unnamed(keypoints.values)
        if not keypoints.names:
            keypoints = with_names(keypoints, self.layout, tuple(self.source), where)
        if skeleton := self.skeleton:
            return self._marked(keypoints, skeleton, recording.rate, where)
        return self._plain(keypoints, recording.rate, where)

    def _frames(self, recording: Recording, span: Span | None, where: str) -> slice:
        rate = recording.rate or self.rate
        if span and not rate:
            raise UserError(
                f"{where}: has no frame rate, which cutting a span needs; prepare with --frame-rate, "
                "or with `--column start= --column end=` if the clips are cut already"
            )
        frames = frames_of(span, recording.length, rate, where) if span else slice(0, recording.length)
        if frames.stop - frames.start > MAX_POSE_FRAMES:
            raise UserError(
                f"{where}: has over {MAX_POSE_FRAMES:,} frames; give the start and end of each sentence, "
                "or translate it with --segment"
            )
        return frames

    def _unnamed(self, values: np.ndarray) -> np.ndarray:
        clip = flattened(values)
        if not (self.fills_arrays and clip.ndim == 2 and clip.dtype.kind == "f"):
            return clip
        return filled(clip[..., None], ~np.isnan(clip), self.pose_missing == INTERPOLATE)[..., 0]

    def _signer(self, keypoints: Keypoints, rate: float, numbers: list[int], where: str) -> Signer:
        """The points of these `numbers`, at our rate and scale."""
        assert keypoints.confidence is not None
        is_version_1 = rate and not (self.layout or self.rate)  # it read .pose files, and noted no rate
        first_person = keypoints.values[:, 0], keypoints.confidence[:, 0]
        points, confidence = first_person if is_version_1 else follow_signer(keypoints)
        shoulders = [keypoints.names.index(name) for name in SHOULDERS if name in keypoints.names]
        signer = Signer(points[:, numbers + shoulders], confidence[:, numbers + shoulders])
        if rate and self.rate:
            signer = resampled(signer, rate, self.rate)
        if self.pose_scale == "shoulders" and (len(shoulders) == 2 or not self.layout):
            signer = in_shoulder_widths(signer, list(range(len(numbers), signer.points.shape[1])), where)
        return Signer(signer.points[:, : len(numbers)], signer.confidence[:, : len(numbers)])

    def _plain(self, keypoints: Keypoints, rate: float, where: str) -> np.ndarray:
        signer = self._signer(keypoints, rate, chosen_points(keypoints, self.pose_components, where), where)
        return flattened(filled(signer.points, signer.confidence > 0, self.pose_missing == INTERPOLATE))

    def _marked(self, keypoints: Keypoints, skeleton: Skeleton, rate: float, where: str) -> np.ndarray:
        signer = self._signer(keypoints, rate, self._numbers_in(keypoints, where), where)
        signer = Signer(signer.points[..., : self.dimensions], signer.confidence)
        if self.dimensions == 3 and not skeleton.true_depth:
            signer = with_hand_depth(signer, skeleton)
        if self.layout == MEDIAPIPE_HANDS and skeleton.points == BOTH_HANDS:
            signer = with_hands_in_place(signer)
        points = filled(signer.points, signer.confidence > 0, interpolate=False)
        return flattened(np.concatenate([points, signer.confidence[..., None]], axis=2))

    def _numbers_in(self, keypoints: Keypoints, where: str) -> list[int]:
        numbers = {name: number for number, name in enumerate(keypoints.names)}
        if keypoints.layout != self.layout:
            problem = f"holds {keypoints.layout} poses, not {self.layout}"
        elif missing := [name for name in self.points if name not in numbers]:
            problem = f"has no point {missing[0]}"
        elif keypoints.values.shape[3] < self.dimensions:
            problem = "has no depth"
        else:
            return [numbers[name] for name in self.points]
        raise UserError(f"{where}: {problem}, unlike the training data; use the same pose tracker throughout")


def recording_of(content: Any) -> Recording | None:
    """None for a bare array, which does not say that it holds poses."""
    if is_pose_object(content):
        return Recording.of(from_pose_object(content), float(content.body.fps))
    if is_record(content):
        return Recording.of(from_record(content))
    return content if isinstance(content, Recording) else None


def clip_shape(stored: Shape) -> Shape:
    """Axes after the first are flattened, so [frames, points, coordinates] becomes [frames, width]."""
    if len(stored) == 3 and stored[0] == 1 and stored[2] > 4:  # a batch of one, not one frame of points
        return stored[1:]
    return (stored[0], math.prod(stored[1:])) if len(stored) > 2 else stored


def flattened(array: np.ndarray) -> np.ndarray:
    return array.reshape(clip_shape(array.shape))


def chosen_points(keypoints: Keypoints, components: str, where: str) -> list[int]:
    """A part goes by our name for it, or by the file's."""
    parts = [name.partition("/")[0] for name in keypoints.names]
    labels = keypoints.components or parts
    wanted = {name.strip() for name in components.split(",") if name.strip()}
    if unknown := wanted - {*labels, *parts}:
        choices = ", ".join(filter(None, dict.fromkeys(labels)))
        raise UserError(f"{where}: has no component {min(unknown)}; choose from {choices}")
    return [number for number, both in enumerate(zip(parts, labels, strict=True)) if not wanted or wanted & set(both)]
