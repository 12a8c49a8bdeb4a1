"""What the points of each tracker's arrays are. A point that is not kept has the name ''."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ..skeleton import HAND_POINTS, hand_names

Names = tuple[str, ...]
MEDIAPIPE_HOLISTIC, MEDIAPIPE_HANDS = "mediapipe-holistic", "mediapipe-hands"
OPENPOSE, COCO_WHOLEBODY = "openpose", "coco-wholebody"
# Of the 468 points of MediaPipe's face mesh, those that are kept, each with its number in the 68-point scheme.
MESH_POINTS = {
    **{70: 17, 105: 19, 107: 21, 336: 22, 334: 24, 300: 26},
    **{33: 36, 160: 37, 133: 39, 144: 41, 362: 42, 387: 44, 263: 45, 373: 46},
    **{61: 48, 37: 50, 0: 51, 267: 52, 291: 54, 314: 56, 17: 57, 84: 58, 78: 60, 13: 62, 308: 64, 14: 66},
}


def _body(text: str) -> Names:
    """`*ear` stands for left_ear and right_ear."""
    names = re.sub(r"\*(\w+)", r"left_\1 right_\1", text).split()
    return tuple(f"body/{name}" for name in names)


def _face(count: int) -> Names:
    return tuple(f"face/{point}" for point in range(count))


def _mesh(points: Sequence[int]) -> Names:
    return tuple(f"face/{MESH_POINTS[point]}" if point in MESH_POINTS else "" for point in points)


LEFT_HAND, RIGHT_HAND = tuple(hand_names("left_hand")), tuple(hand_names("right_hand"))
BOTH_HANDS = LEFT_HAND + RIGHT_HAND
MEDIAPIPE_BODY = _body("""
    nose left_eye_inner left_eye left_eye_outer right_eye_inner right_eye right_eye_outer *ear *mouth
    *shoulder *elbow *wrist *pinky *index *thumb *hip *knee *ankle *heel *foot_index
""")
WORLD_POINTS = ("",) * len(MEDIAPIPE_BODY)
MESHES = _mesh(range(468)), _mesh(range(478))  # without and with the irises
OPENPOSE_ARMS = "nose neck right_shoulder right_elbow right_wrist left_shoulder left_elbow left_wrist"
OPENPOSE_REST = "right_hip right_knee right_ankle left_hip left_knee left_ankle right_eye left_eye right_ear left_ear"
OPENPOSE_FEET = "left_big_toe left_small_toe left_heel right_big_toe right_small_toe right_heel"
OPENPOSE_BODIES = (
    _body(f"{OPENPOSE_ARMS} mid_hip {OPENPOSE_REST} {OPENPOSE_FEET}"),
    _body(f"{OPENPOSE_ARMS} {OPENPOSE_REST}"),
)
OPENPOSE_FACE = _face(70)
COCO_BODY = _body(f"nose *eye *ear *shoulder *elbow *wrist *hip *knee *ankle {OPENPOSE_FEET}")
KINECT = _body("""
    mid_hip spine neck head left_shoulder left_elbow left_wrist left_palm right_shoulder right_elbow right_wrist
    right_palm left_hip left_knee left_ankle left_foot right_hip right_knee right_ankle right_foot
""")
KINECT_2 = KINECT + _body("spine_shoulder left_fingertip left_thumb right_fingertip right_thumb")
KINECT_HEAD_FIRST = _body("head neck *shoulder *elbow *wrist *palm spine mid_hip *hip *knee *ankle *foot")
ISHARAH_LIPS = _mesh((0, 17, 37, 39, 40, 61, 84, 91, 146, 181, 185, 267, 269, 270, 291, 314, 321, 375, 405))


def _face_size(names: Names, points: np.ndarray) -> float:
    """Read in a wrong order, the face takes in points of the body or of a hand."""
    first = names.index(MESHES[0][0])
    face = points[:, first : first + len(MESHES[0]), :2]
    sizes = np.ptp(face, axis=1).sum(axis=1)
    return float(np.median(sizes[np.isfinite(sizes)])) if np.isfinite(sizes).any() else np.inf


def _limb_length(names: Names, points: np.ndarray) -> float:
    """Read in a wrong order, neighbours on a limb lie far apart."""
    limbs = ("head neck spine mid_hip", "{0}_shoulder {0}_elbow {0}_wrist {0}_palm", "{0}_hip {0}_knee {0}_ankle")
    total = 0.0
    for limb in {limb.format(side) for limb in limbs for side in ("left", "right")}:
        joints = points[:, [names.index(name) for name in _body(limb)]]
        total += float(np.nansum(np.linalg.norm(np.diff(joints, axis=1), axis=2)))
    return total


@dataclass(frozen=True)
class PoseLayout:
    orders: Sequence[Names]  # the usual one first
    channels: Sequence[str]  # what a point's numbers may be; c is its confidence
    misfit: Callable[[Names, np.ndarray], float] | None = None  # tells orders of the same length apart


LAYOUTS = {
    MEDIAPIPE_HOLISTIC: PoseLayout(
        [
            *(MEDIAPIPE_BODY + mesh + BOTH_HANDS + world for mesh in MESHES for world in ((), WORLD_POINTS)),
            MESHES[0] + LEFT_HAND + MEDIAPIPE_BODY + RIGHT_HAND,  # as in Google's data sets on Kaggle
            MEDIAPIPE_BODY + BOTH_HANDS,
        ],
        ("xy", "xyz", "xyzc"),
        _face_size,
    ),
    MEDIAPIPE_HANDS: PoseLayout([BOTH_HANDS, RIGHT_HAND], ("xy", "xyz")),
    OPENPOSE: PoseLayout(
        [body + rest for body in OPENPOSE_BODIES for rest in (OPENPOSE_FACE + BOTH_HANDS, BOTH_HANDS, ())],
        ("xy", "xyc"),
    ),
    COCO_WHOLEBODY: PoseLayout([COCO_BODY + _face(68) + BOTH_HANDS], ("xy", "xyc")),
    "kinect": PoseLayout([KINECT, KINECT_HEAD_FIRST, KINECT_2], ("xyz", "xyzc"), _limb_length),
    "isharah": PoseLayout([RIGHT_HAND + LEFT_HAND + ISHARAH_LIPS + MEDIAPIPE_BODY[:25]], ("xy", "xyz")),
}


def component_names(component: str, points: Sequence[str]) -> Names:
    """Our names for the points of one component of a .pose file."""
    label = component.lower()
    if "world" in label:  # MediaPipe's second copy of the body, in metres
        return ("",) * len(points)
    if "hand" in label and len(points) == HAND_POINTS:
        return LEFT_HAND if "left" in label else RIGHT_HAND
    if label == "face_landmarks" and all(point.isdecimal() for point in points):
        return _mesh([int(point) for point in points])
    if "face" in label:
        return _face(len(points)) if len(points) in (68, 70) else ("",) * len(points)
    return tuple(f"body/{_joint_name(point)}" for point in points)


def _joint_name(name: str) -> str:
    """LShoulder and LEFT_SHOULDER become left_shoulder, and MOUTH_LEFT left_mouth."""
    words = re.sub(r"(?<=[A-Za-z])(?=[A-Z][a-z])", "_", name).lower().split("_")
    words = [{"l": "left", "r": "right"}.get(word, word) for word in words]
    return "_".join(sorted(words, key=lambda word: word not in ("left", "right")))
