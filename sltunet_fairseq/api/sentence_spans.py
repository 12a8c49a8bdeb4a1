"""The spans of a recording that are translated: those that the user gives, or those that are found."""

from collections.abc import Iterable
from dataclasses import replace
from os import PathLike
from pathlib import Path

from ..errors import UserError
from ..saved.card import Card
from ..timeline.given_spans import Row, TimeSpan, checked_spans, read_spans
from ..timeline.segmenter import MIN_PAUSE, find_sentences
from .lengths import sentence_seconds
from .recordings import WholeRecording
from .results import Translation

GivenSpans = str | PathLike[str] | Iterable[tuple[float, float]]


def given_spans(spans: GivenSpans, recording: Path, tier: str | None) -> list[TimeSpan]:
    if isinstance(spans, str | PathLike):
        return _named(read_spans(Path(spans), recording, tier), recording)
    rows: list[Row] = [(f"span {number}", str(start), str(end), None) for number, (start, end) in enumerate(spans, 1)]
    return _named(checked_spans(rows), recording)


def found_spans(recording: WholeRecording, card: Card, min_pause: float | None) -> list[TimeSpan]:
    if min_pause is not None and not 0 < min_pause < float("inf"):
        raise UserError(f"--min-pause {min_pause}: is no length; give it in seconds")
    shortest, longest = sentence_seconds(card, recording.step_rate)
    times = find_sentences(recording.motion(), shortest, longest, min_pause or MIN_PAUSE)
    return _named([TimeSpan(start, min(end, recording.duration)) for start, end in times], recording.path)


def _named(spans: list[TimeSpan], recording: Path) -> list[TimeSpan]:
    return [replace(span, id=span.id or f"{recording.stem}.{number:05}") for number, span in enumerate(spans)]


def within(span: TimeSpan, result: Translation) -> Translation:
    """A clip holds whole steps, and so overhangs its span. Its result takes the span's own times."""
    start, end = round(span.start, 3), round(span.end, 3)

    def inside(seconds: float | None) -> float:
        assert seconds is not None
        return min(max(seconds, start), end)

    glosses = [
        replace(gloss, start_seconds=inside(gloss.start_seconds), end_seconds=inside(gloss.end_seconds))
        for gloss in result.glosses
    ]
    return replace(result, glosses=glosses, start_seconds=start, end_seconds=end)
