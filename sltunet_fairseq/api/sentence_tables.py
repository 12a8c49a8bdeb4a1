"""Sentences from tables and label files, by the readers that `prepare` uses."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from ..corpora.annotations import Annotations, ImportOptions
from ..corpora.importers import import_annotations
from ..corpora.tables import HEADER_NAMES, LAYOUTS, read_table
from ..data.delimited import DELIMITERS
from ..data.table import TITLE_LINES, MissingColumn, column_key, read_delimited, split_named
from ..errors import UserError
from ..metrics.sentences import Sentences, most, require_distinct

# Files of results have names of their own, beside those of annotations.
ID_NAMES = (*HEADER_NAMES["id"], "clip id", "sample id", "utterance id", "utt id", "video id", "clip", "sample", "key",
            "utterance", "file", "filename", "file name", "video name", "video")  # fmt: skip
OUTPUT_NAMES = ("hypothesis", "hyp", "prediction", "pred", "predicted", "output")
REFERENCE_NAMES = ("reference", "ref", "ground truth", "gt", "target", "label")
SIDE_NAMES = {"gloss": HEADER_NAMES["gloss"], "text": HEADER_NAMES["text"], "foreign": ("foreign", "source")}

_IN_LAYOUTS = [layout[side] for layout in LAYOUTS for side in SIDE_NAMES if side in layout]
_IDS = set(map(column_key, chain(ID_NAMES, (layout["id"] for layout in LAYOUTS))))
_SENTENCES = set(map(column_key, chain(*SIDE_NAMES.values(), _IN_LAYOUTS, OUTPUT_NAMES, REFERENCE_NAMES)))


@dataclass(frozen=True)
class Columns:
    """Which of a file's sentences are wanted."""

    side: str
    references: bool
    outputs: bool

    @property
    def sentence_names(self) -> tuple[str, ...]:
        """The preferred first. Beside a prediction, the column `text` is the reference."""
        own = tuple(SIDE_NAMES[self.side])
        if self.outputs:
            return OUTPUT_NAMES + own
        return own + REFERENCE_NAMES if self.references else own


def has_header(lines: Sequence[str]) -> bool:
    """Whether one of the first filled lines names a table's columns."""
    for index, line in enumerate(lines[:TITLE_LINES]):
        below = lines[index + 1 : index + 1 + TITLE_LINES]
        if any(_is_header(line, mark, below) for mark in DELIMITERS if mark in line):
            return True
    return False


def _is_header(line: str, mark: str, below: Sequence[str]) -> bool:
    keys = [column_key(cell) for cell in line.split(mark)]
    sentence_columns, rows = len(_SENTENCES.intersection(keys)), [mark in row for row in below]
    two_known = sentence_columns + bool(_IDS.intersection(keys)) > 1
    if mark != "\t" and f"{mark} " in line:  # "Name, text" could be a sentence, so it takes more to be sure
        return two_known and bool(rows) and all(rows) and ("id" in keys or set(keys) <= _IDS | _SENTENCES)
    if keys[0] == "id" and two_known:
        return True
    return (two_known or keys[0] == "id") and most(rows)


def from_table(path: Path, columns: Columns) -> Sentences:
    side = columns.side
    remedy = f"give a table with the columns id and {side}, or plain lines in a .txt file"
    no_ids = UserError(f"{path}: has no header with an id column; {remedy}")
    try:
        table = read_delimited(path, {**HEADER_NAMES, "id": ID_NAMES, side: columns.sentence_names}, (), LAYOUTS)
    except MissingColumn as error:
        raise no_ids from error
    if side not in table.columns:
        raise UserError(f"{path}: has no {side} column; {remedy}")
    if "id" in table.columns:  # read again as `prepare` does, which knows each corpus's habits
        chosen = {field: table.columns[field] for field in ("id", side)}
        del table  # or both readings would be in memory at once
        return _sentences(read_table(path, "", ImportOptions(chosen)), side)
    if table.unread:  # one of those columns may hold the ids, so the order cannot be trusted
        raise no_ids
    annotations = Annotations(path, columns={side: []})
    for line, row in table.records:
        annotations.add(f"{path}, line {line}", row)
    return _sentences(annotations, side)


def from_labels(path: Path, columns: Columns) -> Sentences:
    """A file of records, as signjoey, GFSLT-VLP, Uni-Sign, MSKA and CorrNet keep their labels."""
    try:
        annotations = import_annotations(path, "dev", "auto", ImportOptions())
    except UserError as error:
        otherwise = f"or give a table, or the SPLIT.{columns.side} that `sltunet prepare` makes of it"
        raise UserError(f"{error}\n({otherwise})") from error
    if columns.side not in annotations.columns:
        raise UserError(f"{path}: has no {columns.side}; give a label file that has, or a table")
    return _sentences(annotations, columns.side)


def _sentences(annotations: Annotations, side: str) -> Sentences:
    ids = None if annotations.numbered else annotations.columns.get("id")
    splits = [split_named(cell) or cell or "none" for cell in annotations.columns.get("split", ())] or None
    if ids is not None:
        require_distinct(annotations.places, ids, splits)
    return Sentences(annotations.path, annotations.columns.get(side, []), ids, splits=splits)
