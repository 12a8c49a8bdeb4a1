"""Whatever a caller hands to a model is parsed here, once, into lines, clips or segments of a recording."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import h5py

from ..data.feature_files import CLIP_SUFFIXES, HDF5_SUFFIXES, PICKLE_SUFFIXES, holds_features
from ..data.keypoints import is_record
from ..data.safe_load import is_pickle
from ..data.video import VIDEO_SUFFIXES
from ..errors import UserError
from ..files import STDIN
from ..limits import MAX_CHARACTERS
from ..saved.card import Card
from ..tasks import Task, main_task, stages
from .sentence_files import read_sentence_file
from .video_reading import videos_in

FEATURE_SUFFIXES = (*CLIP_SUFFIXES, *HDF5_SUFFIXES, *PICKLE_SUFFIXES, ".gz", ".gzip")
TEXT_SUFFIXES = (".txt", ".gloss", ".text")
LONGEST_NAME = 250  # the system refuses to look for a longer one


@dataclass(frozen=True)
class Line:
    """Text that is never taken for a path."""

    text: str
    id: str | None = None


@dataclass(frozen=True)
class Segment:
    """A video, a folder of frames or a .pose file, whole or between two times in seconds."""

    recording: str | PathLike[str]
    start: float | None = None
    end: float | None = None
    id: str | None = None


@dataclass(frozen=True)
class FeatureFile:
    """A file or folder of named clips, which are read one at a time."""

    path: Path


@dataclass(frozen=True)
class HeldClip:
    values: Any  # an array, a tensor or a Pose
    where: str


@dataclass(frozen=True)
class PoseSpan:
    segment: Segment


Signed = Segment | PoseSpan | FeatureFile | HeldClip
Inputs = Any  # a path, line, array, Pose, Line or Segment, or a sequence of one of these


@dataclass(frozen=True)
class Parsed:
    task: str
    lines: Sequence[Line] = ()
    signed: Sequence[Signed] = ()


def parse_inputs(inputs: Inputs, task: str | None, card: Card) -> Parsed:
    """Without `task`, the kind of input chooses among the model's."""
    items = _as_items(inputs, stages(task)[0] if task else None, card.signs.width)
    kinds = {_is_signed(item) for item in items}
    if len(kinds) > 1:
        raise UserError("the inputs mix features and text; give one kind at a time")
    fitting = [trained for trained in card.tasks if kinds <= {trained.signed}]
    if not fitting or (task and stages(task)[0] not in fitting):
        given, needed = ("features", "text") if True in kinds else ("text", "features")
        raise UserError(
            f"{task or 'this model'} takes {needed}, but the input is {given}; its tasks: {', '.join(card.tasks)}"
        )
    task = task or main_task(fitting).value
    first = stages(task)[0]
    if first.signed:
        return Parsed(
            task, signed=[each for number, item in enumerate(items, 1) for each in _signed(item, number, card)]
        )
    return Parsed(task, lines=[line for number, item in enumerate(items, 1) for line in _lines(item, number, first)])


def _as_items(inputs: Inputs, task: Task | None, width: int) -> list[Any]:
    """A list, in which every path is a Path."""
    if isinstance(inputs, str):
        names_existing = len(inputs) < LONGEST_NAME and bool(inputs.strip()) and Path(inputs).exists()
        is_path = names_existing or _has_suffix(inputs) or (task is not None and task.signed)
        return [Path(inputs) if is_path else inputs]

    def is_path_among_several(item: object) -> bool:
        if not isinstance(item, str):
            return isinstance(item, PathLike)
        return task.signed if task else _has_suffix(item)

    items = list(inputs) if _holds_several(inputs, width) else [inputs]
    return [Path(item) if is_path_among_several(item) else item for item in items]


def _has_suffix(text: str) -> bool:
    return text.endswith(FEATURE_SUFFIXES + VIDEO_SUFFIXES + TEXT_SUFFIXES)


def _holds_several(inputs: Inputs, width: int) -> bool:
    if (shape := getattr(inputs, "shape", None)) is None:
        return hasattr(inputs, "__iter__") and not is_record(inputs)
    return len(shape) == 3 and shape[2] == width  # [clips, steps, width], not one clip's [steps, points, coordinates]


def _is_signed(item: object) -> bool:
    if not isinstance(item, Path):
        return not isinstance(item, str | Line)
    if item == STDIN or item.is_fifo():
        return False
    has_signed_suffix = item.suffix.lower() in FEATURE_SUFFIXES + VIDEO_SUFFIXES
    return item.is_dir() or has_signed_suffix or is_pickle(item) or h5py.is_hdf5(item)


def _lines(item: str | Line | Path, number: int, task: Task) -> list[Line]:
    if isinstance(item, Path):
        read = read_sentence_file(item, task.source)
        lines = list(map(Line, read.lines, read.ids) if read.ids else map(Line, read.lines))
    else:
        lines = [Line(item) if isinstance(item, str) else item]
    for row, line in enumerate(lines, 1):
        if len(line.text) > MAX_CHARACTERS:
            where = f"{item}, sentence {row}" if isinstance(item, Path) else f"input {number}"
            raise UserError(
                f"{where}: {len(line.text):,} characters; the limit is {MAX_CHARACTERS:,}; split the sentence"
            )
    return lines


def _signed(item: object, number: int, card: Card) -> Sequence[Signed]:
    if isinstance(item, Segment):
        is_pose_file = Path(item.recording).suffix.lower() == ".pose" and not card.reads_video
        return [PoseSpan(item) if is_pose_file else item]
    if isinstance(item, Path):
        prefers_features = (
            not card.reads_video
            and item.is_dir()
            and holds_features(item, with_keypoints=bool(card.signs.pose.get("layout")))
        )
        if not prefers_features and (videos := videos_in(item)):
            return [Segment(video.path, id=name) for name, video in videos.items()]
    if card.reads_video:
        raise UserError(f"input {number}: this model reads videos, not features; give video files or folders of frames")
    return [FeatureFile(item) if isinstance(item, Path) else HeldClip(item, f"input {number}")]
