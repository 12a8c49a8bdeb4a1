"""Scoring lists of sentences, or files."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

from ..errors import UserError
from ..files import filled_length
from ..metrics.outputs import Sentences, read_sentences, with_ids
from ..metrics.pairing import in_order_of
from ..metrics.protocols import find_protocol
from ..metrics.scores import Scored, Scores

Text = str | PathLike[str] | Sequence[str] | Mapping[str, str]  # a string is a path, and a mapping's keys are ids
TABLE_SUFFIXES = (".tsv", ".csv")


def read(text: Text | Sentences, name: str, protocol: str) -> Sentences:
    if isinstance(text, Sentences):
        return text
    if isinstance(text, Mapping):
        return Sentences(Path(name), list(text.values()), list(map(str, text)))
    if not isinstance(text, str | PathLike):
        return Sentences(Path(name), list(text))
    if Path(text).suffix.lower() in TABLE_SUFFIXES:
        return _from_table(Path(text), "gloss" if find_protocol(protocol).is_wer else "text")
    return read_sentences(Path(text), references=name == "references")


def _from_table(path: Path, side: str) -> Sentences:
    from ..corpora.annotations import ImportOptions
    from ..corpora.tables import read_table

    remedy = f"give a table with the columns id and {side}, or plain lines in a .txt file"
    try:
        table = read_table(path, "", ImportOptions())
    except UserError as error:
        if "--column" not in str(error):  # a flag of prepare's alone
            raise
        raise UserError(f"{path}: has no header with an id column; {remedy}") from error
    if side not in table.columns:
        raise UserError(f"{path}: has no {side}; {remedy}")
    return with_ids(path, zip(table.places, table.columns["id"], table.columns[side], strict=True))


def score(
    hypotheses: Text,
    references: Text | Sentences,
    protocol: str,
    *,
    intervals: bool = False,
    baseline: Text | None = None,
) -> Scores:
    """Score by a named protocol, optionally with 95% intervals and a paired test against a baseline's output."""
    rules, wanted = find_protocol(protocol), read(references, "references", protocol)
    systems = [read(hypotheses, "hypotheses", protocol)]
    systems += [] if baseline is None else [read(baseline, "baseline", protocol)]
    if wanted.ids is None:  # lines that are empty at the end of every file are no sentences
        wanted = replace(wanted, lines=wanted.lines[: max(filled_length(each.lines) for each in (wanted, *systems))])
    for each in (wanted, *systems):
        rules.require_fit(each.lines, each.path)
    scored, *other = (Scored(rules, in_order_of(wanted, each), wanted.lines) for each in systems)
    return scored.scores(intervals, *other)
