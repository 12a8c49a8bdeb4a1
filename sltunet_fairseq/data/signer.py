"""Following one signer where several people are in view. Trackers list people in any order, anew in each frame."""

from dataclasses import dataclass, field

import numpy as np

from .keypoints import Keypoints

REACH = 1.5  # how far a person may move between two sightings, in their own sizes
PRESENCE = 0.01  # what being in view counts beside signing: it decides where nobody signs
ARM_ENDS = ("_wrist", "_palm")


@dataclass
class Track:
    centre: np.ndarray
    size: float
    frames: list[int] = field(default_factory=list)
    slots: list[int] = field(default_factory=list)


def follow_signer(keypoints: Keypoints) -> tuple[np.ndarray, np.ndarray]:
    """The points and confidences of the person whose hands travel farthest. They are unseen while that person is."""
    points, confidence = keypoints.values, keypoints.confidence
    assert confidence is not None
    if points.shape[1] == 1:
        return points[:, 0], confidence[:, 0]
    moving = np.array(["_hand/" in name or name.endswith(ARM_ENDS) for name in keypoints.names])
    steady = np.array([name.startswith("body/") for name in keypoints.names]) & ~moving
    anchors = steady if steady.any() else moving
    tracks = _tracks(points[:, :, anchors, :2], confidence[:, :, anchors] > 0)

    def activity(track: Track) -> float:
        hands, seen = (each[track.frames, track.slots][:, moving] for each in (points[..., :2], confidence > 0))
        twice = seen[1:] & seen[:-1]
        ways = np.where(twice, np.linalg.norm(np.diff(hands, axis=0), axis=2), 0)
        return float((ways.sum(axis=1) / twice.sum(axis=1).clip(min=1)).sum() + PRESENCE * track.size * len(hands))

    own_points = np.zeros((len(points), *points.shape[2:]), np.float32)
    own_confidence = np.zeros(own_points.shape[:2], np.float32)
    if tracks:
        signer = max(tracks, key=activity)
        own_points[signer.frames] = points[signer.frames, signer.slots]
        own_confidence[signer.frames] = confidence[signer.frames, signer.slots]
    return own_points, own_confidence


def _tracks(points: np.ndarray, seen: np.ndarray) -> list[Track]:
    """In each frame, the nearest pair of a person and a track is joined first. Whoever is left starts a track."""
    points, counts = np.where(seen[..., None], points, 0), seen.sum(axis=2)
    centres = points.sum(axis=2) / counts.clip(min=1)[..., None]
    squares = (np.square(points - centres[:, :, None]).sum(axis=3) * seen).sum(axis=2)
    sizes = np.sqrt(squares / counts.clip(min=1))
    tracks: list[Track] = []
    for frame in range(len(points)):
        slots = np.flatnonzero(counts[frame] > 1).tolist()
        known = np.array([track.centre for track in tracks]).reshape(-1, 2)
        distances = np.linalg.norm(centres[frame, slots, None] - known, axis=2)  # [people, tracks]
        distances[distances > REACH * np.array([track.size for track in tracks])] = np.inf
        joined: dict[int, Track] = {}
        while np.isfinite(distances).any():
            person, number = np.unravel_index(distances.argmin(), distances.shape)
            joined[slots[person]] = tracks[number]
            distances[person], distances[:, number] = np.inf, np.inf
        for slot in slots:
            if slot not in joined:
                joined[slot] = Track(centres[frame, slot], 0.0)
                tracks.append(joined[slot])
            track = joined[slot]
            track.centre, track.size = centres[frame, slot], max(track.size, float(sizes[frame, slot]))
            track.frames.append(frame)
            track.slots.append(slot)
    return tracks
