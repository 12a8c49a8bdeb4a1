"""Whatever a caller hands to a model, as named clips or lines."""

from collections.abc import Callable, Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from ..data.clip_checks import clip_fault, width_fault
from ..data.feature_files import CLIP_SUFFIXES, HDF5_SUFFIXES, files_in, open_features, to_array
from ..data.poses import PoseOptions
from ..data.safe_load import is_pickle, reading
from ..data.video import VIDEO_SUFFIXES, Video, find_videos
from ..errors import UserError
from ..files import STDIN, read_lines
from ..limits import MAX_CHARACTERS
from ..saved.card import Card
from ..tasks import CASCADE

Inputs = str | PathLike[str] | np.ndarray | Sequence[Any]
FEATURE_SUFFIXES = (*CLIP_SUFFIXES, *HDF5_SUFFIXES, *VIDEO_SUFFIXES, ".pkl", ".pickle", ".gz", ".gzip")
TEXT_SUFFIXES = (".txt", ".gloss", ".text")
HDF5_MAGIC = b"\x89HDF"


def as_items(inputs: Inputs, width: int, task: str | None) -> list[Any]:
    """Paths, lines and arrays. A string is a path if it has a file's suffix or, given alone, names an existing file."""
    if isinstance(inputs, str) and len(inputs) < 250 and inputs.strip() and Path(inputs).exists():
        return [Path(inputs)]
    shape = getattr(inputs, "shape", None)
    alone = isinstance(inputs, str | PathLike) or (shape is not None and (len(shape) != 3 or shape[2] != width))
    items: list[Any] = [inputs] if alone else list(inputs)  # type: ignore[arg-type]
    lines = not alone and task is not None and not task.startswith(("sign", CASCADE))  # even if one ends in ".txt"
    return [Path(item) if _names_file(item) and not (lines and isinstance(item, str)) else item for item in items]


def _names_file(item: object) -> bool:
    return isinstance(item, PathLike) or (isinstance(item, str) and item.endswith(FEATURE_SUFFIXES + TEXT_SUFFIXES))


def is_signed(item: object) -> bool:
    if not isinstance(item, Path):
        return not isinstance(item, str)
    if item == STDIN or item.is_fifo():
        return False
    if item.is_dir() or item.suffix.lower() in FEATURE_SUFFIXES or is_pickle(item):
        return True
    with item.open("rb") as file:
        return file.read(len(HDF5_MAGIC)) == HDF5_MAGIC


def read_text_items(items: Sequence[str | Path]) -> Iterator[tuple[str, str]]:
    lines = [
        (item, number, line)
        for item in items
        for number, line in enumerate(read_lines(item) if isinstance(item, Path) else [item], 1)
    ]
    for index, (item, number, line) in enumerate(lines):
        if len(line) > MAX_CHARACTERS:
            where = f"{item}, line {number}" if isinstance(item, Path) else f"input {index + 1}"
            raise UserError(f"{where}: {len(line):,} characters; the limit is {MAX_CHARACTERS:,}; split the sentence")
        yield str(index), line


def videos_in(path: Path) -> dict[str, Video]:
    """By name: one file, one folder of frames, or all such below a folder."""
    found = find_videos(path) if path.is_dir() else {path.stem: path} if path.suffix.lower() in VIDEO_SUFFIXES else {}
    return {name: Video(file) for name, file in found.items()}


def read_signed_items(
    items: Sequence[Any], card: Card, read_videos: Callable[[dict[str, Video]], Iterator[tuple[str, np.ndarray]]]
) -> Iterator[tuple[str, np.ndarray]]:
    """Checked clips, before the stride. Files are read one clip at a time."""
    for index, item in enumerate(items):
        has_features = (
            isinstance(item, Path | str) and Path(item).is_dir() and files_in(Path(item), CLIP_SUFFIXES + HDF5_SUFFIXES)
        )
        if (
            isinstance(item, Path | str)
            and (card.reads_video or not has_features)
            and (videos := videos_in(Path(item)))
        ):
            yield from read_videos(videos)
        elif card.reads_video:
            raise UserError(
                f"input {index + 1}: this model reads videos, not features; give video files or folders of frames"
            )
        elif isinstance(item, Path | str):
            with open_features(Path(item), PoseOptions(**card.pose)) as clips:
                for name, clip in clips.items():
                    yield name, _checked(clip.load(), clip.where, card)
        else:
            with reading(f"input {index + 1}", "array"):
                yield str(index), _checked(to_array(item), f"input {index + 1}", card)


def _checked(clip: np.ndarray, where: str, card: Card) -> np.ndarray:
    if fault := clip_fault(clip, card.stride) or width_fault(clip.shape, card.feature_width, "the model takes"):
        raise UserError(f"{where}: {fault[0]}; {fault[1]}")
    return clip.astype(np.float32, copy=False)
