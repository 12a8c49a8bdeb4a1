"""What our commands and other toolkits print. Each reader gives None for a file of another kind."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..errors import UserError
from .sentences import NumberedLines, Sentences, most, with_ids

_JSON_OBJECT = re.compile(r'\s*\{\s*"[^"]*"\s*:')
_GENERATED = re.compile(r"([STHD])-(\d+)(?:\t(.*))?")
_SCORED_OR_LOGGED = re.compile(r"[HD]-\d+\t-?(?:\d|inf|nan)|[\d :,-]* \| INFO \| fairseq|INFO:fairseq")
_SAMPLE = re.compile(r"\s*sample: (.+?), (?:prediction|ground-truth):(.*)")
_LABELLED = re.compile(r"\s*(GT|Pred):(.*)")
_HEADING = re.compile(r"\s*(?:Epoch \d+ Predictions|=+)\s*")


def from_json_lines(path: Path, lines: NumberedLines, keys: Sequence[str]) -> Sentences | None:
    """As `sltunet translate --json` prints them. `keys` may hold the sentence, the preferred first."""
    if not _JSON_OBJECT.match(lines[0][1]):
        return None
    rows, candidates = [], []
    for number, line in lines:
        try:
            name, sentence, nbest = _json_row(json.loads(line), keys)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise UserError(
                f"{path}, line {number}: not JSON with an id and a text; "
                "give what `translate --json` prints, a table, or one sentence on each line"
            ) from error
        rows.append((number, name, sentence))
        candidates.append(nbest)
    if any(name for _, name, _ in rows):
        return replace(with_ids(path, rows), candidates=candidates, named_by_model=True)
    return Sentences(path, [sentence for _, _, sentence in rows], candidates=candidates)


def _json_row(row: dict[str, Any], keys: Sequence[str]) -> tuple[str, str, list[str]]:
    key = next((key for key in keys if key in row), "text")
    name = "" if row.get("id") is None else str(row["id"])
    return name, row[key].strip(), [candidate["text"].strip() for candidate in row.get("nbest", ())]


def from_fairseq(path: Path, lines: NumberedLines, references: bool) -> Sentences | None:
    """The log of fairseq-generate or fairseq-interactive, or some kinds of its lines."""
    only_targets = all(line.startswith("T-") and _GENERATED.fullmatch(line) for _, line in lines)
    if not only_targets and not any(_SCORED_OR_LOGGED.match(line) for _, line in lines):
        return None
    generated = [match for _, line in lines if (match := _GENERATED.fullmatch(line))]
    inputs = Counter(f"{match[1]}-{match[2]}" for match in generated if match[1] in "ST")
    if repeated := next((label for label, count in inputs.items() if count > 1), None):
        raise UserError(f"{path}: has the line {repeated} twice; give the output of one run")

    kinds = {match[1] for match in generated}
    kind = "T" if references or only_targets else "D" if "D" in kinds else "H"
    by_row = defaultdict(list)
    for match in generated:
        if match[1] == kind:
            text = match[3] or ""
            by_row[int(match[2])].append(text if kind == "T" else text.partition("\t")[2])  # after the score
    missing = next((row for row in range(len(by_row) or 1) if row not in by_row), None)
    if missing is not None:
        raise UserError(f"{path}: has no line {kind}-{missing}; run fairseq-generate to the end, without --quiet")
    candidates = [by_row[row] for row in range(len(by_row))]
    return Sentences(path, [best for best, *_ in candidates], candidates=candidates)


def from_uni_sign(path: Path, lines: NumberedLines) -> Sentences | None:
    """`sample: ID, prediction: TEXT`, and likewise `ground-truth:`."""
    if not most(_SAMPLE.match(line) for _, line in lines):
        return None
    rows = []
    for number, line in lines:
        if not (match := _SAMPLE.match(line)):
            raise UserError(f"{path}, line {number}: does not begin with `sample: ID,` as the others do; mend it")
        rows.append((number, match[1].strip(), match[2].strip()))
    return with_ids(path, rows)


def from_isharah(path: Path, lines: NumberedLines, references: bool) -> Sentences | None:
    """Below a heading, a `GT:` line and a `Pred:` line for each clip."""
    if not most(_LABELLED.match(line) for _, line in lines if not _HEADING.fullmatch(line)):
        return None
    sentences: dict[str, list[str]] = {"GT": [], "Pred": []}
    for number, line in lines:
        if match := _LABELLED.match(line):
            sentences[match[1]].append(match[2].strip())
        elif not _HEADING.fullmatch(line):
            raise UserError(f"{path}, line {number}: begins with neither GT: nor Pred:; mend or delete it")
    return Sentences(path, sentences["GT" if references else "Pred"])
