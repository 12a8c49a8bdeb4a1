"""Scoring lists of sentences, or files."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

from ..files import filled_length
from ..metrics.outputs import Sentences
from ..metrics.pairing import in_order_of
from ..metrics.protocols import find_protocol
from ..metrics.scores import Candidates, Scored, Scores
from .sentence_files import read_sentence_file

Text = str | PathLike[str] | Sequence[str] | Mapping[str, str]  # a string is a path, and a mapping's keys are ids


def read(text: Text | Sentences, name: str, protocol: str) -> Sentences:
    if isinstance(text, Sentences):
        return text
    if isinstance(text, Mapping):
        return Sentences(Path(name), list(text.values()), list(map(str, text)))
    if not isinstance(text, str | PathLike):
        return Sentences(Path(name), list(text))
    return read_sentence_file(Path(text), find_protocol(protocol).side, references=name == "references")


def score(
    hypotheses: Text,
    references: Text | Sentences,
    protocol: str,
    *,
    intervals: bool = False,
    baseline: Text | None = None,
    candidates: Candidates | None = None,
) -> Scores:
    """Score by a named protocol, optionally with 95% intervals and a paired test against a baseline's output."""
    rules, wanted = find_protocol(protocol), read(references, "references", protocol)
    systems = [read(hypotheses, "hypotheses", protocol)]
    systems += [] if baseline is None else [read(baseline, "baseline", protocol)]
    if wanted.ids is None:  # lines that are empty at the end of every file are no sentences
        wanted = replace(wanted, lines=wanted.lines[: max(filled_length(each.lines) for each in (wanted, *systems))])
    for each in (wanted, *systems):
        rules.require_fit(each.lines, each.path)
    scored, *other = (Scored(rules, in_order_of(wanted, each), wanted.lines, candidates) for each in systems)
    return scored.scores(intervals, *other)
