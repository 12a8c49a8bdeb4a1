"""Reading and checking all that the user gave for each split."""

from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..data.clip import Clip
from ..data.pose_survey import survey
from ..data.poses import PoseFormat, PoseOptions
from ..data.video import find_videos
from ..errors import Faults, UserError
from ..limits import MAX_STEPS
from ..text.vocabulary import Vocabulary
from .annotations import Annotations, ImportOptions, join_annotations
from .features import SplitFeatures
from .importers import check_rows, import_annotations
from .matching import Rows
from .parallel import ParallelText
from .selection import rows_of_split
from .sentence_limits import SentenceLimits
from .sources import ClipFinder, RowClips, Source, pair_sources
from .spans import parse_span
from .unread import report_unread
from .videos import count_frames, locate_videos, usual_rate


@dataclass
class SplitFiles:
    annotations: list[Path]
    features: list[Path] = field(default_factory=list)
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
    model_pose: PoseFormat | None = None  # how that model reads poses
    protocol: str | None = None


@dataclass
class ReadSplit:
    annotations: Annotations
    mt: ParallelText
    sources: list[Source]
    features: SplitFeatures | None = None
    videos: list[tuple[str, float | None, float | None, int]] = field(default_factory=list)  # path, span, frames
    recordings: dict[str, str] = field(default_factory=dict)  # each video file's fingerprint


def read_split(
    name: str, files: SplitFiles, options: PrepareOptions, limits: SentenceLimits, faults: Faults
) -> ReadSplit:
    """Its rows and MT pairs. Clips are added once all splits' ids are known."""
    mt = ParallelText()
    for source, target in files.mt:
        with faults.collecting():
            mt.read(source, target, limits)
    parts = []
    for path in files.annotations:
        whole = import_annotations(path, name, options.format, options.importing)
        report_unread(whole, options.importing.columns, faults)
        parts.append(Rows(name, whole, rows_of_split(whole, name)))
        if whole.mt:
            mt.take(whole.mt, path, limits)
    annotations = join_annotations([part.whole.select(part.numbers) for part in parts])
    annotations.notes += mt.notes
    check_rows(annotations, name, limits, faults)
    return ReadSplit(annotations, mt, [] if options.videos else pair_sources(parts, files.features))


def add_features(splits: list[ReadSplit], options: PrepareOptions, open_files: ExitStack, faults: Faults) -> PoseFormat:
    """Returns how poses are read, which the first split decides."""
    finder = ClipFinder((source for split in splits for source in split.sources), open_files)
    pose, rate = None, options.frame_rate
    if model := options.model_pose:  # unless flags say otherwise, the clips become what that model reads
        rate = rate or model.rate
        if not model.points and options.pose == PoseOptions() and rate == model.rate:
            pose = model
    for split in (split for split in splits if split.sources):
        with faults.collecting():
            found, paths = [], []
            for source in split.sources:
                found += finder.find(source, options.features_by, split.annotations.notes, faults)
                paths += [path for path in source.paths if path not in paths]
            pose = pose or survey(options.pose, rate, [clip for row in found for clip in row.copies[:1]])
            rows = [_as_read(clips, split.annotations, row, pose, faults) for row, clips in enumerate(found)]
            split.features = SplitFeatures(paths, rows, split.annotations.places, options.stride, faults)
    return pose or survey(options.pose, None, [])


def _as_read(clips: RowClips, annotations: Annotations, row: int, pose: PoseFormat, faults: Faults) -> list[Clip]:
    """A row's copies, with their treatment and span. Plain features that bear a row's id were extracted for it."""
    span = None
    if clips.may_be_whole and (pose.rate or pose.layout or not clips.named_by_id):
        start, end = (
            annotations.columns[name][row] if name in annotations.columns else "" for name in ("start", "end")
        )
        if not (span := parse_span(start, end, annotations.places[row], faults)):
            return []
    keeps_bytes = not (span or pose.changes_arrays)
    return [replace(clip, pose=pose, span=span, offset=clip.offset if keeps_bytes else None) for clip in clips.copies]


def add_videos(splits: list[ReadSplit], options: PrepareOptions, faults: Faults) -> float:
    """Returns the frame rate at which they will be read."""
    assert options.videos is not None
    available, rate = find_videos(options.videos), options.frame_rate
    for split in splits:
        videos = list(locate_videos(split.annotations, available, options.videos, faults).values())
        rate = rate or usual_rate(videos)
        counts = count_frames(videos, rate, faults)
        if len(counts) < len(videos):  # some are unreadable, and in `faults`
            continue
        for video, count in zip(videos, counts, strict=True):
            path = str(video.path.resolve())
            split.videos.append((path, video.start, video.end, count))
            if path not in split.recordings:
                split.recordings[path] = video.fingerprint()
            if count > MAX_STEPS * options.stride:
                faults.add(
                    video,
                    f"has {count:,} frames",
                    f"the limit for training is {MAX_STEPS:,}; split it, or raise --stride",
                )
        if counts:
            split.annotations.notes.append(f"videos: {min(counts):,} to {max(counts):,} frames at {rate:g} a second")
    return rate or 0.0


def require_trainable(splits: dict[str, ReadSplit]) -> None:
    sides = {
        name: {"gloss", "text"}.intersection(split.annotations.columns)
        | ({"features"} if split.features or split.videos else set())
        for name, split in splits.items()
    }
    if len(sides["train"]) < 2 and not splits["train"].mt:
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
        remedy = "add --dev-features" if missing[0] == "features" else f"add it, or `--column {missing[0]}=`"
        raise UserError(
            f"{splits['dev'].annotations.path}: has no {missing[0]}, unlike train; "
            f"validation needs the same kinds of data, so {remedy}"
        )
