"""What an extractor sees of a video: the clean view, or one random draw of its augmentations."""

import copy
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F

from ..errors import import_extra
from .video import Video


@dataclass
class Draw:
    """One choice for a whole clip."""

    frames: np.ndarray  # never descending; a frame may repeat

    def apply(self, frames: torch.Tensor) -> torch.Tensor:
        """[frames, height, width, 3] bytes"""
        return frames


@dataclass
class ZoomDraw(Draw):
    side: float  # the share of the height and width that is kept
    corner: tuple[float, float]  # the share of the rest that lies above, and to the left
    size: int | None

    def apply(self, frames: torch.Tensor) -> torch.Tensor:
        whole = np.array(frames.shape[1:3])
        height, width = kept = np.ceil(whole * self.side).astype(int)
        top, left = np.round((whole - kept) * self.corner).astype(int)
        if self.size:
            return SquareDraw(self.frames, (top, left, height, width), self.size).apply(frames)
        return frames[:, top : top + height, left : left + width]


@dataclass
class SquareDraw(Draw):
    box: tuple[int, int, int, int]  # top, left, height, width
    size: int
    mirrored: bool = False
    jitter: tuple[float, ...] = ()  # brightness, contrast, saturation, hue

    def apply(self, frames: torch.Tensor) -> torch.Tensor:
        top, left, height, width = self.box
        frames = frames[:, top : top + height, left : left + width].permute(0, 3, 1, 2)
        if (height, width) != (self.size, self.size):
            frames = F.interpolate(frames.float(), (self.size, self.size), mode="bilinear").round().byte()
        if self.jitter:
            adjust = import_extra("torchvision.transforms.v2.functional", "video")
            for name, amount in zip(("brightness", "contrast", "saturation", "hue"), self.jitter, strict=True):
                frames = getattr(adjust, f"adjust_{name}")(frames, amount)
        return (frames.flip(3) if self.mirrored else frames).permute(0, 2, 3, 1)


def _retimed(count: int, wanted: int, rng: np.random.Generator) -> np.ndarray:
    return np.sort(rng.choice(count, wanted, replace=wanted > count))


class VideoView(ABC):
    decoded_size: int | None  # the side of the square that frames are squeezed into; None leaves them as they are

    @abstractmethod
    def draw(self, count: int, rng: np.random.Generator | None) -> Draw: ...

    @property
    def settings(self) -> list[object]:
        """All that decides its draws."""
        return [type(self).__name__, self.decoded_size, vars(self)]

    def read(self, video: Video, rate: float, rng: np.random.Generator | None = None) -> np.ndarray:
        """The whole clip at once, as training needs it."""
        numbers = video.frame_numbers(rate)
        draw = self.draw(len(numbers), rng)
        needed, order = np.unique(numbers[draw.frames], return_inverse=True)
        frames = np.stack(list(video.frames(needed, self.decoded_size)))
        return draw.apply(torch.from_numpy(frames)).numpy()[order]


class PlainView(VideoView):
    """Whole frames. An augmented copy is a crop of 80 to 100% of each side, at 0.8 to 1.2 times the tempo."""

    def __init__(self, size: int | None = None) -> None:
        self.decoded_size = size

    def draw(self, count: int, rng: np.random.Generator | None) -> Draw:
        if rng is None:
            return Draw(np.arange(count))
        wanted = max(1, round(count * rng.uniform(0.8, 1.2)))
        return ZoomDraw(
            _retimed(count, wanted, rng), rng.uniform(0.8, 1), (rng.random(), rng.random()), self.decoded_size
        )


class StridedView(VideoView):
    """For a network that was trained on every n-th frame."""

    def __init__(self, view: VideoView, stride: int) -> None:
        self.view, self.stride, self.decoded_size = view, stride, view.decoded_size

    @property
    def settings(self) -> list[object]:
        return [*self.view.settings, self.stride]

    def draw(self, count: int, rng: np.random.Generator | None) -> Draw:
        draw = self.view.draw(count, rng)
        return replace(draw, frames=draw.frames[:: self.stride])


class SmkdView(VideoView):
    decoded_size: int
    SHORTEST, LONGEST = 32, 230  # frames of an augmented clip

    def __init__(self, size: int, flip: float) -> None:
        self.size, self.decoded_size, self.flip = size, round(size * 256 / 224), flip

    def draw(self, count: int, rng: np.random.Generator | None) -> Draw:
        slack = self.decoded_size - self.size
        if rng is None:
            return SquareDraw(np.arange(count), (slack // 2, slack // 2, self.size, self.size), self.size)
        top, left = rng.integers(slack + 1, size=2).tolist()
        wanted = min(max(int(count * rng.uniform(0.8, 1.2)), self.SHORTEST), self.LONGEST)
        return SquareDraw(
            _retimed(count, wanted + -wanted % 4, rng),
            (top, left, self.size, self.size),
            self.size,
            rng.random() < self.flip,
        )


class S3dView(VideoView):
    decoded_size: int
    LONGEST = 400  # frames of an augmented clip

    def __init__(self, size: int) -> None:
        self.decoded_size = size

    def draw(self, count: int, rng: np.random.Generator | None) -> Draw:
        size = self.decoded_size
        if rng is None:
            return SquareDraw(np.arange(count), (0, 0, size, size), size)
        area, aspect = rng.uniform(0.7, 1), np.exp(rng.uniform(np.log(0.75), np.log(1.3)))
        height, width = (min(size, round(size * (area * aspect**power) ** 0.5)) for power in (-1, 1))
        box = int(rng.integers(size - height + 1)), int(rng.integers(size - width + 1)), height, width
        wanted = max(4, min(int(count * rng.uniform(0.5, 1.5)), self.LONGEST) // 4 * 4)
        jitter = (*rng.uniform(0.6, 1.4, 3).tolist(), rng.uniform(-0.1, 0.1)) if rng.random() < 0.3 else ()
        return SquareDraw(_retimed(count, wanted, rng), box, size, jitter=jitter)


@dataclass(frozen=True)
class Footage:
    """A video in the place of a clip, for models that each read it in their own way."""

    video: Video
    steps: int  # frames, after the stride

    def __len__(self) -> int:
        return self.steps


class VideoStore:
    """A prepared split's videos, in the place of its features."""

    def __init__(self, entries: list[tuple[str, float | None, float | None, int]], rate: float) -> None:
        self.videos = [Video(Path(path), start, end) for path, start, end, _ in entries]
        self.longest, self.rate = np.array([entry[3] for entry in entries]), rate
        self.view: VideoView | None = None

    def seen_as(self, view: VideoView, rate: float) -> "VideoStore":
        """A copy that can be read, as one model sees the videos."""
        seen = copy.copy(self)
        seen.view, seen.rate = view, rate
        return seen

    def read(self, row: int, rng: np.random.Generator | None = None) -> np.ndarray:
        assert self.view is not None
        return self.view.read(self.videos[row], self.rate, rng)
