"""What each part of a pose looks like, where it is and how it moves, each in a frame of its own. Nothing is learnt."""

from itertools import combinations, pairwise
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..skeleton import EXPRESSIVE_POINTS, Skeleton

# Trackers that place every point, in view or not, mark the unseen ones by a low confidence alone.
LEAST_CONFIDENCE = {"coco-wholebody": 0.3, "mediapipe-holistic": 0.3}
FINGER_PARENTS = (0, 1, 2, 3, 0, 5, 6, 7, 0, 9, 10, 11, 0, 13, 14, 15, 0, 17, 18, 19)  # of points 1 to 20
FINGER_PAIRS = tuple(combinations((0, 4, 8, 12, 16, 20, 6, 10), 2))  # the wrist, the tips and two middle joints
TOUCHING_POINTS = (0, 4, 8, 12, 20)
LEGS = ("hip", "knee", "ankle", "heel", "foot", "toe")
ARM = ("shoulder", "elbow", "wrist", "palm")
TINY = 1e-6
FARTHEST = 3.0  # in a hand's own sizes. More is a tracking error, or too far to matter


class Points(NamedTuple):
    at: Tensor  # [frames, points, coordinates]
    confidence: Tensor  # [frames, points, 1], zero where unseen

    @property
    def seen(self) -> Tensor:
        return self.confidence.sign()

    def take(self, numbers: Tensor) -> "Points":
        return Points(self.at.index_select(1, numbers), self.confidence.index_select(1, numbers))


def length(vectors: Tensor) -> Tensor:
    return vectors.square().sum(-1, keepdim=True).sqrt()


def direction(vectors: Tensor) -> Tensor:
    return vectors / length(vectors).clamp(min=TINY)


def seen_mean(values: Tensor, seen: Tensor) -> Tensor:
    """Over the last axis but one, which is kept."""
    return (values * seen).sum(-2, keepdim=True) / seen.sum(-2, keepdim=True).clamp(min=1)


def motion(places: Tensor, seen: Tensor, around: Tensor) -> Tensor:
    """The way to the frame before and to the frame after, side by side on the last axis."""
    ways = [(places[other] - places) * seen[other] * seen for other in (around[:, 0], around[:, 2])]
    return torch.cat(ways, dim=-1)


class Part(nn.Module):
    """Gives [frames, copies, width], for a layer that the copies share, and [frames, width], which goes past it."""

    def remember(self, **tables: object) -> None:
        for name, table in tables.items():
            self.register_buffer(name, torch.tensor(table), persistent=False)


class Hands(Part):
    numbers: Tensor
    reflection: Tensor
    parents: Tensor
    pairs: Tensor
    touching: Tensor

    def __init__(self, skeleton: Skeleton) -> None:
        super().__init__()
        # Reflected, a left hand looks like a right hand, so one layer serves both.
        reflection = [
            [[-1.0 if hand == "left_hand" else 1.0, 1.0, 1.0][: skeleton.dimensions]] for hand in skeleton.hands
        ]
        numbers = [number for hand in skeleton.hands.values() for number in hand]
        self.remember(numbers=numbers, reflection=reflection)
        self.remember(parents=FINGER_PARENTS, pairs=FINGER_PAIRS, touching=TOUCHING_POINTS)

    def forward(self, pose: Points, around: Tensor) -> tuple[Tensor, Tensor]:
        both = pose.take(self.numbers)
        points, seen, confidence = (
            each.unflatten(1, (len(self.reflection), -1)) for each in (both.at, both.seen, both.confidence)
        )  # [frames, hands, points, ...]
        centre = seen_mean(points, seen)
        points = torch.where(seen > 0, points, centre)
        present = seen.amax(2)
        from_wrist = points[:, :, 1:] - points[:, :, :1]
        size = from_wrist.square().sum(3).mean(2, keepdim=True).sqrt().clamp(min=TINY)  # [frames, hands, 1]

        shape = self._shape(from_wrist * self.reflection / size[..., None], seen)
        place = (centre * self.reflection)[:, :, 0, :2]
        moves = 2 * (motion(place, present, around) / size).clamp(-FARTHEST, FARTHEST)
        nears = motion(size.log(), present, around).diff(dim=2).clamp(-1, 1) * 3  # a hand grows as it nears the camera
        whereabouts = torch.cat([0.7 * place, moves, confidence.mean(2).clamp(max=1)], dim=2) * present
        own = torch.cat([shape * present, nears, whereabouts], dim=2)
        return own, torch.cat([whereabouts.flatten(1), self._gaps(points, size, present)], dim=1)

    def _shape(self, fingers: Tensor, seen: Tensor) -> Tensor:
        """The points from the wrist, each bone's direction, and how far the fingers are spread or curled."""
        hand = F.pad(fingers, (0, 0, 1, 0))
        bones = direction(fingers - hand.index_select(2, self.parents))
        spans = length(hand.index_select(2, self.pairs[:, 0]) - hand.index_select(2, self.pairs[:, 1]))
        views = fingers * seen[:, :, 1:], bones * seen[:, :, 1:], 2 * (spans - 0.8)
        return torch.cat([view.flatten(2) for view in views], dim=2)

    def _gaps(self, points: Tensor, size: Tensor, present: Tensor) -> Tensor:
        """From one hand to the other. With one hand, this is zero."""
        touching = points.index_select(2, self.touching)[..., :2].flatten(2)
        gaps = (touching[:, 0] - touching[:, -1]) / (2 * size.mean(1))
        return gaps.clamp(-FARTHEST, FARTHEST) * present.amin(1)


class Body(Part):
    numbers: Tensor
    links: Tensor

    def __init__(self, skeleton: Skeleton) -> None:
        super().__init__()
        numbers = self.upper_body(skeleton)
        arms = [skeleton.find(f"body/{side}_{joint}" for joint in ARM) for side in ("left", "right")]
        head = skeleton.find(("body/nose", "body/head"))[:1]
        ends = [arm[-1] for arm in arms if arm]
        links = [link for arm in arms for link in pairwise(arm)]
        links += combinations(head + ends, 2)
        links.append((numbers[0], numbers[-1]))  # so that a body without arms has a link too
        self.remember(numbers=numbers, links=links)
        self.dimensions = skeleton.dimensions if skeleton.true_depth else 2

    @staticmethod
    def upper_body(skeleton: Skeleton) -> list[int]:
        return [number for number in skeleton.part("body") if not any(leg in skeleton.points[number] for leg in LEGS)]

    def forward(self, pose: Points, around: Tensor) -> tuple[Tensor, Tensor]:
        pose = Points(pose.at[..., : self.dimensions], pose.confidence)
        body, starts, ends = pose.take(self.numbers), pose.take(self.links[:, 0]), pose.take(self.links[:, 1])
        links = (ends.at - starts.at) * starts.seen * ends.seen
        moves = (3 * motion(body.at, body.seen, around)).clamp(-2 * FARTHEST, 2 * FARTHEST)
        views = body.at * body.seen, body.seen, moves, links, direction(links), length(links)
        features = torch.cat([view.flatten(1) for view in views], dim=1)
        return features[:, None], features


class Face(Part):
    numbers: Tensor

    def __init__(self, skeleton: Skeleton) -> None:
        super().__init__()
        self.remember(numbers=skeleton.find(EXPRESSIVE_POINTS))

    def forward(self, pose: Points, around: Tensor) -> tuple[Tensor, Tensor]:
        face = pose.take(self.numbers)
        points, seen = face.at[..., :2], face.seen
        centre, present = seen_mean(points, seen), seen.amax(1, keepdim=True)
        shape = (points - centre) * seen
        shape = shape / seen_mean(length(shape), seen).clamp(min=TINY)
        # An expression is a small change to a shape that is nearly the same in all faces.
        changes = 10 * (shape[around[:, 2]] - shape[around[:, 0]]) * seen[around[:, 2]] * seen[around[:, 0]]
        own = torch.cat([shape.flatten(1), changes.clamp(-FARTHEST, FARTHEST).flatten(1)], dim=1)
        whereabouts = torch.cat([centre * present, 3 * motion(centre, present, around), present], dim=2)
        return own[:, None], whereabouts.flatten(1)


def parts_of(skeleton: Skeleton) -> dict[str, Part]:
    has = {Hands: skeleton.hands, Body: Body.upper_body(skeleton), Face: skeleton.find(EXPRESSIVE_POINTS)}
    return {kind.__name__.lower(): kind(skeleton) for kind, points in has.items() if points}
