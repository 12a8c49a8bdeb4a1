"""A row's start and end."""

import math

from ..errors import Faults

UNALIGNED = "unaligned"  # in place of the times of a sentence that has none


def parse_span(start: str, end: str, place: str, faults: Faults) -> tuple[float, float] | None:
    """In seconds. None if the cells hold no span, which is then among the faults."""
    try:
        span = _seconds(start), _seconds(end)
    except ValueError:
        span = math.nan, math.nan
    if 0 <= span[0] < span[1] < math.inf:
        return span
    if start == UNALIGNED:
        faults.add(place, "the sentence has no times of its own", "align it in ELAN")
    else:
        faults.add(place, f"the span from {start!r} to {end!r} is no span", "give start and end in seconds")
    return None


def _seconds(text: str) -> float:
    """Seconds, or hours:minutes:seconds. A decimal comma is a decimal point."""
    parts = text.replace(",", ".").split(":")
    if len(parts) > 3 or text.startswith("-"):  # a fourth part counts frames, at a rate that we do not know
        raise ValueError(text)
    return sum(float(part) * 60**power for power, part in enumerate(reversed(parts)))
