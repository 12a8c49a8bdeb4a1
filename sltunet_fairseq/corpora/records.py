"""Other toolkits' label files: records in a pickle, in a pickled .npy file, or in JSON."""

import math
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any

from ..data.delimited import require_table_size
from ..data.feature_files import RECORD_FEATURES, clips_in, held_in
from ..data.safe_load import load_npy_object, load_pickle
from ..data.table import SAMPLE_CELLS, column_key
from ..errors import Faults, UserError
from ..files import read_json
from .annotations import Annotations, ImportOptions
from .csl_daily import read_csl_daily
from .selection import with_listed_splits
from .tables import HEADER_NAMES, field_names, frame_folder, names_splits

RECORD_SUFFIXES = (".npy", ".json")
OWN_KEY = "(its key)"  # stands for a record's key in a dictionary of records
KEYS = {
    **{field: HEADER_NAMES[field] for field in ("signer", "gloss", "text", "split")},
    "id": ("name", "fileid", "id", OWN_KEY, "video"),
    "video": ("video_path", "imgs_path", "folder"),
}
PHOENIX_2014T_CELLS, CSL_DAILY_CELLS = 7, 6  # in the line of the corpus's table that CorrNet keeps

Record = dict[Any, Any]


def read_records(path: Path, split: str, options: ImportOptions) -> Annotations:
    content = _load(path)
    if isinstance(content, dict) and isinstance(content.get("info"), list):
        return read_csl_daily(path, content["info"], split, options)
    records = _as_records(content, path)
    annotations = Annotations(path, gloss_separator=options.gloss_separator)
    if records and all("fileid" in record and "label" in record for record in records):
        records, annotations.protocol = _from_corrnet(records)
    present = list(dict.fromkeys(key for record in records for key in record))
    keys = _choose_keys(present, options.columns)
    annotations.unread = _unread(records, [key for key in present if key not in (*keys.values(), OWN_KEY)])
    for key, cells in list(annotations.unread.items()):
        if names_splits(cells) and "split" not in keys | options.columns:
            keys["split"] = key
            del annotations.unread[key]

    faults = Faults()
    for number, record in enumerate(records, 1):
        place = f"{path}, record {number}"
        if missing := [key for key in keys.values() if key not in record]:
            faults.add(place, f"has no {missing[0]!r}", "name the right key with --column FIELD=KEY")
        else:
            annotations.add(place, {field: _cell(field, record[key]) for field, key in keys.items()})
    faults.raise_any()
    held = next((key for key in RECORD_FEATURES if all(key in record for record in records)), None)
    if records and held:
        # By position, so that a repeated name is reported once, with the table's other faults.
        by_name = {name: held_in(record, held) for name, record in zip(annotations.columns["id"], records, strict=True)}
        annotations.clips = clips_in(by_name, path)
    return with_listed_splits(annotations, options.split_file)


def _load(path: Path) -> Any:
    if path.suffix.lower() == ".json":
        require_table_size(path)
        return read_json(path)
    return load_npy_object(path) if path.suffix.lower() == ".npy" else load_pickle(path)


def _as_records(content: Any, path: Path) -> list[Record]:
    if isinstance(content, dict):
        # CorrNet keeps the frames' root beside the records.
        by_key = {key: value for key, value in content.items() if key != "prefix" or isinstance(value, dict)}
        if all(isinstance(record, dict) for record in by_key.values()):
            return [record | {OWN_KEY: key} for key, record in by_key.items()]
    elif isinstance(content, list | tuple) and all(isinstance(record, dict) for record in content):
        return list(content)
    raise UserError(f"{path}: is neither a list nor a dictionary of records; give a label file or a table")


def _from_corrnet(records: list[Record]) -> tuple[list[Record], str | None]:
    """Its `label` is the glosses. The text is only in `original_info`. Also returns the corpus's protocol."""
    plain, protocol = [], None
    for record in records:
        row = {key: value for key, value in record.items() if key not in ("label", "original_info")}
        cells = str(record.get("original_info", "")).strip().split("|")
        if len(cells) == PHOENIX_2014T_CELLS:
            row["text"], protocol = record.get("text", cells[-1]), "phoenix2014t"
        elif len(cells) == CSL_DAILY_CELLS:
            row["text"], protocol = record.get("text", cells[3].replace(" ", "")), "csl-daily"
        plain.append({"gloss": record["label"]} | row)
    return plain, protocol


def _choose_keys(present: list[Any], chosen: dict[str, str]) -> dict[str, Any]:
    spelled = {column_key(str(key)): key for key in present}
    keys = {}
    for field, names in field_names(KEYS, chosen).items():
        found = [spelled[key] for key in map(column_key, names) if key in spelled]
        if found or field == "id" or field in chosen:
            keys[field] = names[0] if names[0] in present or not found else found[0]
    return keys


def _unread(records: list[Record], keys: list[Any]) -> dict[str, list[str]]:
    """Only keys that hold words are worth a mention."""

    def is_words(value: Any) -> bool:
        return isinstance(value[0] if isinstance(value, list) and value else value, str)

    samples = {}
    for key in keys:
        cells = (_cell("text", record[key]) for record in records if is_words(record.get(key)))
        samples[str(key)] = list(islice(filter(None, cells), SAMPLE_CELLS))
    return {key: sample for key, sample in samples.items() if sample}


def _cell(field: str, value: Any) -> str:
    match value.tolist() if hasattr(value, "tolist") else value:
        case None:
            return ""
        case float(number) if math.isnan(number):
            return ""
        case float(number) if number.is_integer():  # as pandas stores a column of numbers with gaps
            return str(int(number))
        case bytes(raw):
            return raw.decode(errors="backslashreplace")
        case [first, *_] if field == "video":  # each frame's path
            return str(PurePosixPath(str(first)).parent).lstrip("/")
        case [*words]:
            return " ".join(_cell(field, word) for word in words)
        case other:
            return frame_folder(str(other)) if field == "video" else str(other)
