"""The spans that a user gives for a recording: an ELAN tier, subtitles or a table."""

from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ..corpora.cues import read_cues
from ..corpora.eaf import Document
from ..corpora.spans import UNALIGNED, parse_span
from ..corpora.subtitles import SUBTITLE_SUFFIXES
from ..corpora.tables import HEADER_NAMES
from ..data.table import MissingColumn, read_delimited
from ..errors import Faults, UserError

Row = tuple[str, str, str, str | None]  # its place, start, end and id


@dataclass(frozen=True)
class TimeSpan:
    start: float  # seconds in the recording
    end: float
    place: str = ""  # where the user's file gives it
    id: str | None = None


def read_spans(path: Path, recording: Path, tier: str | None = None) -> list[TimeSpan]:
    """An ELAN tier's and subtitles' in the order of time, and a table's in the order of its rows."""
    suffix = path.suffix.lower()
    if suffix == ".eaf":
        rows = _tier_rows(Document(path), recording, tier)
    elif tier is not None:
        raise UserError(f"{path}: is no ELAN file, so it has no tiers; leave out --tier")
    elif suffix in SUBTITLE_SUFFIXES:
        rows = [
            (f"{path}, line {cue.line}", str(cue.start / 1000), str(cue.end / 1000), None) for cue in read_cues(path)
        ]
    else:
        rows = _table_rows(path, recording)
    if not rows:
        raise UserError(f"{path}: holds no spans; check the file, or let --segment find them")
    return checked_spans(rows)


def checked_spans(rows: list[Row]) -> list[TimeSpan]:
    faults, spans = Faults(), []
    for place, start, end, name in rows:
        if times := parse_span(start, end, place, faults):
            spans.append(TimeSpan(*times, place, name))
    faults.raise_any()
    return spans


def time_origin(document: Document, recording: Path) -> int:
    """The milliseconds of the recording that lie before the annotations' zero."""
    named = [video for video in document.videos if _names(video.name, recording)]
    origins = {video.origin for video in named or document.videos}
    if len(origins) > 1:
        raise UserError(
            f"{document.path}: its videos ({', '.join(video.name for video in document.videos)}) begin at different "
            f"times; give {recording.name} the name of the one that it shows"
        )
    return origins.pop() if origins else 0


def _names(name: str, recording: Path) -> bool:
    """Poses and features bear their video's name with another suffix."""
    file = PurePosixPath(name.replace("\\", "/"))
    return bool({file.name, file.stem} & {recording.name, recording.stem})


def _tier_rows(document: Document, recording: Path, tier: str | None) -> list[Row]:
    if tier is None:
        filled = [name for name in document.tiers if document.spans(name)]
        if len(filled) > 1:
            raise UserError(f"{document.path}: name the tier of sentences with --tier; it has {', '.join(filled)}")
        if not filled:
            return []
        (tier,) = filled
    origin, rows = time_origin(document, recording), list[Row]()
    for span in sorted(document.spans(tier), key=lambda span: span.start):
        start, end = (str((time + origin) / 1000) if span.is_aligned else UNALIGNED for time in (span.start, span.end))
        rows.append((f"{document.path}, at {span.start / 1000:.2f} s", start, end, None))
    return rows


def _table_rows(path: Path, recording: Path) -> list[Row]:
    names = {field: HEADER_NAMES[field] for field in ("id", "video", "start", "end")}
    try:
        records = read_delimited(path, names, required=("start", "end")).records
    except MissingColumn as error:
        raise UserError(f"{error.problem}; give the columns start and end, in seconds") from error
    if len({row.get("video") for _, row in records}) > 1:
        records = [(line, row) for line, row in records if _names(row["video"].strip(), recording)]
        if not records:
            raise UserError(f"{path}: has spans of several videos, and none is named {recording.stem}; keep its rows")
    return [
        (f"{path}, line {line}", row["start"].strip(), row["end"].strip(), row.get("id", "").strip() or None)
        for line, row in records
    ]
