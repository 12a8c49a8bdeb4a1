"""What `sltunet prepare` tells about the data that it accepted."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from ..data.poses import PoseFormat
from ..text.cleanup import wording
from ..text.vocabulary import UNK, Vocabulary
from .annotations import Annotations
from .features import SplitFeatures
from .splits import PrepareOptions, ReadSplit

NAMED = 3
LINES_AT_ONCE = 10_000


def summarize(
    splits: dict[str, ReadSplit], vocabulary: Vocabulary, protocols: dict[str, str], options: PrepareOptions
) -> Iterator[str]:
    yield f"vocabulary {vocabulary.fingerprint}; scored by {' and '.join(protocols.values())}"
    train = splits["train"]
    held_out = {name: split.annotations.columns.get("text", []) for name, split in splits.items() if name != "train"}
    wordings = {name: list(map(wording, texts)) for name, texts in held_out.items() if texts and train.mt}
    mt_targets = set().union(*wordings.values()).intersection(map(wording, train.mt.targets)) if wordings else set()
    for name, split in splits.items():
        yield f"{name}: {len(split.annotations):,} rows" + (f", {len(split.mt):,} MT pairs" if split.mt else "")
        details = list(_describe_split(split.annotations, split.features, vocabulary, options.stride))
        if split.features and split.features.in_place and not options.copy_features:
            details.append(f"features are read from {split.features.path}, which must stay as it is")
        if name != "train":
            details += _describe_overlap(split, train)
        if name in wordings:
            flagged = [each in mt_targets for each in wordings[name]]
            details.append(f"rows whose text is also an MT target: {_rows(split.annotations, flagged)}")
        yield from (f"  {detail}" for detail in details)


def _range(lengths: Sequence[int] | np.ndarray) -> str:
    return f"{np.min(lengths):,} to {np.max(lengths):,}, mean {np.mean(lengths):.1f}"


def _rows(annotations: Annotations, flagged: Sequence[bool]) -> str:
    names = [name for name, hit in zip(annotations.columns["id"], flagged, strict=True) if hit]
    return f"{len(names):,}" + (f" ({', '.join(names[:NAMED])}{', ...' * (len(names) > NAMED)})" if names else "")


def _describe_split(
    annotations: Annotations, features: SplitFeatures | None, vocabulary: Vocabulary, stride: int
) -> Iterator[str]:
    if features:
        steps = [math.ceil(clip.shape[0] / stride) for clip in features.clips]
        yield f"features: {len(steps):,} clips of width {features.clips[0].shape[1]}; steps {_range(steps)}"
        yield from _describe_poses(features.clips[0].clip.pose)
    for side in ("gloss", "text"):
        if side not in annotations.columns:
            continue
        lines = annotations.columns[side]
        encoded = []
        for start in range(0, len(lines), LINES_AT_ONCE):
            encoded += vocabulary.encode(lines[start : start + LINES_AT_ONCE], side)
        tokens = [len(ids) - 1 for ids in encoded]
        unknown = np.count_nonzero(np.concatenate(encoded) == UNK) / sum(tokens)
        yield f"{side}: tokens {_range(tokens)}; unknown {unknown:.2%}"
        if not all(lines):
            yield (
                f"rows without {side}, which serve the other tasks only: "
                f"{_rows(annotations, [not line for line in lines])}"
            )
        if side == "gloss" and features:
            shortest = [min(clip.shape[0] for clip in row) for row in features.rows]
            room = [math.ceil(steps / stride) + 1 for steps in shortest]  # the tag is a step too
            short = [steps < len(vocabulary.ctc_labels(ids)) for steps, ids in zip(room, encoded, strict=True)]
            yield f"clips too short for CTC: {_rows(annotations, short)}"
    yield from annotations.notes


def _describe_poses(pose: PoseFormat) -> Iterator[str]:
    if pose.points:
        parts = Counter(name.partition("/")[0] for name in pose.points)
        yield f"poses: {pose.layout}, with the points {', '.join(f'{part} {size}' for part, size in parts.items())}"
    elif pose.fills_arrays:
        yield f"NaN is filled in ({pose.pose_missing}); for the pose front end, name the points with --pose-layout"
    if pose.rate:
        yield f"clips are at {pose.rate:g} frames a second; files that state another rate were resampled"


def _describe_overlap(held_out: ReadSplit, train: ReadSplit) -> Iterator[str]:
    trained = {name: set(values) - {""} for name, values in _traits(train).items()}
    for name, values in _traits(held_out).items():
        if name in trained:
            rows = _rows(held_out.annotations, [value in trained[name] for value in values])
            yield f"rows whose {name} also {'occur' if name == 'features' else 'occurs'} in train: {rows}"


def _traits(split: ReadSplit) -> dict[str, Sequence[object]]:
    """What a row is recognised by in another split."""
    columns = split.annotations.columns
    traits: dict[str, Sequence[object]] = {name: columns[name] for name in ("id", "gloss", "text") if name in columns}
    if all(name.isdecimal() for name in columns["id"]):  # row numbers begin anew in each split
        del traits["id"]
    if split.features:
        traits["features"] = [row[0].checksum for row in split.features.rows]
    return traits
