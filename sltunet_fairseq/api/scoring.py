"""Scoring lists of sentences, or files."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

from ..errors import UserError
from ..files import filled_length
from ..limits import MAX_CHARACTERS
from ..metrics.pairing import in_order_of, is_row_numbered, plainly_match_by_id
from ..metrics.protocols import ScoringProtocol, find_protocol, require_whole_words
from ..metrics.scores import Candidates, Scored, Scores
from ..metrics.scripts import has_unspaced_script
from ..metrics.sentences import Sentences, most
from ..metrics.splits import choose_split, only_split, without_other_splits
from .sentence_files import read_sentence_file

Text = str | PathLike[str] | Sequence[str] | Mapping[str, str]  # a string is a path, and a mapping's keys are ids
MAX_FILE_BYTES = 32 * 2**20  # CSL-Daily's whole training split has 1 MB of text


def score(
    hypotheses: Text | Sentences,
    references: Text | Sentences,
    protocol: str,
    *,
    intervals: bool = False,
    baseline: Text | None = None,
    candidates: Candidates | Mapping[str, Sequence[str]] | None = None,
    split: str | None = None,
) -> Scores:
    """Score by a named protocol, optionally with 95% intervals and a paired test against a baseline's output.

    `candidates` are each hypothesis's n-best list, for top5. `split` chooses rows of a table that has a split column.
    """
    rules, table = find_protocol(protocol), read(references, "references", protocol)
    given = {"hypotheses": hypotheses} | ({} if baseline is None else {"baseline": baseline})
    systems = [_read_system(text, name, protocol, table) for name, text in given.items()]
    if candidates is not None:
        systems[0] = _with_candidates(systems[0], candidates)

    split = choose_split(table, systems[0], split)
    wanted = only_split(table, split)
    systems = [without_other_splits(table, system, split) for system in systems]
    if wanted.ids is None:  # lines that are empty at the end of every file are no sentences
        wanted = wanted.take(range(min(len(wanted.lines), max(map(_length, (wanted, *systems))))))
    _require_fit(rules, wanted, systems)
    paired = [in_order_of(wanted, system) for system in systems]
    scored, *other = (Scored(rules, system.lines, wanted.lines, system.candidates) for system in paired)
    return scored.scores(intervals, *other)


def read(text: Text | Sentences, name: str, protocol: str) -> Sentences:
    """`name` is references, hypotheses or baseline."""
    if isinstance(text, Sentences):
        sentences = text
    elif isinstance(text, Mapping):
        sentences = Sentences(Path(name), list(text.values()), list(map(str, text)), named_by_model=True)
    elif isinstance(text, str | PathLike):
        references, side = name == "references", find_protocol(protocol).side
        sentences = read_sentence_file(Path(text), side, references, outputs=not references, max_bytes=MAX_FILE_BYTES)
    else:
        sentences = Sentences(Path(name), list(text))
    for row, line in enumerate(sentences.lines):
        if not isinstance(line, str):
            raise UserError(f"{_place(sentences, row)}: is a {type(line).__name__}; give each sentence as a string")
        if len(line) > MAX_CHARACTERS:
            raise UserError(
                f"{_place(sentences, row)}: {len(line):,} characters; the limit is {MAX_CHARACTERS:,}; "
                "give one sentence in each row"
            )
    return sentences


def _place(sentences: Sentences, row: int) -> str:
    return f"{sentences.path}, id {sentences.ids[row]}" if sentences.ids else f"{sentences.path}, sentence {row + 1}"


def _length(sentences: Sentences) -> int:
    return filled_length(sentences.lines) if sentences.ids is None else len(sentences.lines)


def _read_system(text: Text | Sentences, name: str, protocol: str, references: Sentences) -> Sentences:
    """A caller's keys 0, 1, 2 are ids. But `Model.score` passes a feature file's keys too, which may be row numbers."""
    system = read(text, name, protocol)
    if isinstance(text, Mapping) and is_row_numbered(system) and plainly_match_by_id(references, system):
        return replace(system, named_by_model=False)
    return system


def _with_candidates(system: Sentences, candidates: Candidates | Mapping[str, Sequence[str]]) -> Sentences:
    if isinstance(candidates, Mapping):
        by_id = {str(name): listed for name, listed in candidates.items()}
        if set(by_id) != set(system.ids or ()):
            raise UserError("the candidates have other ids than the hypotheses; give both by the same ids")
        candidates = [by_id[name] for name in system.ids or ()]
    if len(candidates) != len(system.lines) or not all(map(_is_list_of_strings, candidates)):
        raise UserError(f"give the candidates as {len(system.lines):,} lists of strings, one for each hypothesis")
    return replace(system, candidates=[list(listed) for listed in candidates])


def _is_list_of_strings(listed: object) -> bool:
    return isinstance(listed, list | tuple) and all(isinstance(text, str) for text in listed)


def _require_fit(rules: ScoringProtocol, references: Sentences, systems: list[Sentences]) -> None:
    rules.require_fit(references.lines, references.path)
    # Against references in a script with spaces, an output in another script is simply wrong.
    check = rules.require_fit if has_unspaced_script(references.lines) else require_whole_words
    for system in systems:
        check(system.lines, system.path)
    if rules.main_key == "top1" and most(len(words) > 1 for words in map(str.split, references.lines) if words):
        raise UserError(f"{references.path}: holds sentences, but accuracy is for single signs; use --protocol wer")
