"""A split's MT pairs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..errors import UserError
from ..text.cleanup import squeeze
from .lines import read_aligned
from .sentence_limits import SentenceLimits


@dataclass
class ParallelText:
    sources: list[str] = field(default_factory=list)
    targets: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.sources)

    def read(self, source: Path, target: Path, limits: SentenceLimits) -> None:
        sources, targets = read_aligned([source, target])
        limits.check(sources, "foreign", lambda row: f"{source}, line {row + 1}")
        limits.check(targets, "text", lambda row: f"{target}, line {row + 1}")
        self._add(list(zip(sources, targets, strict=True)), source, lambda row: f"line {row + 1}")

    def take(self, pairs: Sequence[tuple[str, str]], path: Path, limits: SentenceLimits) -> None:
        """Pairs that came among the annotations."""
        for side, lines in zip(("foreign", "text"), zip(*pairs, strict=True), strict=True):
            limits.check(lines, side, lambda row: f"{path}, MT pair {row + 1}")
        self._add(pairs, path, lambda row: f"MT pair {row + 1}")

    def _add(self, pairs: Sequence[tuple[str, str]], path: Path, name_of: Callable[[int], str]) -> None:
        empty = []
        for row, pair in enumerate(pairs):
            source, target = map(squeeze, pair)
            if source and target:
                self.sources.append(source)
                self.targets.append(target)
            else:
                empty.append(row)
        if len(empty) == len(pairs):
            raise UserError(f"{path}: has no pair with text on both sides; check the paths")
        if empty:
            first = f"{path}, {name_of(empty[0])}"
            self.notes.append(f"{len(empty):,} MT pairs with an empty side are left out, the first at {first}")
