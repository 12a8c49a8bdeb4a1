"""`.pose` files as feature arrays."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..errors import UserError, import_extra
from ..flags import option, require_choice

SHOULDERS = (("LEFT_SHOULDER", "RIGHT_SHOULDER"), ("LShoulder", "RShoulder"))  # MediaPipe's names, and OpenPose's


@dataclass
class PoseOptions:
    pose_components: str = option("", "the components of .pose files to keep, separated by commas (default: all)")
    pose_scale: str = option(
        "shoulders", "shoulders: centre between the shoulders, in units of their distance; or none"
    )
    pose_missing: str = option("interpolate", "what replaces an undetected point: interpolate (over time) or zero")

    def __post_init__(self) -> None:
        require_choice("pose_scale", self.pose_scale, ("shoulders", "none"))
        require_choice("pose_missing", self.pose_missing, ("interpolate", "zero"))


def read_pose(path: Path, options: PoseOptions) -> np.ndarray:
    """[frames, points, coordinates] of the first person. A point that is never detected is zero."""
    pose = import_extra("pose_format", "pose").Pose.read(path.read_bytes())
    points = np.array(np.ma.getdata(pose.body.data)[:, 0], dtype=np.float32)
    seen = (np.asarray(pose.body.confidence)[:, 0] > 0) & np.isfinite(points).all(axis=2)
    names = [name for component in pose.header.components for name in component.points]
    components = [component.name for component in pose.header.components for _ in component.points]

    if options.pose_scale == "shoulders":
        pair = next(([names.index(name) for name in pair] for pair in SHOULDERS if set(pair) <= set(names)), None)
        shoulders = points[seen[:, pair].all(axis=1)][:, pair] if pair else points[:0]
        # The distance is taken in the image plane, because estimated depth is noisy.
        if not len(shoulders) or not (span := np.linalg.norm(np.diff(shoulders[..., :2], axis=1), axis=2).mean()):
            raise UserError(f"{path}: no frame shows both shoulders; use --pose-scale none")
        points = (points - shoulders.mean(axis=(0, 1))) / span
    points[~seen] = 0
    if options.pose_missing == "interpolate":
        frames = np.arange(len(points))
        for point in np.flatnonzero(seen.any(axis=0) & ~seen.all(axis=0)):
            for axis in range(points.shape[2]):
                points[:, point, axis] = np.interp(frames, frames[seen[:, point]], points[seen[:, point], point, axis])

    wanted = [name.strip() for name in options.pose_components.split(",") if name.strip()] or components
    if unknown := set(wanted) - set(components):
        raise UserError(f"{path}: has no component {min(unknown)}; choose from {', '.join(dict.fromkeys(components))}")
    return points[:, np.isin(components, wanted)]
