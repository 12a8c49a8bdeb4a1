"""Outputs or references, with whatever their source says about them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from ..errors import UserError

VOTERS = 2000
NumberedLines = list[tuple[int, str]]  # a file's filled lines


@dataclass
class Sentences:
    path: Path
    lines: list[str]
    ids: list[str] | None = None
    candidates: list[list[str]] | None = None  # each row's n-best list
    splits: list[str] | None = None  # a table's split column
    named_by_model: bool = False  # the ids are a model's inputs, so 0, 1, 2 and so on may be only row numbers
    omits_empty: bool = False  # the format has no way to write an empty sentence

    def take(self, rows: Sequence[int]) -> "Sentences":
        def chosen[T](column: list[T] | None) -> list[T] | None:
            return None if column is None else [column[row] for row in rows]

        lines = [self.lines[row] for row in rows]
        return replace(
            self, lines=lines, ids=chosen(self.ids), candidates=chosen(self.candidates), splits=chosen(self.splits)
        )


def require_distinct(places: Iterable[str], ids: Sequence[str], splits: Sequence[str] | None = None) -> None:
    """Two splits may use the same id."""
    seen = set()
    for place, name, split in zip(places, ids, splits or [""] * len(ids), strict=True):
        if not name:
            raise UserError(f"{place}: has no id, unlike the other rows; give every row an id")
        if (split, name) in seen:
            raise UserError(f"{place}: the id {name} occurs twice; keep one")
        seen.add((split, name))


def with_ids(path: Path, rows: Sequence[tuple[int, str, str]]) -> Sentences:
    """From each row's line number, id and sentence."""
    ids = [name for _, name, _ in rows]
    require_distinct((f"{path}, line {number}" for number, _, _ in rows), ids)
    return Sentences(path, [sentence for _, _, sentence in rows], ids)


def most(votes: Iterable[object]) -> bool:
    """A format is told by most of a file's first lines, so that one damaged line is reported and not taken for text."""
    counted = list(map(bool, islice(votes, VOTERS)))
    return 2 * sum(counted) > len(counted)
