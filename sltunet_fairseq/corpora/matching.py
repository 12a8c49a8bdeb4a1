"""Finding each row's clips in a feature file: by id or by row number, with or without augmented copies."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import count, takewhile

from ..data.table import split_named
from ..errors import Faults, UserError
from ..ids import NameIndex
from .annotations import Annotations

_SPAN_FIELDS = ("id", "video", "start", "end")
_ROW_KEY = re.compile(r"(0|[1-9]\d*)(?:_\d+)?")


@dataclass
class Rows:
    """The rows of one split, in the file or files that hold them."""

    split: str
    whole: Annotations
    numbers: list[int]


class KeyMatcher:
    def __init__(self, keys: Collection[str], source: str, ids: Collection[str]) -> None:
        """`ids` are all that look for their clips in `source`, in any split: one row's clip is not another's copy."""
        self._source, self._row_count = source, _count_row_keys(keys)
        self._copies = _copies_by_name(keys, ids)
        self._names = NameIndex(self._copies)
        self._paired = self._names.pair(ids)
        self._keys = keys

    def match(self, rows: Rows, by: str, faults: Faults) -> list[list[str]]:
        """The keys of each row's copies. A row without any is recorded in `faults`."""
        if by == "row" or (by == "auto" and self._is_by_row(rows)):
            return self._by_row(rows)
        ids, by_video = rows.whole.columns["id"], self._by_video(rows.whole)
        matched = []
        for row in rows.numbers:
            name = self._paired.get(ids[row]) or self._in_split_folder(ids[row], rows.split) or by_video.get(row)
            matched.append(self._copies[name] if name else [])
            if ids[row] and not name:
                self._report_missing(ids[row], rows.whole.places[row], rows.whole.numbered, faults)
        return matched

    def has(self, name: str) -> bool:
        """Whether an id finds its clip without the help of its row's video."""
        return name in self._paired or bool(self._row_count)

    def may_be_whole(self, rows: Rows, row: int, keys: Sequence[str]) -> bool:
        """Whether a row has a span, and its clip is named as its recording is. As with videos, any other is cut."""
        columns = rows.whole.columns
        name, video, start, end = (columns[field][row] if field in columns else "" for field in _SPAN_FIELDS)
        return bool(start or end) and not set(keys).isdisjoint(self._names.candidates(video or name))

    def _is_by_row(self, rows: Rows) -> bool:
        """Only keys that count from 0 without a gap can be row numbers, and only if no id claims them."""
        if not self._row_count or rows.whole.numbered:
            return bool(self._row_count)
        ids = [rows.whole.columns["id"][row] for row in rows.numbers]
        if all(name in self._paired for name in ids):
            return False
        close = next((name for name in ids if name in self._paired or self._names.near_miss(name)), None)
        if close is None:
            return True
        if self._row_count not in (len(ids), len(rows.whole)):
            return False
        cause = self._names.near_miss(close) if close not in self._paired else None
        raise UserError(
            f"{self._source}: its keys could be the row numbers of {rows.whole.path} or some of its ids"
            + (f" (the id {close} is no key, but {cause})" if cause else "")
            + "; make the ids equal to the keys, or say which with --features-by row or --features-by id"
        )

    def _by_row(self, rows: Rows) -> list[list[str]]:
        """The numbers count the rows of the split, or those of the whole file that holds all splits."""
        if self._row_count not in (len(rows.numbers), len(rows.whole)):
            has = f"has {self._row_count:,} row-numbered clips" if self._row_count else "its keys are not 0, 1, 2 ..."
            raise UserError(
                f"{self._source}: {has}, but {rows.whole.path} has {len(rows.numbers):,} rows; "
                "use the table that the features were extracted from"
            )
        numbers = rows.numbers if self._row_count == len(rows.whole) else range(len(rows.numbers))
        copies: dict[int, list[str]] = {}
        for key in self._keys:
            copies.setdefault(int(key.partition("_")[0]), []).append(key)
        return [[str(number)] if str(number) in copies[number] else copies[number] for number in numbers]

    def _in_split_folder(self, name: str, split: str) -> str | None:
        """Where each split counts its ids anew, `dev/1` is the dev split's `1`."""
        fitting = self._names.candidates(name)
        own = [key for key in fitting if split in map(split_named, key.split("/")[:-1])]
        return own[0] if len(fitting) > 1 and len(own) == 1 else None

    def _by_video(self, annotations: Annotations) -> dict[int, str]:
        """Features may be named after a row's video, if that is the row's alone or the row has a span of it."""
        videos, starts = annotations.columns.get("video", []), annotations.columns.get("start")
        uses, claimed = Counter(videos), set(self._paired.values())
        names = self._names.pair(uses)
        return {
            row: names[video]
            for row, video in enumerate(videos)
            if video in names and ((starts and starts[row]) or (uses[video] == 1 and names[video] not in claimed))
        }

    def _report_missing(self, name: str, place: str, numbered: bool, faults: Faults) -> None:
        problem = f"{'row number' if numbered else 'the id'} {name} has no features in {self._source}"
        if cause := self._names.near_miss(name):
            faults.add(place, f"{problem}: {cause}", "spell the id as the features do")
        elif numbered:
            faults.add(place, problem, "give the rows ids, or number the features from 0")
        else:
            faults.add(place, problem, "extract them or delete the row")


def _count_row_keys(keys: Collection[str]) -> int:
    """How many rows the keys count, or 0 unless they are 0, 1, 2 and so on."""
    numbers = set()
    for key in keys:
        if not (found := _ROW_KEY.fullmatch(key)):
            return 0
        numbers.add(int(found[1]))
    return len(numbers) if len(numbers) == max(numbers, default=0) + 1 else 0


def _copies_by_name(keys: Collection[str], ids: Collection[str]) -> dict[str, list[str]]:
    """Each key as itself, and each id's NAME as its copies: NAME_0, NAME_1 and so on, without a gap."""
    wanted = NameIndex(ids)
    # A key that is a row's own clip is nobody's copy.
    own = {key for key in NameIndex(keys).pair(ids).values() if f"{key}_0" not in keys}
    by_name = {key: [key] for key in keys}
    copied: set[str] = set()
    names: Sequence[str] = sorted((key.removesuffix("_0") for key in keys if key.endswith("_0")), key=len)
    for name in filter(wanted.candidates, names):
        numbered = (f"{name}_{number}" for number in count())
        copies = list(takewhile(lambda key: key in keys and key not in own, numbered))
        if copies and (name not in keys or name in copied):
            by_name[name] = copies
            copied.update(copies)
    return by_name
