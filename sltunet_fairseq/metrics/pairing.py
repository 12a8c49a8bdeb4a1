"""Giving each reference its own hypothesis."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from rapidfuzz.distance import Indel

from ..errors import Faults, UserError
from ..files import filled_length, natural_order
from ..ids import NameIndex
from .sentences import Sentences

DEVIATIONS = 4  # of a sign test, so lines in the right order are refused less than once in 10,000 files
CHANCE_SIMILARITY = 0.6  # unrelated sentences in one language share less than this part of their letters


def in_order_of(references: Sentences, hypotheses: Sentences) -> Sentences:
    """The hypotheses, matched by id where both sides have ids, else by line."""
    if references.ids is None or hypotheses.ids is None:
        return _by_line(references, hypotheses)
    if is_row_numbered(hypotheses) and references.ids != _row_numbers(hypotheses):
        return _by_row_number(references, hypotheses)
    return _by_id(references, hypotheses)


def is_row_numbered(hypotheses: Sentences) -> bool:
    return hypotheses.named_by_model and set(hypotheses.ids or ()) == set(_row_numbers(hypotheses))


def _row_numbers(sentences: Sentences) -> list[str]:
    return [str(row) for row in range(len(sentences.lines))]


def _by_id(references: Sentences, hypotheses: Sentences) -> Sentences:
    wanted, given = references.ids or [], hypotheses.ids or []
    wanted_names, given_names = NameIndex(wanted), NameIndex(given)
    partners = given_names.pair(wanted)
    missing = [name for name in wanted if name not in partners]
    spare = sorted(set(given).difference(partners.values()))
    if hypotheses.omits_empty and not spare and 2 * len(missing) <= len(wanted):
        hypotheses = replace(hypotheses, lines=hypotheses.lines + [""] * len(missing), ids=given + missing)
        partners |= {name: name for name in missing}
        missing = []

    faults = Faults()
    for has, lacks, names, its_names in (
        (references, hypotheses, missing, given_names),
        (hypotheses, references, spare, wanted_names),
    ):
        for name in names:
            cause = its_names.near_miss(name)
            problem = f"lacks the id {name}" + (f", and {cause}" if cause else "")
            faults.add(lacks.path, problem, f"give it the same ids as {has.path}")
    faults.raise_any()
    row_of = {name: row for row, name in enumerate(hypotheses.ids or ())}
    return hypotheses.take([row_of[partners[name]] for name in wanted])


def _by_row_number(references: Sentences, hypotheses: Sentences) -> Sentences:
    """A feature file may number its clips by the table's rows. So did `translate --json` once, for plain lines."""
    numbers = NameIndex(_row_numbers(hypotheses))
    if any(numbers.candidates(name) or numbers.near_miss(name) for name in references.ids or ()):
        raise UserError(
            f"{hypotheses.path}: its ids 0 to {len(hypotheses.lines) - 1} may be row numbers, and the ids of "
            f"{references.path} are numbers too; give plain lines to match by row, or id|sentence lines to match by id"
        )
    row_of = {name: row for row, name in enumerate(hypotheses.ids or ())}
    return _by_line(references, hypotheses.take([row_of[number] for number in _row_numbers(hypotheses)]))


def plainly_match_by_id(references: Sentences, hypotheses: Sentences) -> bool:
    """Whether both sides have the same ids, and the sentences resemble each other more by id than by row."""
    if not references.ids or sorted(references.ids) != sorted(hypotheses.ids or ()):
        return False
    by_id = dict(zip(hypotheses.ids or (), hypotheses.lines, strict=True))
    by_row = [by_id[number] for number in _row_numbers(hypotheses)]
    gains = _similarities([by_id[name] for name in references.ids], references.lines)
    return bool(gains.sum() >= _similarities(by_row, references.lines).sum())


def _by_line(references: Sentences, hypotheses: Sentences) -> Sentences:
    count = len(references.lines)
    filled = filled_length(hypotheses.lines) if hypotheses.ids is None else len(hypotheses.lines)
    if len(hypotheses.lines) < count or filled > count:
        raise UserError(
            f"{hypotheses.path} has {len(hypotheses.lines):,} sentences but {references.path} has "
            f"{count:,}; give one line for each, and mind empty lines, which count"
        )
    hypotheses = hypotheses.take(range(count))
    if line := _shifted_by_empty_line(hypotheses.lines, references.lines):
        raise UserError(
            f"{hypotheses.path} and {references.path} have empty lines in different places, from line {line} on, "
            "and their sentences seem shifted; delete the empty lines that stand for no sentence"
        )
    if references.ids and _sorted_by_id(hypotheses.lines, references.lines, references.ids):
        raise UserError(
            f"{hypotheses.path}: its lines are sorted by id, but {references.path} has another order; "
            "translate with --json, whose ids are matched"
        )
    return hypotheses


def _shifted_by_empty_line(hypotheses: list[str], references: list[str]) -> int | None:
    """The first line that is empty on one side only, if the sentences match better without the empty lines."""
    written, wanted = ([line for line in lines if line.strip()] for lines in (hypotheses, references))
    if len(written) != len(wanted):
        return None
    one_sided = [bool(line.strip()) != bool(other.strip()) for line, other in zip(hypotheses, references, strict=True)]
    if not any(one_sided):
        return None
    filled_pairs = [bool(line.strip()) for line in references]
    as_given = _similarities(hypotheses, references)[filled_pairs].sum()
    # Closing the gaps makes pairs of lines that had no partner, which adds a little even if they are unrelated.
    gain = _similarities(written, wanted).sum() - as_given
    return one_sided.index(True) + 1 if gain > CHANCE_SIMILARITY * sum(one_sided) / 2 else None


def _sorted_by_id(hypotheses: list[str], references: list[str], ids: list[str]) -> bool:
    """A feature file's clips are translated in the order of their names, which need not be the table's."""
    by_name = sorted(range(len(ids)), key=lambda row: natural_order(ids[row]))
    as_sorted = _similarities(hypotheses, [references[row] for row in by_name])
    gains = np.sign(as_sorted - _similarities(hypotheses, references))
    return bool(gains.sum() > DEVIATIONS * np.count_nonzero(gains) ** 0.5)


def _similarities(hypotheses: Sequence[str], references: Sequence[str]) -> np.ndarray:
    return np.array([Indel.normalized_similarity(*pair) for pair in zip(hypotheses, references, strict=True)])
