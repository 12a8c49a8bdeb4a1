"""Reading and checking all that the user gave for one split."""

from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from ..data.feature_files import open_features
from ..data.poses import PoseOptions
from ..data.video import find_videos
from ..errors import Faults, UserError
from ..limits import MAX_STEPS
from ..text.cleanup import squeeze
from ..text.vocabulary import Vocabulary
from .annotations import Annotations, ImportOptions
from .features import SplitFeatures
from .importers import check_rows, check_sentences, import_annotations
from .lines import read_aligned
from .matching import match_keys
from .videos import count_frames, locate_videos, usual_rate

NO_FEATURES = Path("none")  # ignores the features in a pickle


@dataclass
class SplitFiles:
    annotations: Path
    features: Path | None = None
    mt: list[tuple[Path, Path]] = field(default_factory=list)


@dataclass
class PrepareOptions:
    format: str = "auto"
    importing: ImportOptions = field(default_factory=ImportOptions)
    pose: PoseOptions = field(default_factory=PoseOptions)
    features_by: str = "auto"
    stride: int = 1
    videos: Path | None = None
    frame_rate: float | None = None
    copy_features: bool = False
    vocab_size: int | None = None
    vocabulary: Vocabulary | None = None  # a model's, in place of a new one
    protocol: str | None = None


@dataclass
class ReadSplit:
    annotations: Annotations
    features: SplitFeatures | None
    mt: tuple[list[str], list[str]]
    videos: list[tuple[str, float | None, float | None, int]] = field(default_factory=list)  # path, span, frames


def read_split(
    name: str, files: SplitFiles, options: PrepareOptions, open_files: ExitStack, faults: Faults
) -> ReadSplit:
    mt: tuple[list[str], list[str]] = [], []
    notes = []
    for paths in files.mt:
        with faults.collecting():
            sides = [[squeeze(line) for line in lines] for lines in read_aligned(paths)]
            for lines, path in zip(sides, paths, strict=True):
                check_sentences(lines, (f"{path}, line {number + 1}" for number in range(len(lines))), faults)
            notes += _add_pairs(mt, sides[0], sides[1], paths[0])
    annotations = import_annotations(files.annotations, name, options.format, options.importing)
    if annotations.mt:
        sources, targets = ([squeeze(line) for line in side] for side in zip(*annotations.mt, strict=True))
        check_sentences(sources + targets, [f"{files.annotations}, an MT line"] * (2 * len(sources)), faults)
        notes += _add_pairs(mt, sources, targets, files.annotations)
    annotations.notes += notes
    check_rows(annotations, name, faults)

    path, clips = files.annotations, annotations.clips
    if files.features:
        path = files.features
        clips = None if path == NO_FEATURES else open_files.enter_context(open_features(path, options.pose))
    if clips is None or options.videos:
        return ReadSplit(annotations, None, mt)
    keys = match_keys(annotations, clips, path, options.features_by, faults)
    if unused := len(clips) - len({key for copies in keys for key in copies}):
        annotations.notes.append(f"{unused:,} clips in {path} belong to no row of this split")
    if name != "train" and any(len(copies) > 1 for copies in keys):
        keys = [copies[:1] for copies in keys]
        annotations.notes.append("only each row's first copy is used outside training")
    rows = [[clips[key] for key in copies] for copies in keys]
    return ReadSplit(annotations, SplitFeatures(path, rows, annotations.places, options.stride, faults), mt)


def add_videos(splits: list[ReadSplit], options: PrepareOptions, faults: Faults) -> float:
    """Returns the frame rate at which they will be read."""
    assert options.videos is not None
    available, rate = find_videos(options.videos), options.frame_rate
    for split in splits:
        videos = list(locate_videos(split.annotations, available, options.videos, faults).values())
        rate = rate or usual_rate(videos)
        counts = count_frames(videos, rate, faults)
        split.videos = [
            (str(video.path.resolve()), video.start, video.end, count)
            for video, count in zip(videos, counts, strict=False)
        ]
        for video, count in zip(videos, counts, strict=False) if len(counts) == len(videos) else ():
            if count > MAX_STEPS * options.stride:
                faults.add(
                    video,
                    f"has {count:,} frames",
                    f"the limit for training is {MAX_STEPS:,}; split it, or raise --stride",
                )
        if counts:
            split.annotations.notes.append(f"videos: {min(counts):,} to {max(counts):,} frames at {rate:g} a second")
    return rate or 0.0


def _add_pairs(mt: tuple[list[str], list[str]], sources: list[str], targets: list[str], path: Path) -> list[str]:
    """Returns a note if any pair was left out."""
    empty = []
    for number, (source, target) in enumerate(zip(sources, targets, strict=True), 1):
        if source and target:
            mt[0].append(source)
            mt[1].append(target)
        else:
            empty.append(number)
    if len(empty) == len(sources):
        raise UserError(f"{path}: has no pair with text on both sides; check the paths")
    return (
        [f"{len(empty):,} MT pairs with an empty side are left out, the first at {path}, line {empty[0]}"]
        if empty
        else []
    )


def require_trainable(splits: dict[str, ReadSplit]) -> None:
    sides = {
        name: {"gloss", "text"}.intersection(split.annotations.columns)
        | ({"features"} if split.features or split.videos else set())
        for name, split in splits.items()
    }
    if len(sides["train"]) < 2 and not splits["train"].mt[0]:
        raise UserError(
            f"{splits['train'].annotations.path}: has only {sides['train'].pop()}, so no task can be trained; "
            "add --train-features, or name the other column with --column FIELD=NAME"
        )
    for name, split in splits.items():
        if split.features and not splits["train"].features:
            raise UserError(
                f"{split.features.path}: the {name} split has features but train has none; add --train-features"
            )
    if missing := sorted(sides["train"] - sides["dev"]):
        raise UserError(
            f"{splits['dev'].annotations.path}: has no {missing[0]}, unlike "
            "train; validation needs the same kinds of data"
        )
