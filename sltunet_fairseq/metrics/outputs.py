"""Reading systems' outputs and references: plain lines, `id|sentence` lines, or what fairseq-generate prints."""

import re
from dataclasses import dataclass
from pathlib import Path

from ..errors import Faults, UserError
from ..files import read_lines
from ..limits import MAX_CHARACTERS

_GENERATED = re.compile(r"([STHD])-(\d+)\t(.*)")
_WITH_ID = re.compile(r"\s*([^\s|]+)\s*\|(.*)")


@dataclass
class Sentences:
    path: Path
    lines: list[str]
    ids: list[str] | None = None


def read_sentences(path: Path, references: bool = False) -> Sentences:
    lines = read_lines(path)
    for number, line in enumerate(lines, 1):
        # fairseq's log has long lines of its own, such as the configuration.
        if len(line) > 4 * MAX_CHARACTERS and " | INFO | " not in line and not line.startswith(("P-", "INFO:")):
            raise UserError(f"{path}, line {number}: {len(line):,} characters; put one sentence on each line")
    generated = [match for line in lines if (match := _GENERATED.fullmatch(line))]
    if generated:
        return _from_fairseq(path, generated, references)
    filled = [(number, _WITH_ID.fullmatch(line)) for number, line in enumerate(lines, 1) if line.strip()]
    if 2 * sum(match is not None for _, match in filled) <= len(filled):
        return Sentences(path, lines)
    by_id: dict[str, str] = {}
    for number, match in filled:
        if match is None:
            raise UserError(f"{path}, line {number}: has no id, unlike the other lines; write it as id|sentence")
        if match[1] in by_id:
            raise UserError(f"{path}, line {number}: the id {match[1]} occurs twice; keep one")
        by_id[match[1]] = match[2]
    return Sentences(path, list(by_id.values()), list(by_id))


def _from_fairseq(path: Path, generated: list[re.Match[str]], references: bool) -> Sentences:
    kinds = {match[1] for match in generated}
    kind = "T" if references else "D" if "D" in kinds else "H"
    by_row: dict[int, str] = {}
    for match in generated:
        if match[1] == kind:  # an n-best list starts with its best
            by_row.setdefault(int(match[2]), match[3] if references else match[3].partition("\t")[2])
    missing = next((row for row in range(len(by_row) or 1) if row not in by_row), None)
    if missing is not None:
        raise UserError(f"{path}: has no line {kind}-{missing}; run fairseq-generate to the end, without --quiet")
    return Sentences(path, [by_row[row] for row in range(len(by_row))])


def in_order_of(references: Sentences, hypotheses: Sentences) -> list[str]:
    """The hypotheses, matched by id where both files have ids, else by line."""
    if references.ids is None or hypotheses.ids is None:
        if len(hypotheses.lines) != len(references.lines):
            raise UserError(
                f"{hypotheses.path} has {len(hypotheses.lines):,} sentences but {references.path} has "
                f"{len(references.lines):,}; give one line for each, and mind empty lines, which count"
            )
        return hypotheses.lines
    by_id, faults = dict(zip(hypotheses.ids, hypotheses.lines, strict=True)), Faults()
    for has, lacks in ((references, hypotheses), (hypotheses, references)):
        for name in sorted(set(has.ids or ()) - set(lacks.ids or ())):
            faults.add(lacks.path, f"lacks the id {name}", f"give it the same ids as {has.path}")
    faults.raise_any()
    return [by_id[name] for name in references.ids]
