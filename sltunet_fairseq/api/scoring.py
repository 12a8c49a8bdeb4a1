"""Scoring lists of sentences, or files."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from ..metrics.outputs import Sentences, in_order_of, read_sentences
from ..metrics.protocols import find_protocol
from ..metrics.scoring import Scored, Scores

Text = str | PathLike[str] | Sequence[str]  # a string is a path


def _sentences(text: Text, name: str) -> Sentences:
    if isinstance(text, str | PathLike):
        return read_sentences(Path(text), references=name == "references")
    return Sentences(Path(name), list(text))


def score(
    hypotheses: Text, references: Text, protocol: str, *, intervals: bool = False, baseline: Text | None = None
) -> Scores:
    """Score by a named protocol, optionally with 95% intervals and a paired test against a baseline's output."""
    rules, wanted = find_protocol(protocol), _sentences(references, "references")
    rules.require_fit(wanted.lines, wanted.path)

    def scored(text: Text, name: str) -> Scored:
        given = _sentences(text, name)
        rules.require_fit(given.lines, given.path)
        return Scored(rules, in_order_of(wanted, given), wanted.lines)

    return scored(hypotheses, "hypotheses").scores(
        intervals, None if baseline is None else scored(baseline, "baseline")
    )
