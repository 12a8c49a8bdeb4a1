"""Decoding with a CTC head alone, and placing known labels in time. The blank is the last class."""

import math
from collections import defaultdict
from itertools import groupby

import numpy as np

from ..nn.ctc_loss import steps_needed
from ..nn.network import Emissions

MARGIN = 12.0  # a class this far below a step's best, in log-probability, extends no prefix


def log_probs_by_clip(emissions: Emissions) -> list[np.ndarray]:
    """[steps, classes] each"""
    return np.split(emissions.logits.float().log_softmax(1).cpu().numpy(), np.cumsum(emissions.lengths)[:-1])


def greedy(log_probs: np.ndarray) -> tuple[list[int], float]:
    blank = log_probs.shape[1] - 1
    return [label for label, _ in groupby(log_probs.argmax(1).tolist()) if label != blank], float(
        log_probs.max(1).sum()
    )


def _add(first: float, second: float) -> float:
    high, low = max(first, second), min(first, second)
    return high if low == -math.inf else high + math.log1p(math.exp(low - high))


def prefix_beam_search(log_probs: np.ndarray, width: int) -> list[tuple[list[int], float]]:
    """Label sequences and their log-probabilities, the best first. A width of one is greedy search."""
    if width == 1:
        return [greedy(log_probs)]
    # A prefix's log-probability over the paths that end in a blank, and over those that end in its last label.
    beam: list[tuple[tuple[int, ...], list[float]]] = [((), [0.0, -math.inf])]
    for step in log_probs:
        likely = np.flatnonzero(step[:-1] > step.max() - MARGIN)
        likely = likely[np.argsort(-step[likely])[:width]]
        candidates = list(zip(likely.tolist(), step[likely].tolist(), strict=True))
        grown: dict[tuple[int, ...], list[float]] = defaultdict(lambda: [-math.inf, -math.inf])
        for prefix, (in_blank, in_label) in beam:
            either, same = _add(in_blank, in_label), grown[prefix]
            same[0] = either + float(step[-1])
            if prefix:
                same[1] = _add(same[1], in_label + float(step[prefix[-1]]))
            for label, score in candidates:
                longer = grown[(*prefix, label)]
                longer[1] = _add(longer[1], (in_blank if prefix[-1:] == (label,) else either) + score)
        beam = sorted(grown.items(), key=lambda entry: -_add(*entry[1]))[:width]
    return [(list(prefix), total) for prefix, ends in beam if (total := _add(*ends)) > -math.inf]


def align(log_probs: np.ndarray, labels: np.ndarray) -> np.ndarray | None:
    """[labels, 2]: the first step of each label on the likeliest path, and the step after its last."""
    if not len(labels) or steps_needed(labels) > len(log_probs):
        return None
    states = np.full(2 * len(labels) + 1, log_probs.shape[1] - 1)
    states[1::2] = labels
    cannot_skip = np.append([True, True], states[2:] == states[:-2])
    best, moves = np.append(0.0, np.full(len(states) - 1, -np.inf)), []
    for step in log_probs[:, states]:
        padded = np.append([-np.inf, -np.inf], best)
        from_previous = padded[1:-1]
        by_skipping = np.where(cannot_skip, -np.inf, padded[:-2])
        origins = np.stack([best, from_previous, by_skipping])
        moves.append(origins.argmax(0))
        best = origins.max(0) + step
    state, path = len(states) - 1 - int(best[-2] > best[-1]), []
    for move in reversed(moves):
        path.append(state)
        state -= move[state]
    own = np.arange(1, len(states), 2)
    return np.stack([np.searchsorted(path[::-1], own, side) for side in ("left", "right")], axis=1)
