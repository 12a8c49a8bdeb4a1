"""Pairing a split's label files with its feature files, and their rows with clips."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from ..data.clip import Clip
from ..data.feature_files import open_features
from ..data.poses import PoseFormat
from ..errors import Faults, UserError
from .annotations import join_annotations
from .matching import KeyMatcher, Rows

NO_FEATURES = Path("none")  # ignores the features in a pickle


@dataclass
class Source:
    """Rows, and the files in which they find their clips."""

    rows: Rows
    paths: tuple[Path, ...]
    clips: dict[str, Clip] | None = None  # if the label file holds them itself

    @property
    def identity(self) -> frozenset[Path]:
        return frozenset(path.resolve() for path in self.paths)


@dataclass
class RowClips:
    copies: list[Clip]
    may_be_whole: bool  # the row has a span, and nothing says that the clip is cut to it already
    named_by_id: bool


def pair_sources(parts: Sequence[Rows], features: Sequence[Path]) -> list[Source]:
    """As many feature files as label files go together in order. Otherwise all rows look in all of them."""
    if not features:
        sources = [Source(rows, (rows.whole.path,) if rows.whole.clips else (), rows.whole.clips) for rows in parts]
    elif len(features) == len(parts):
        pairs = zip(parts, features, strict=True)
        sources = [Source(rows, () if path == NO_FEATURES else (path,)) for rows, path in pairs]
    else:
        sources = [Source(_joined(parts), tuple(path for path in features if path != NO_FEATURES))]
    bare = [source.rows for source in sources if not source.paths]
    if 0 < len(bare) < len(sources):
        raise UserError(
            f"{bare[0].whole.path}: has no features, unlike the split's other rows; "
            f"give --{bare[0].split}-features once for each file"
        )
    return [] if bare else sources


def _joined(parts: Sequence[Rows]) -> Rows:
    numbers, before = [], 0
    for part in parts:
        numbers += [before + number for number in part.numbers]
        before += len(part.whole)
    return Rows(parts[0].split, join_annotations([part.whole for part in parts]), numbers)


class ClipFinder:
    """Opens each feature file once, however many splits use it."""

    def __init__(self, sources: Iterable[Source], open_files: ExitStack) -> None:
        self._open_files = open_files
        self._opened: dict[Path, dict[str, Clip]] = {}
        self._ids: dict[frozenset[Path], set[str]] = {}
        for source in sources:
            self._ids.setdefault(source.identity, set()).update(source.rows.whole.columns["id"])

    def find(self, source: Source, by: str, notes: list[str], faults: Faults) -> list[RowClips]:
        clips, where = source.clips or self._all_clips(source.paths), " and ".join(map(str, source.paths))
        matcher = KeyMatcher(clips, where, self._ids[source.identity])
        keys = matcher.match(source.rows, by, faults)
        if unused := len(clips) - len({key for copies in keys for key in copies}):
            notes.append(f"{unused:,} clips in {where} belong to no row of this split")
        if source.rows.split != "train" and any(len(copies) > 1 for copies in keys):
            keys = [copies[:1] for copies in keys]
            notes.append("only each row's first copy is used outside training")
        ids = source.rows.whole.columns["id"]
        return [
            RowClips(
                [clips[key] for key in copies], matcher.may_be_whole(source.rows, row, copies), matcher.has(ids[row])
            )
            for row, copies in zip(source.rows.numbers, keys, strict=True)
        ]

    def _all_clips(self, paths: Sequence[Path]) -> dict[str, Clip]:
        clips: dict[str, Clip] = {}
        for path in paths:
            if path.resolve() not in self._opened:
                self._opened[path.resolve()] = self._open_files.enter_context(open_features(path, PoseFormat()))
            found = self._opened[path.resolve()]
            if twice := sorted(clips.keys() & found.keys()):
                raise UserError(f"{found[twice[0]].where}: has the same name as {clips[twice[0]].where}; keep one")
            clips |= found
        return clips
