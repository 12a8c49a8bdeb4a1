"""What the training data shows of each task's lengths, as bounds for the search and for its inputs."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..data.prepared import Split
from ..tasks import Task
from ..text import AnyVocabulary
from .card import CLIP_STEPS, ByTask

LOOP_WORDS, LOOP_TIMES = 3, 3  # an output loops if the same three words stand in it three times
USUAL_LOOPS = 0.01  # where more of the training targets loop, outputs may too
COVERED, LEAST_SLACK = 0.995, 10  # the share of training targets within the bound, and the fewest units of room
SAMPLED_ROWS = 20_000


def loops(sentence: str) -> bool:
    words = sentence.split()
    phrases = Counter(zip(*(words[start:] for start in range(LOOP_WORDS)), strict=False))
    return max(phrases.values(), default=0) >= LOOP_TIMES


def learn_bounds(train: Split, vocabulary: AnyVocabulary, tasks: Sequence[Task]) -> ByTask:
    found = {task.value: _bounds_of(train, vocabulary, task) for task in tasks if task in train.tasks}
    return {task: bounds for task, bounds in found.items() if bounds}


def _bounds_of(train: Split, vocabulary: AnyVocabulary, task: Task) -> dict[str, Any]:
    lines = train.references(task) or ()
    rows = [row for row in range(0, len(lines), len(lines) // SAMPLED_ROWS + 1) if lines[row]]
    if not rows:
        return {}
    targets = [lines[row] for row in rows]
    target_lengths = vocabulary.count(targets, task.target)
    if task.signed and train.features:
        source_lengths = -(-train.features.longest[rows] // train.stride)
    else:
        source_lengths = vocabulary.count(train.inputs(task, rows), task.source)
    slope = round(float(target_lengths.sum() / source_lengths.sum()), 3)
    slack = np.quantile(target_lengths - slope * source_lengths, COVERED, method="higher")
    bounds: dict[str, Any] = {
        "max_len_a": slope,
        "max_len_b": max(LEAST_SLACK, int(np.ceil(slack))),
        "allow_loops": sum(map(loops, targets)) > USUAL_LOOPS * len(targets),
    }
    if task.signed and train.features:
        bounds[CLIP_STEPS] = [int(train.features.longest.min()), int(train.features.longest.max())]
    return bounds
