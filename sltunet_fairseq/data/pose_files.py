"""The files that name their own points: .pose files, and OpenPose's JSON."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import UserError, import_extra
from ..files import read_json
from .keypoints import Keypoints, Recording
from .pose_layouts import (
    COCO_WHOLEBODY,
    LEFT_HAND,
    MEDIAPIPE_HOLISTIC,
    OPENPOSE,
    OPENPOSE_BODIES,
    OPENPOSE_FACE,
    RIGHT_HAND,
    component_names,
)
from .safe_load import reading

# A component's name tells the tracker. Points of any other tracker are known by their names alone.
TRACKERS = {"_landmarks": MEDIAPIPE_HOLISTIC, "_keypoints_2d": OPENPOSE, "_133": COCO_WHOLEBODY, "face": COCO_WHOLEBODY}
OTHER_TRACKER = "named-points"
OPENPOSE_FRAME = re.compile(r"(?P<prefix>.*?)(?P<number>\d+)_keypoints\.json")
OPENPOSE_BODY = "pose_keypoints_2d"
OPENPOSE_PARTS = {
    "face_keypoints_2d": OPENPOSE_FACE,
    "hand_left_keypoints_2d": LEFT_HAND,
    "hand_right_keypoints_2d": RIGHT_HAND,
}


def is_pose_object(value: Any) -> bool:
    return hasattr(value, "header") and hasattr(value, "body")


def from_pose_object(pose: Any) -> Keypoints:
    components = pose.header.components
    names = tuple(name for part in components for name in component_names(part.name, part.points))
    labels = [part.name.lower() for part in components]
    trackers = (tracker for ending, tracker in TRACKERS.items() if any(label.endswith(ending) for label in labels))
    points = np.asarray(np.ma.getdata(pose.body.data), dtype=np.float32)
    confidence = np.asarray(pose.body.confidence, dtype=np.float32)
    seen = (confidence > 0) & np.isfinite(points.sum(axis=3))
    parts = tuple(part.name for part in components for _ in part.points)
    return Keypoints(points, np.where(seen, confidence, 0), names, next(trackers, OTHER_TRACKER), parts)


def open_pose_file(path: Path) -> Recording:
    without_frames = import_extra("pose_format.pose_body", "pose").EmptyPoseBody
    with reading(path, ".pose file"):
        try:
            body = _read_pose(path, pose_body=without_frames).body
        except NotImplementedError:  # the format's first version can only be read whole
            pose = _read_pose(path)
            return Recording.of(from_pose_object(pose), float(pose.body.fps))

    def read(frames: slice) -> Keypoints:
        part = {} if frames == slice(0, len(body.data)) else {"start_frame": frames.start, "end_frame": frames.stop}
        return from_pose_object(_read_pose(path, **part))

    return Recording(len(body.data), read, float(body.fps))


def _read_pose(path: Path, **options: Any) -> Any:
    with path.open("rb") as file:
        return import_extra("pose_format", "pose").Pose.read(file, **options)


@dataclass
class OpenPoseFrames:
    """One video's files, PREFIX000000000000_keypoints.json and onwards. A frame without a file shows nobody."""

    folder: Path
    prefix: str
    digits: int
    first: int
    last: int

    def open(self) -> Recording:
        return Recording(self.last + 1 - self.first, self._read)

    def _read(self, frames: slice) -> Keypoints:
        numbers = range(self.first, self.last + 1)[frames]
        paths = [self.folder / f"{self.prefix}{number:0{self.digits}}_keypoints.json" for number in numbers]
        shown = [_people_in(path) if path.exists() else [] for path in paths]
        body_size = next((len(person[OPENPOSE_BODY]) for people in shown for person in people), 0)
        body = next((body for body in OPENPOSE_BODIES if 3 * len(body) == body_size), OPENPOSE_BODIES[0])
        parts = {OPENPOSE_BODY: body, **OPENPOSE_PARTS}
        names = sum(parts.values(), ())
        values = np.zeros((len(paths), max(1, *map(len, shown)), len(names), 3), np.float32)
        for path, people, frame in zip(paths, shown, values, strict=True):
            with reading(path, "OpenPose file"):
                for person, place in zip(people, frame, strict=False):
                    place[:] = np.concatenate([_part(person.get(key), len(part)) for key, part in parts.items()])
        components = tuple(key for key, part in parts.items() for _ in part)
        return Keypoints(values[..., :2], values[..., 2].clip(min=0), names, OPENPOSE, components)


def _people_in(path: Path) -> list[dict[str, Any]]:
    with reading(path, "OpenPose file"):
        people = read_json(path)["people"]
        # Before version 1.3 of OpenPose, the keys had no _2d.
        people = [{key + "_2d" * key.endswith("keypoints"): each for key, each in person.items()} for person in people]
    if not all(OPENPOSE_BODY in person for person in people):
        raise UserError(f"{path}: a person has no {OPENPOSE_BODY}; give the files that OpenPose's --write_json wrote")
    return people


def _part(numbers: list[float] | None, points: int) -> np.ndarray:
    """A part that OpenPose was not asked for is empty."""
    return np.array(numbers, np.float32).reshape(points, 3) if numbers else np.zeros((points, 3), np.float32)


def find_openpose_clips(root: Path) -> Iterator[tuple[str, partial[Recording]]]:
    """Each clip's name and opener. A clip has a folder of its own, or shares one and is named by its files' prefix."""
    for place, _, files in os.walk(root, followlinks=True):
        folder, clips = Path(place), dict[str, OpenPoseFrames]()
        for file in files:
            if (match := OPENPOSE_FRAME.fullmatch(file)) and not file.startswith("."):
                prefix, number = match["prefix"], int(match["number"])
                clip = clips.setdefault(prefix, OpenPoseFrames(folder, prefix, len(match["number"]), number, number))
                clip.first, clip.last = min(clip.first, number), max(clip.last, number)
                clip.digits = min(clip.digits, len(match["number"]))
        for prefix, clip in clips.items():
            own_folder = len(clips) == 1 and folder != root
            name = folder if own_folder else folder / (prefix.rstrip("_") or root.resolve().name)
            yield name.relative_to(root).as_posix(), partial(OpenPoseFrames.open, clip)
