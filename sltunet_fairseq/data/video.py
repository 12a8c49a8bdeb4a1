"""Video files, time spans of them, and folders of frames, as streams of upright RGB frames at one rate."""

import math
import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ..errors import UserError, import_extra
from ..files import natural_order
from .fingerprints import fingerprint
from .recording import open_recording
from .safe_load import reading
from .timeline import Timeline

VIDEO_SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".qt", ".3gp", ".3g2", ".f4v", ".mkv", ".webm", ".avi", ".divx", ".wmv", ".asf", ".flv"),
    *(".mpg", ".mpeg", ".mpe", ".vob", ".mod", ".ts", ".mts", ".m2ts", ".m2t", ".tod", ".mxf", ".dv", ".ogv", ".ogm"),
    *(".nut", ".rm", ".rmvb", ".wtv", ".gif", ".y4m", ".ivf", ".mjpeg", ".mjpg"),
    *(".m1v", ".m2v", ".mpv", ".h264", ".264", ".h265", ".265", ".hevc"),
)
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".webp", ".tif", ".tiff")
SMALL_PICTURE = 360  # lines; up to here, sharing the conversion among threads costs more than it gains
OVERHANG = 1.0  # seconds by which a span may pass the video's end, as annotations do


def images_in(folder: Path) -> list[Path]:
    names = [name for name in os.listdir(folder) if name.lower().endswith(IMAGE_SUFFIXES) and not name.startswith(".")]
    stems = Counter(name.rpartition(".")[0] for name in names)
    if twice := [stem for stem, count in stems.items() if count > 1]:
        raise UserError(f"{folder}: has the frame {twice[0]} in several formats; keep one format")
    return [folder / name for name in sorted(names, key=natural_order)]


@dataclass(frozen=True)
class Video:
    path: Path
    start: float | None = None  # seconds
    end: float | None = None
    row: str = field(default="", compare=False, repr=False)  # where the user's files ask for it

    def __str__(self) -> str:
        span = str(self.path) if self.start is None else f"{self.path} at {self.start:g} s"
        return f"{self.row}: {span}" if self.row else span

    def fingerprint(self) -> str:
        """Of the whole recording. It changes when the content is replaced, and not when it is moved or copied."""
        with reading(self.path, "video"):
            return fingerprint(images_in(self.path) if self.path.is_dir() else [self.path])

    def frame_numbers(self, rate: float) -> np.ndarray:
        """The source's frame to show at each tick of `rate`. A folder's frames are taken to be at that rate."""
        timeline = self._folder_timeline(rate) if self.path.is_dir() else open_recording(self.path).timeline
        if self.end is not None and self.end > timeline.end + OVERHANG:
            raise UserError(
                f"{self}: ends at {self.end:g} s, but the video at {timeline.end:.2f} s; give times in seconds"
            )
        numbers = timeline.shown(self.start or 0, math.inf if self.end is None else self.end, rate)
        if not len(numbers):
            raise UserError(
                f"{self}: the span holds no frame, as the picture runs from {timeline.starts[0]:.2f} to "
                f"{timeline.end:.2f} s; correct its start and end"
            )
        return numbers

    def _folder_timeline(self, rate: float) -> Timeline:
        count = len(images_in(self.path))
        if not count:
            raise UserError(f"{self}: has no frames; restore it")
        return Timeline(np.arange(count) / rate, count / rate)

    def frames(self, numbers: np.ndarray, size: int | None) -> Iterator[np.ndarray]:
        """[height, width, 3] bytes for each of `numbers`, which ascend strictly.

        They are squeezed into a square of side `size`, or without one keep the shape that a player shows.
        """
        with reading(self, "video"):
            yield from self._images(numbers, size) if self.path.is_dir() else self._decoded(numbers, size)

    def _images(self, numbers: np.ndarray, size: int | None) -> Iterator[np.ndarray]:
        from PIL import Image, ImageOps

        files = images_in(self.path)
        for number in numbers:
            with reading(files[number], "image"), Image.open(files[number]) as image:
                upright = ImageOps.exif_transpose(image).convert("RGB")
                yield np.asarray(upright.resize((size, size), Image.Resampling.LANCZOS) if size else upright)

    def _decoded(self, numbers: np.ndarray, size: int | None) -> Iterator[np.ndarray]:
        resizer = import_extra("av", "video").video.reformatter.VideoReformatter()
        recording = open_recording(self.path)
        for frame in recording.frames(numbers):
            threads = 0 if frame.height > SMALL_PICTURE else 1  # 0 is as many as there are cores
            if size:
                resized = resizer.reformat(frame, size, size, "rgb24", interpolation="LANCZOS", threads=threads)
            else:
                width = round(frame.width * recording.index.pixel_aspect)
                resized = resizer.reformat(frame, width, format="rgb24", threads=threads)
            yield np.rot90(resized.to_ndarray(), round(frame.rotation / 90))


def find_videos(root: Path) -> dict[str, Path]:
    """Video files and folders of frames, by their path below `root`, in natural order.

    A name has no suffix, unless nothing else tells it from another.
    """
    if not root.is_dir():
        raise UserError(f"{root}: no such folder of videos; check the path")
    by_name = defaultdict(list)
    for folder, _, files in os.walk(root, followlinks=True):
        for path in _videos_among(Path(folder), [name for name in files if not name.startswith(".")]):
            name = path.relative_to(root).as_posix().removesuffix("" if path == Path(folder) else path.suffix)
            by_name[root.resolve().name if name == "." else name].append(path)
    found = {
        name if len(paths) == 1 or path.is_dir() else name + path.suffix: path
        for name, paths in by_name.items()
        for path in paths
    }
    return {name: found[name] for name in sorted(found, key=natural_order)}


def _videos_among(folder: Path, files: list[str]) -> list[Path]:
    """Images beside videos are thumbnails, and a GIF beside frames or its own video is a preview."""
    paths = [folder / name for name in files if name.lower().endswith(VIDEO_SUFFIXES)]
    filmed = {path.stem for path in paths if path.suffix.lower() != ".gif"}
    if not filmed and sum(name.lower().endswith(IMAGE_SUFFIXES) for name in files) > len(paths):
        return [folder]
    return [path for path in paths if path.suffix.lower() != ".gif" or path.stem not in filmed]
