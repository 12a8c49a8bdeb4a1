"""From the user's files to one checked, trainable folder."""

import csv
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save

from ..data import prepared
from ..data.feature_files import open_features
from ..data.poses import PoseOptions
from ..data.video import find_videos
from ..errors import Faults, UserError
from ..files import replacing, require_vacant, write_json, write_lines
from ..limits import MAX_STEPS
from ..metrics.protocols import default_protocols
from ..text.cleanup import squeeze
from ..text.learn import learn_vocabulary
from ..text.vocabulary import Vocabulary
from .annotations import Annotations, ImportOptions
from .features import SplitFeatures, common_width
from .importers import check_rows, check_sentences, import_annotations
from .lines import read_aligned
from .matching import match_keys
from .summary import describe_overlap, describe_split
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
class _Split:
    annotations: Annotations
    features: SplitFeatures | None
    mt: tuple[list[str], list[str]]
    videos: list[tuple[str, float | None, float | None, int]] = field(default_factory=list)  # path, span, frames


def prepare(folder: Path, files: dict[str, SplitFiles], options: PrepareOptions, overwrite: bool = False) -> list[str]:
    """Check everything, then write `folder`. Returns the summary's lines."""
    if not (overwrite and (folder / prepared.MANIFEST).is_file()):
        require_vacant(folder)
    faults, splits = Faults(), {}
    inputs = [
        path for given in files.values() for path in (given.annotations, given.features, *sum(given.mt, ())) if path
    ]
    if inside := [path for path in inputs if path.resolve().is_relative_to(folder.resolve())]:
        raise UserError(f"{inside[0]}: lies inside {folder}, which would be replaced; choose another folder")
    with ExitStack() as open_files:
        for name, given in files.items():
            with faults.collecting():
                splits[name] = _read_split(name, given, options, open_files, faults)
        frame_rate = _add_videos(list(splits.values()), options, faults) if options.videos else 0.0
        width = common_width([split.features for split in splits.values() if split.features], faults)
        faults.raise_any()
        _require_trainable(splits)
        train = splits["train"]
        glosses, texts = (train.annotations.columns.get(side, []) for side in ("gloss", "text"))
        manifest: dict[str, Any] = {
            "format": prepared.FORMAT,
            "version": prepared.VERSION,
            "feature_width": width,
            "stride": options.stride,
            "frame_rate": frame_rate,
            "pose": asdict(options.pose),
            "protocols": default_protocols(texts or train.mt[1], options.protocol or train.annotations.protocol),
        }
        vocabulary = options.vocabulary or learn_vocabulary(
            glosses, texts, train.mt if train.mt[0] else (), options.vocab_size
        )
        with replacing(folder) as scratch:
            scratch.mkdir()
            manifest["splits"] = {
                name: _write_split(scratch / name, split, vocabulary, width, options.copy_features)
                for name, split in splits.items()
            }
            write_json(scratch / prepared.VOCABULARY, vocabulary.to_json())
            write_json(scratch / prepared.MANIFEST, manifest)
    return _summary(splits, vocabulary, manifest, options)


def _read_split(name: str, files: SplitFiles, options: PrepareOptions, open_files: ExitStack, faults: Faults) -> _Split:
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
        return _Split(annotations, None, mt)
    keys = match_keys(annotations, clips, path, options.features_by, faults)
    if unused := len(clips) - len({key for copies in keys for key in copies}):
        annotations.notes.append(f"{unused:,} clips in {path} belong to no row of this split")
    if name != "train" and any(len(copies) > 1 for copies in keys):
        keys = [copies[:1] for copies in keys]
        annotations.notes.append("only each row's first copy is used outside training")
    rows = [[clips[key] for key in copies] for copies in keys]
    return _Split(annotations, SplitFeatures(path, rows, annotations.places, options.stride, faults), mt)


def _add_videos(splits: list[_Split], options: PrepareOptions, faults: Faults) -> float:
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


def _require_trainable(splits: dict[str, _Split]) -> None:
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
            f"{splits['dev'].annotations.path}: has no {missing[0]}, unlike train; validation needs the same kinds of data"
        )


def _write_split(prefix: Path, split: _Split, vocabulary: Vocabulary, width: int, copy: bool) -> dict[str, Any]:
    columns = split.annotations.columns
    kept = [column for column in prepared.COLUMNS if column in columns]
    for column in kept:
        write_lines(prefix.with_suffix(f".{column}"), columns[column])
    if "video" in columns:
        with prefix.with_suffix(".clips.tsv").open("w", encoding="utf-8", newline="") as file:
            fields = [name for name in ("id", "video", "start", "end") if name in columns]
            csv.writer(file, "excel-tab").writerows([fields, *zip(*(columns[name] for name in fields), strict=True)])
    if split.videos:
        write_json(prefix.with_suffix(".videos"), split.videos)
    sizes = []
    for (side, suffix), lines in zip(prepared.MT_FILES.items(), split.mt, strict=True):
        sizes.append(vocabulary.count(lines, side))
        if lines:
            write_lines(prefix.with_suffix(f".{suffix}"), lines)
    entry, index = None, {"mt_sizes": np.maximum(*sizes)}
    if split.features:
        entry, clips = split.features.store(prefix.with_suffix(".features"), prefix.parent, copy)
        index |= clips | (split.features.statistics(width) if prefix.name == "train" else {})
    prefix.with_suffix(".index").write_bytes(save(index))
    return {"rows": len(split.annotations), "columns": kept, "mt_pairs": len(split.mt[0]), "features": entry}


def _summary(
    splits: dict[str, _Split], vocabulary: Vocabulary, manifest: dict[str, Any], options: PrepareOptions
) -> list[str]:
    lines = [f"vocabulary {vocabulary.fingerprint}; scored by {' and '.join(manifest['protocols'].values())}"]
    train = splits["train"]
    for name, split in splits.items():
        lines.append(
            f"{name}: {len(split.annotations):,} rows" + (f", {len(split.mt[0]):,} MT pairs" if split.mt[0] else "")
        )
        details = list(describe_split(split.annotations, split.features, vocabulary, options.stride))
        if split.features and split.features.in_place and not options.copy_features:
            details.append(f"features are read from {split.features.path}, which must stay as it is")
        if name != "train":
            details += describe_overlap((split.annotations, split.features), (train.annotations, train.features))
        lines += [f"  {detail}" for detail in details]
    return lines
