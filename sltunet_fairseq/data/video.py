"""Video files, time spans of them, and folders of frames, as streams of upright RGB frames at one rate."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from ..errors import UserError, import_extra
from ..files import natural_order
from .fingerprints import fingerprint
from .safe_load import reading

VIDEO_SUFFIXES = (".mp4", ".mov", ".m4v", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv")
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg")
USUAL_RATE = 25.0
SAME_RATE = 0.02  # 29.97 frames a second count as 30
OVERHANG = 1.0  # seconds by which a span may pass the video's end, as annotations do


@dataclass(frozen=True)
class Timeline:
    stamps: np.ndarray  # each frame's presentation time, in ticks
    tick: float  # in seconds

    @property
    def seconds(self) -> np.ndarray:
        return (self.stamps - self.stamps[0]) * self.tick

    @property
    def rate(self) -> float:
        return (len(self.stamps) - 1) / float(self.seconds[-1]) if self.seconds[-1] else USUAL_RATE


@lru_cache(maxsize=8)
def timeline(path: Path) -> Timeline:
    """From the packets, without decoding them."""
    av = import_extra("av", "video")
    # The whitelist keeps a playlist in disguise from reaching the network.
    with reading(path, "video"), av.open(str(path), options={"protocol_whitelist": "file"}) as container:
        stream = container.streams.video[0]
        packets = [
            (each.dts if each.pts is None else each.pts, each.is_discard, each.is_corrupt)
            for each in container.demux(stream)
            if each.size
        ]
        stamps = np.sort([stamp for stamp, discard, _ in packets if not discard])
        found = Timeline(stamps, float(stream.time_base))
        # MP4 states its number of frames; Matroska only the whole file's duration, sound included.
        counted = "mp4" in container.format.name and len(packets) < stream.frames
        timed = (
            len(container.streams) == 1
            and (container.duration or 0) / av.time_base > found.seconds[-1] + OVERHANG + 1 / found.rate
        )
        if counted or timed or any(corrupt for _, _, corrupt in packets):
            raise UserError(f"{path}: the video is cut short or damaged; restore the file")
    return found


def images_in(folder: Path) -> list[Path]:
    names = [name for name in os.listdir(folder) if name.lower().endswith(IMAGE_SUFFIXES) and not name.startswith(".")]
    return [folder / name for name in sorted(names, key=natural_order)]


@dataclass(frozen=True)
class Video:
    path: Path
    start: float | None = None  # seconds
    end: float | None = None

    def __str__(self) -> str:
        return str(self.path) if self.start is None else f"{self.path} at {self.start:g} s"

    def fingerprint(self) -> str:
        """Of the whole recording. It changes when the content is replaced, and not when it is moved or copied."""
        with reading(self.path, "video"):
            return fingerprint(images_in(self.path) if self.path.is_dir() else [self.path])

    def frame_numbers(self, rate: float) -> np.ndarray:
        """The source's frame to show at each tick of `rate`. A folder's frames are taken to be at that rate."""
        source = Timeline(np.arange(len(images_in(self.path))), 1 / rate) if self.path.is_dir() else timeline(self.path)
        if not len(source.stamps):
            raise UserError(f"{self}: has no frames; restore it")
        seconds, step = source.seconds, 1 / source.rate
        if self.end is not None and self.end > seconds[-1] + OVERHANG:
            raise UserError(
                f"{self}: ends at {self.end:g} s, but the video at {seconds[-1] + step:.2f} s; give times in seconds"
            )
        first, stop = np.searchsorted(seconds + step / 2, [self.start or 0, np.inf if self.end is None else self.end])
        if first >= stop:
            raise UserError(f"{self}: the span holds no frame; correct its start and end")
        if abs(source.rate / rate - 1) < SAME_RATE:
            return np.arange(first, stop)
        ticks = seconds[first] + np.arange(max(1, round((seconds[stop - 1] + step - seconds[first]) * rate))) / rate
        return np.searchsorted((seconds[:-1] + seconds[1:]) / 2, ticks).clip(first, stop - 1)

    def frames(self, numbers: np.ndarray, size: int) -> Iterator[np.ndarray]:
        """[size, size, 3] bytes for each of `numbers`, which ascend strictly. The aspect ratio is ignored."""
        with reading(self, "video"):
            yield from self._images(numbers, size) if self.path.is_dir() else self._decoded(numbers, size)

    def _images(self, numbers: np.ndarray, size: int) -> Iterator[np.ndarray]:
        from PIL import Image, ImageOps

        files = images_in(self.path)
        for number in numbers:
            with reading(files[number], "image"), Image.open(files[number]) as image:
                yield np.asarray(
                    ImageOps.exif_transpose(image).convert("RGB").resize((size, size), Image.Resampling.LANCZOS)
                )

    def _decoded(self, numbers: np.ndarray, size: int) -> Iterator[np.ndarray]:
        av, stamps = import_extra("av", "video"), timeline(self.path).stamps
        with av.open(str(self.path), options={"protocol_whitelist": "file"}) as container:
            stream, resizer = container.streams.video[0], av.video.reformatter.VideoReformatter()
            stream.codec_context.options = {"err_detect": "explode"}  # else damage is painted over
            done, number = 0, -1
            if self.start:
                container.seek(int(stamps[numbers[0]]), stream=stream)
            for frame in container.decode(stream):
                number = int(np.searchsorted(stamps, frame.pts)) if self.start else number + 1
                if frame.is_corrupt or number > numbers[done]:
                    break
                if number == numbers[done]:
                    pixels = resizer.reformat(frame, size, size, "rgb24", interpolation="LANCZOS").to_ndarray()
                    yield np.rot90(pixels, round(frame.rotation / 90))
                    if (done := done + 1) == len(numbers):
                        return
        raise UserError(f"{self}: frame {numbers[done]:,} cannot be decoded; restore the file")


def find_videos(root: Path) -> dict[str, Path]:
    """Video files and folders of frames, by their path below `root` without the suffix, in natural order."""
    if not root.is_dir():
        raise UserError(f"{root}: no such folder of videos; check the path")
    found: dict[str, Path] = {}
    for folder, _, files in os.walk(root, followlinks=True):
        paths = [
            Path(folder, name) for name in files if name.lower().endswith(VIDEO_SUFFIXES) and not name.startswith(".")
        ]
        has_frames = not paths and any(name.lower().endswith(IMAGE_SUFFIXES) for name in files)
        for path in [Path(folder)] if has_frames else paths:
            name = path.relative_to(root).as_posix().removesuffix("" if has_frames else path.suffix)
            if name in found:
                raise UserError(f"{path}: has the same name as {found[name]}; keep one")
            found[root.name if name == "." else name] = path
    return {name: found[name] for name in sorted(found, key=natural_order)}
