"""Giving each reference its own hypothesis."""

import numpy as np
from rapidfuzz.distance import Indel

from ..errors import Faults, UserError
from ..files import filled_length, natural_order
from .outputs import Sentences

DEVIATIONS = 4  # of a sign test, so lines in the right order are refused less than once in 10,000 files


def in_order_of(references: Sentences, hypotheses: Sentences) -> list[str]:
    """The hypotheses, matched by id where both files have ids, else by line."""
    if references.ids is None or hypotheses.ids is None:
        return _by_line(references, hypotheses)
    if set(hypotheses.ids) != set(references.ids) and hypotheses.ids == list(map(str, range(len(hypotheses.ids)))):
        return _by_line(references, hypotheses)  # these ids are only row numbers
    by_id, faults = dict(zip(hypotheses.ids, hypotheses.lines, strict=True)), Faults()
    for has, lacks in ((references, hypotheses), (hypotheses, references)):
        for name in sorted(set(has.ids or ()) - set(lacks.ids or ())):
            faults.add(lacks.path, f"lacks the id {name}", f"give it the same ids as {has.path}")
    faults.raise_any()
    return [by_id[name] for name in references.ids]


def _by_line(references: Sentences, hypotheses: Sentences) -> list[str]:
    count = len(references.lines)
    if len(hypotheses.lines) < count or filled_length(hypotheses.lines) > count:
        raise UserError(
            f"{hypotheses.path} has {len(hypotheses.lines):,} sentences but {references.path} has "
            f"{count:,}; give one line for each, and mind empty lines, which count"
        )
    if references.ids and _sorted_by_id(hypotheses.lines[:count], references.lines, references.ids):
        raise UserError(
            f"{hypotheses.path}: its lines are sorted by id, but {references.path} has another order; "
            "translate with --json, whose ids are matched"
        )
    return hypotheses.lines[:count]


def _sorted_by_id(hypotheses: list[str], references: list[str], ids: list[str]) -> bool:
    """A feature file's clips are translated in the order of their names, which need not be the table's."""
    by_name = sorted(range(len(ids)), key=lambda row: natural_order(ids[row]))
    gains = np.sign(
        [
            Indel.normalized_similarity(line, references[other]) - Indel.normalized_similarity(line, references[row])
            for row, (line, other) in enumerate(zip(hypotheses, by_name, strict=True))
            if other != row
        ]
    )
    return bool(gains.sum() > DEVIATIONS * np.count_nonzero(gains) ** 0.5)
