"""A prepared split's rows as a model takes them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..data.prepared import Split
from ..data.video_views import Footage, VideoStore
from ..saved.card import Card
from ..tasks import Task


def row_count(split: Split, task: Task) -> int:
    return len(split.mt_sizes) if task is Task.MT else len(split)


def sources_of(split: Split, task: Task, rows: Sequence[int]) -> list[Any]:
    """For a search: clips after the stride, lines, or footage."""
    if task.signed and isinstance(store := split.features, VideoStore):
        return [Footage(store.videos[row], -(-int(store.longest[row]) // split.stride)) for row in rows]
    return split.inputs(task, rows)


def as_seen_by(card: Card, split: Split) -> Split:
    """For training: a copy whose videos are read in this model's way."""
    if card.reads_video and isinstance(split.features, VideoStore):
        return replace(split, features=split.features.seen_as(card.view(), card.signs.frame_rate))
    return split
