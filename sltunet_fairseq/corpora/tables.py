"""Our own table, and those of PHOENIX-2014 and 2014T, How2Sign, OpenASL, Isharah, CE-CSL and CSL-Daily."""

import re
from collections.abc import Mapping
from pathlib import Path

from ..data.table import Delimited, column_key, read_delimited, split_named
from .annotations import Annotations, ImportOptions
from .selection import with_listed_splits

HEADER_NAMES = {
    "id": ("id", "sentence_name", "name", "number"),
    "signer": ("signer", "speaker", "translator"),
    "gloss": ("gloss", "glosses", "orth"),
    "text": ("text", "translation", "sentence", "chinese sentences"),
    "video": ("video", "video_name"),
    "start": ("start", "start_realigned"),
    "end": ("end", "end_realigned"),
    "split": ("split",),
}
# Names that would be a guess in any other table. Each layout applies only where the header has all of its names.
PHOENIX_2014 = {"id": "id", "video": "folder", "signer": "signer", "gloss": "annotation"}
OPENASL = {"id": "vid", "video": "yid", "text": "raw-text"}
CSL_DAILY = {"id": "name", "gloss": "gloss", "text": "char"}
LAYOUTS = (PHOENIX_2014, OPENASL, CSL_DAILY)


def field_names(usual: Mapping[str, tuple[str, ...]], chosen: Mapping[str, str]) -> dict[str, tuple[str, ...]]:
    """The names that each field may go by. A name that the user gave to one field is no other's."""
    taken = {column_key(name) for name in chosen.values()}
    names = {field: tuple(name for name in each if column_key(name) not in taken) for field, each in usual.items()}
    names |= {field: (name,) if name else () for field, name in chosen.items()}
    return {field: each for field, each in names.items() if each}


def frame_folder(pattern: str) -> str:
    """`clip/1/*.png` names the folder `clip/1`."""
    return re.sub(r"/\*[^/]*$", "", pattern)


def names_splits(cells: list[str]) -> bool:
    return bool(cells) and all(map(split_named, cells))


def read_table(path: Path, split: str, options: ImportOptions) -> Annotations:
    """All rows, whatever their split."""
    table = _read_columns(path, options.columns)
    header = {field: column_key(name) for field, name in table.columns.items()}
    is_ce_csl, is_csl_daily = header.get("text") == "chinese sentences", header.get("text") == "char"
    is_phoenix = header.get("gloss") == "orth"
    annotations = Annotations(path, unread=table.unread)
    annotations.protocol = "phoenix2014t" if is_phoenix else "csl-daily" if is_csl_daily else None
    annotations.gloss_separator = options.gloss_separator or ("/" if is_ce_csl else None)
    for line, row in table.records:
        if is_phoenix:  # its video column names a folder that the release does not have, and its times are all -1
            row = {field: value for field, value in row.items() if field not in ("video", "start", "end")}
        if is_csl_daily:
            row["text"] = row["text"].replace(" ", "")
        if "video" in row:
            row["video"] = frame_folder(row["video"])
        annotations.add(f"{path}, line {line}", row)
    return with_listed_splits(annotations, options.split_file)


def _read_columns(path: Path, chosen: dict[str, str]) -> Delimited:
    required = {"id", *(field for field, name in chosen.items() if name)}
    taken = {column_key(name) for name in chosen.values()}
    layouts = [
        {field: name for field, name in layout.items() if field not in chosen and column_key(name) not in taken}
        for layout in LAYOUTS
    ]
    table = read_delimited(path, field_names(HEADER_NAMES, chosen), required, layouts)
    if "split" not in table.columns and "split" not in chosen:
        # Under any heading, a column of nothing but train, dev and test gives the split.
        for name, cells in table.unread.items():
            if names_splits(cells) and not name.startswith("#"):
                return _read_columns(path, chosen | {"split": name})
    return table
