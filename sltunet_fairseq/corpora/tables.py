"""Our own table, and those of PHOENIX-2014T, How2Sign and CE-CSL."""

from pathlib import Path

from ..data.table import column_key, read_delimited
from .annotations import Annotations, ImportOptions

HEADER_NAMES = {
    "id": ("id", "sentence_name", "name", "number"),
    "signer": ("signer", "speaker", "translator"),
    "gloss": ("gloss", "glosses", "orth"),
    "text": ("text", "translation", "sentence", "chinese sentences"),
    "video": ("video", "video_name"),
    "start": ("start", "start_realigned"),
    "end": ("end", "end_realigned"),
}


def read_table(path: Path, split: str, options: ImportOptions) -> Annotations:
    chosen = {column_key(name) for name in options.columns.values()}
    names = {
        field: tuple(name for name in usual if column_key(name) not in chosen) or (field,)
        for field, usual in HEADER_NAMES.items()
    }
    names |= {field: (name,) for field, name in options.columns.items()}
    table = read_delimited(path, names, required={"id", *options.columns})
    header = {field: column_key(name) for field, name in table.columns.items()}
    is_ce_csl, is_phoenix = header.get("text") == "chinese sentences", header.get("gloss") == "orth"
    annotations = Annotations(
        path,
        protocol="phoenix2014t" if is_phoenix else None,
        gloss_separator=options.gloss_separator or ("/" if is_ce_csl else None),
    )
    for line, row in table.records:
        if is_phoenix:  # its video column names a folder that the release does not have, and its times are all -1
            row = {field: value for field, value in row.items() if field not in ("video", "start", "end")}
        annotations.add(f"{path}, line {line}", row)
    return annotations
