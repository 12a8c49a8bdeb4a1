"""What `sltunet prepare` tells about the data that it accepted."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..text.cleanup import wording
from ..text.vocabulary import UNK, Vocabulary
from .annotations import Annotations
from .features import SplitFeatures

NAMED = 3


def _range(lengths: Sequence[int] | np.ndarray) -> str:
    return f"{np.min(lengths):,} to {np.max(lengths):,}, mean {np.mean(lengths):.1f}"


def _rows(annotations: Annotations, flagged: Sequence[bool]) -> str:
    names = [name for name, hit in zip(annotations.columns["id"], flagged, strict=True) if hit]
    return f"{len(names):,}" + (f" ({', '.join(names[:NAMED])}{', ...' * (len(names) > NAMED)})" if names else "")


def describe_split(
    annotations: Annotations, features: SplitFeatures | None, vocabulary: Vocabulary, stride: int
) -> Iterator[str]:
    if features:
        steps = [-(-clip.shape[0] // stride) for clip in features.clips]
        yield f"features: {len(steps):,} clips of width {features.clips[0].shape[1]}; steps {_range(steps)}"
    for side in ("gloss", "text"):
        if side not in annotations.columns:
            continue
        lines = annotations.columns[side]
        encoded = [
            ids
            for start in range(0, len(lines), 10_000)
            for ids in vocabulary.encode(lines[start : start + 10_000], side)
        ]
        tokens = [len(ids) - 1 for ids in encoded]
        unknown = np.count_nonzero(np.concatenate(encoded) == UNK) / sum(tokens)
        yield f"{side}: tokens {_range(tokens)}; unknown {unknown:.2%}"
        if not all(lines):
            yield (
                f"rows without {side}, which serve the other tasks only: "
                f"{_rows(annotations, [not line for line in lines])}"
            )
        if side == "gloss" and features:
            room = [
                -(-min(clip.shape[0] for clip in row) // stride) + 1 for row in features.rows
            ]  # the tag is a step too
            short = [steps < len(vocabulary.ctc_labels(ids)) for steps, ids in zip(room, encoded, strict=True)]
            yield f"clips too short for CTC: {_rows(annotations, short)}"
    yield from annotations.notes


def describe_overlap(
    held_out: tuple[Annotations, SplitFeatures | None], train: tuple[Annotations, SplitFeatures | None]
) -> Iterator[str]:
    def traits(annotations: Annotations, features: SplitFeatures | None) -> dict[str, Sequence[object]]:
        found: dict[str, Sequence[object]] = {}
        ids = annotations.columns["id"]
        if not all(name.isdecimal() for name in ids):  # row numbers begin anew in each split
            found["id"] = ids
        found |= {side: annotations.columns[side] for side in ("gloss", "text") if side in annotations.columns}
        return found | ({"features": [row[0].checksum for row in features.rows]} if features else {})

    trained = {name: set(values) - {""} for name, values in traits(*train).items()}
    for name, values in traits(*held_out).items():
        if name in trained:
            yield f"rows whose {name} also {'occur' if name == 'features' else 'occurs'} in train: " + _rows(
                held_out[0], [value in trained[name] for value in values]
            )


def describe_mt_overlap(held_out: Annotations, mt_targets: Sequence[str]) -> Iterator[str]:
    if mt_targets and "text" in held_out.columns:
        wordings = list(map(wording, held_out.columns["text"]))
        found = set(wordings).intersection(map(wording, mt_targets))
        yield "rows whose text is also an MT target: " + _rows(held_out, [each in found for each in wordings])
