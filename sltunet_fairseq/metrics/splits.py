"""Scoring one split of a table that holds several."""

from dataclasses import replace

from ..errors import UserError
from ..flags import require_choice
from ..ids import NameIndex
from .pairing import is_row_numbered
from .sentences import Sentences

ALL = "all"


def choose_split(references: Sentences, hypotheses: Sentences, split: str | None) -> str:
    """The split that was named, or else the only one that the hypotheses can be for."""
    if references.splits is None:
        if split not in (None, ALL):
            raise UserError(f"{references.path}: has no split column; leave out --split")
        return ALL
    names = list(dict.fromkeys(references.splits))
    if split is not None:
        require_choice("split", split, [*names, ALL])
        return split
    fitting = [name for name in names if len(names) == 1 or _could_be_for(only_split(references, name), hypotheses)]
    if len(fitting) != 1:
        raise UserError(
            f"{references.path}: its split column holds {', '.join(names)}, and {hypotheses.path} is not plainly "
            "for one of them; say which to score with --split"
        )
    return fitting[0]


def only_split(sentences: Sentences, split: str) -> Sentences:
    if sentences.splits is None:
        return sentences
    if split == ALL and sentences.ids and len(set(sentences.ids)) < len(sentences.ids):
        raise UserError(f"{sentences.path}: its splits share ids; score one at a time, with --split")
    return sentences.take([row for row, name in enumerate(sentences.splits) if split in (name, ALL)])


def without_other_splits(references: Sentences, hypotheses: Sentences, split: str) -> Sentences:
    """The hypotheses, without those for rows that the references put in other splits."""
    if references.splits is None or split == ALL or hypotheses.splits is not None:
        return only_split(hypotheses, split)
    if references.ids and _has_real_ids(hypotheses):
        anywhere, here = NameIndex(references.ids), NameIndex(only_split(references, split).ids or ())
        elsewhere = [bool(anywhere.candidates(name)) and not here.candidates(name) for name in hypotheses.ids or ()]
        return hypotheses.take([row for row, foreign in enumerate(elsewhere) if not foreign])
    if hypotheses.ids is None and len(hypotheses.lines) == len(references.lines):
        return only_split(replace(hypotheses, splits=references.splits), split)
    return hypotheses


def _has_real_ids(hypotheses: Sentences) -> bool:
    return hypotheses.ids is not None and not is_row_numbered(hypotheses)


def _could_be_for(split: Sentences, hypotheses: Sentences) -> bool:
    if split.ids and _has_real_ids(hypotheses):
        return bool(NameIndex(split.ids).pair(hypotheses.ids or ()))
    return len(split.lines) == len(hypotheses.lines)
