"""Reading systems' outputs and references: plain lines, `id|sentence` lines, or what our commands print."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ..errors import UserError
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
    filled = [(number, line) for number, line in enumerate(lines, 1) if line.strip()]
    if filled and re.match(r'\s*\{\s*"\w+"\s*:', filled[0][1]):
        return with_ids(path, (_from_json(f"{path}, line {number}", line) for number, line in filled))
    for number, line in filled:
        # fairseq's log has long lines of its own, such as the configuration.
        if len(line) > 4 * MAX_CHARACTERS and " | INFO | " not in line and not line.startswith(("P-", "INFO:")):
            raise UserError(f"{path}, line {number}: {len(line):,} characters; put one sentence on each line")
    generated = [match for line in lines if (match := _GENERATED.fullmatch(line))]
    if generated:
        return _from_fairseq(path, generated, references)
    if 2 * sum(_WITH_ID.fullmatch(line) is not None for _, line in filled) > len(filled):
        return with_ids(path, (_from_id_line(f"{path}, line {number}", line) for number, line in filled))
    # A prepared folder keeps SPLIT.id beside SPLIT.text and SPLIT.gloss.
    beside = references and path.suffix in (".text", ".gloss") and path.with_suffix(".id").is_file()
    ids = read_lines(path.with_suffix(".id")) if beside else []
    return Sentences(path, lines, ids if beside and len(set(ids)) == len(ids) == len(lines) else None)


def with_ids(path: Path, rows: Iterable[tuple[str, str, str]]) -> Sentences:
    """From each row's place, id and sentence."""
    by_id: dict[str, str] = {}
    for place, name, sentence in rows:
        if name in by_id:
            raise UserError(f"{place}: the id {name} occurs twice; keep one")
        by_id[name] = sentence
    return Sentences(path, list(by_id.values()), list(by_id))


def _from_id_line(place: str, line: str) -> tuple[str, str, str]:
    if match := _WITH_ID.fullmatch(line):
        return place, match[1], match[2]
    raise UserError(f"{place}: has no id, unlike the other lines; write it as id|sentence")


def _from_json(place: str, line: str) -> tuple[str, str, str]:
    try:
        row = json.loads(line)
        return place, str(row["id"]), row["text"].strip()
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise UserError(f"{place}: not JSON with an id and a text; give what `translate --json` prints") from error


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
