"""Which rows of a file belong to a split."""

from pathlib import Path

from ..data.table import read_delimited, split_named
from ..errors import Faults, UserError
from ..ids import NameIndex
from .annotations import Annotations

IGNORE_IT = "add `--column split=` to take all rows"


def read_split_file(path: Path) -> list[tuple[str, str, str]]:
    """Each listed clip's place in the file, name and split."""
    table = read_delimited(path, {"id": ("name", "id"), "split": ("split",)}, required=("id", "split"))
    listed, faults = [], Faults()
    for line, row in table.records:
        place = f"{path}, line {line}"
        if split := split_named(row["split"]):
            listed.append((place, row["id"], split))
        else:
            faults.add(place, f"the split {row['split']!r} is unknown", "write train, dev or test")
    faults.raise_any()
    return listed


def with_listed_splits(annotations: Annotations, split_file: Path | None) -> Annotations:
    """The rows that the file lists, with their splits as a column."""
    if split_file is None or not len(annotations):
        return annotations
    splits: dict[str, str] = {}
    for place, name, split in read_split_file(split_file):
        if splits.setdefault(name, split) != split:
            raise UserError(f"{place}: {name} is in both {splits[name]} and {split}; keep one")
    ids = annotations.columns["id"]
    listed_as = NameIndex(splits).pair(ids)
    if not listed_as:
        raise UserError(f"{split_file}: lists no id of {annotations.path}; use the split file that came with it")
    listed = annotations.select([row for row, name in enumerate(ids) if name in listed_as])
    listed.columns["split"] = [splits[listed_as[name]] for name in listed.columns["id"]]
    if unlisted := [name for name in ids if name not in listed_as]:
        listed.notes.append(f"{len(unlisted):,} rows are not in {split_file} and are left out, such as {unlisted[0]}")
    if absent := sorted(splits.keys() - listed_as.values()):
        listed.notes.append(f"{len(absent):,} names in {split_file} have no row, such as {absent[0]}")
    return listed


def rows_of_split(annotations: Annotations, split: str) -> list[int]:
    """All rows, unless the file has a split column."""
    if "split" not in annotations.columns:
        return list(range(len(annotations)))
    spellings = {cell: split_named(cell) for cell in set(annotations.columns["split"])}
    faults = Faults()
    for cell, place in zip(annotations.columns["split"], annotations.places, strict=True):
        if spellings[cell] is None:
            faults.add(place, f"the split {cell!r} is unknown", f"write train, dev or test, or {IGNORE_IT}")
    faults.raise_any()
    present = {name for name in spellings.values() if name}
    if split in present:
        return [row for row, cell in enumerate(annotations.columns["split"]) if spellings[cell] == split]
    if split != "train" and present in ({"dev"}, {"test"}):  # a corpus with one held-out file
        annotations.notes.append(f"the split column of {annotations.path} calls these rows {present.pop()}")
        return list(range(len(annotations)))
    raise UserError(
        f"{annotations.path}: its split column has no {split} rows, only {' and '.join(sorted(present))}; "
        f"give another file, or {IGNORE_IT}"
    )
