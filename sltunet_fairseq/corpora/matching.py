"""Finding each row's clips in a feature file: by id or by row number, with or without augmented copies."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from ..errors import Faults, UserError
from .annotations import Annotations

_COPY = re.compile(r"(.+)_\d+")
_SPLIT_PREFIX = re.compile(r"(?:train|dev|test)/(.+)")


def match_keys(annotations: Annotations, keys: Collection[str], path: Path, by: str, faults: Faults) -> list[list[str]]:
    """The keys of each row's copies. A row without any is recorded in `faults`."""
    ids, row_numbers = annotations.columns["id"], [str(row) for row in range(len(annotations))]
    by_id = _lookup(ids, keys)
    if by == "auto":
        by = _decide(annotations, by_id, keys, path)
    if by == "row":
        stored = len({key.partition("_")[0] for key in keys})
        if stored != len(annotations):
            raise UserError(
                f"{path}: has {stored:,} row-numbered clips, but {annotations.path} has {len(annotations):,} rows; "
                "use the table that the features were extracted from"
            )
    matched = _lookup(row_numbers, keys) if by == "row" else by_id
    for row, copies in enumerate(matched):
        if not copies and ids[row]:
            name = f"row number {row}" if by == "row" else f"the id {ids[row]}"
            faults.add(annotations.places[row], f"{name} has no features in {path}", "extract them or delete the row")
    return matched


def _decide(annotations: Annotations, by_id: list[list[str]], keys: Collection[str], path: Path) -> str:
    stems = {key.partition("_")[0] for key in keys}
    if not all(stem.isdecimal() and stem == str(int(stem)) for stem in stems):
        return "id"
    if annotations.numbered or not any(by_id):
        return "row"
    if all(by_id):
        return "id"
    if stems == {str(row) for row in range(len(annotations))}:
        raise UserError(
            f"{path}: its keys could be the row numbers of {annotations.path} or some of its ids; "
            "say which with --features-by row or --features-by id"
        )
    return "id"


def _lookup(names: Sequence[str], keys: Collection[str]) -> list[list[str]]:
    """A key that is a name outranks keys that look like its copies, which may be other clips altogether."""
    # Unless every name has numbered copies: then the key a_1 is a copy of a, even if a_1 is a name too.
    all_copied = not all(name in keys for name in names) and all(f"{name}_0" in keys for name in names)
    wanted = set() if all_copied else set(names)
    exact: dict[str, list[str]] = {}
    copies: dict[str, list[str]] = {}
    for key in keys:
        exact.setdefault(_bare(key), []).append(key)
        if key not in wanted and (copy := _COPY.fullmatch(key)):
            copies.setdefault(copy[1], []).append(key)

    def find(name: str) -> list[str]:
        if name in keys and not all_copied:
            return [name]
        # Some releases write dev/NAME where others write NAME.
        loose = [key for key in exact.get(_bare(name), []) if _bare(name) in (name, key)]
        return copies.get(name) or (loose if len(loose) == 1 else [])

    return [find(name) for name in names]


def _bare(name: str) -> str:
    prefixed = _SPLIT_PREFIX.fullmatch(name)
    return prefixed[1] if prefixed else name
