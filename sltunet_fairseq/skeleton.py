"""The points of a prepared pose, by name. A name is PART/POINT, as in body/left_wrist, right_hand/8 or face/48."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

HAND_POINTS = 21  # the wrist, then four for each finger from the thumb on, in every tracker
HANDS = ("left_hand", "right_hand")
SHOULDERS = ("body/left_shoulder", "body/right_shoulder")
# Face points have their numbers in the 68-point scheme of iBUG. Here are the brows, eyes and lips, in pairs.
FACE_PAIRS = (
    *((17, 26), (19, 24), (21, 22)),
    *((36, 45), (37, 44), (39, 42), (41, 46)),
    *((48, 54), (50, 52), (51, 51), (57, 57), (58, 56), (60, 64), (62, 62), (66, 66)),
)
_OTHER_SIDE = {f"face/{one}": f"face/{other}" for pair in FACE_PAIRS for one, other in (pair, pair[::-1])}
EXPRESSIVE_POINTS = tuple(_OTHER_SIDE)


def hand_names(hand: str) -> list[str]:
    return [f"{hand}/{point}" for point in range(HAND_POINTS)]


def other_side(name: str) -> str:
    if "left_" in name:
        return name.replace("left_", "right_")
    return _OTHER_SIDE.get(name) or name.replace("right_", "left_")


@dataclass(frozen=True)
class Skeleton:
    """A prepared frame holds, for each point, its coordinates and then its confidence. An unseen point is all zero."""

    points: tuple[str, ...]
    dimensions: int
    layout: str = ""

    @classmethod
    def of(cls, pose: Mapping[str, Any]) -> Self | None:
        """From the pose settings of a corpus or model. None if its clips are plain features."""
        return cls(tuple(pose["points"]), pose["dimensions"], pose["layout"]) if pose.get("points") else None

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.points), self.dimensions + 1

    @property
    def true_depth(self) -> bool:
        """Else z is estimated from one image, and is of use within a hand alone."""
        return self.layout == "kinect"

    def find(self, names: Iterable[str]) -> list[int]:
        """The numbers of those of `names` that it has."""
        return [self._numbers[name] for name in names if name in self._numbers]

    def part(self, part: str) -> list[int]:
        return [number for number, name in enumerate(self.points) if name.startswith(f"{part}/")]

    @cached_property
    def hands(self) -> dict[str, list[int]]:
        found = {hand: self.find(hand_names(hand)) for hand in HANDS}
        return {hand: numbers for hand, numbers in found.items() if len(numbers) == HAND_POINTS}

    @cached_property
    def shoulders(self) -> list[int]:
        """Both, or none."""
        found = self.find(SHOULDERS)
        return found if len(found) == 2 else []

    @cached_property
    def mirrored(self) -> list[int]:
        """For each point, the one that takes its place in a mirror."""
        return [self._numbers.get(other_side(name), number) for number, name in enumerate(self.points)]

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.points)}
