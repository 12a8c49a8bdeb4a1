"""What the report shows about one run's outputs."""

from collections import Counter
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import cached_property
from typing import Any

import numpy as np

from ..metrics.protocols import ScoringProtocol
from ..metrics.scores import Candidates, Scored, Scores
from ..metrics.wer import align
from ..search.timing import GlossSpan

LENGTH_GROUPS, CONFUSIONS = 4, 15
Marked = list[tuple[str, bool]]  # runs of words, and whether each differs from the other side


@dataclass
class TaskResult:
    protocol: ScoringProtocol
    hypotheses: list[str]
    references: list[str]
    candidates: Candidates | None = None

    @cached_property
    def scored(self) -> Scored:
        return Scored(self.protocol, self.hypotheses, self.references, self.candidates)

    def scores(self, baseline: "TaskResult | None") -> Scores:
        return self.scored.scores(intervals=True, baseline=baseline.scored if baseline else None)

    def by_group(self, groups: dict[str, list[int]]) -> dict[str, float]:
        return {name: self.scored.values(rows)[self.protocol.main_key] for name, rows in groups.items()}

    def length_groups(self) -> dict[str, list[int]]:
        """Rows by the reference's number of tokens, in groups of about equal size."""
        lengths = np.array([len(self.protocol.words(line)) for line in self.references])
        group = np.searchsorted(np.quantile(lengths, np.arange(1, LENGTH_GROUPS) / LENGTH_GROUPS), lengths)
        members = [np.flatnonzero(group == index) for index in np.unique(group)]
        return {f"{lengths[rows].min()} to {lengths[rows].max()}": rows.tolist() for rows in members}

    def confusions(self) -> list[tuple[tuple[str | None, str | None], int]]:
        pairs = (
            pair
            for hypothesis, reference in zip(self.hypotheses, self.references, strict=True)
            for pair in align(self.protocol.words(reference), self.protocol.words(hypothesis))
            if pair[0] != pair[1]
        )
        return Counter(pairs).most_common(CONFUSIONS)

    def sentence(self, row: int) -> tuple[Marked, Marked, float]:
        """The reference and the output with their differences marked, and the sentence's own WER or ROUGE."""
        sides = self.protocol.words(self.references[row]), self.protocol.words(self.hypotheses[row])
        joiner = "" if self.protocol.name == "csl-daily" else " "
        marked: tuple[Marked, Marked] = [], []
        for kind, *bounds in SequenceMatcher(None, *sides, autojunk=False).get_opcodes():
            for runs, words, (start, stop) in zip(marked, sides, (bounds[:2], bounds[2:]), strict=True):
                if stop > start:
                    runs.append((joiner.join(words[start:stop]) + joiner, kind != "equal"))
        return *marked, self.scored.values([row])["wer" if self.protocol.is_wer else "rouge"]


@dataclass
class RunResult:
    name: str
    history: list[dict[str, Any]]
    tasks: dict[str, TaskResult] = field(default_factory=dict)
    timelines: dict[int, list[GlossSpan]] = field(default_factory=dict)  # by row


def signer_groups(signers: list[str]) -> dict[str, list[int]]:
    groups: dict[str, list[int]] = {}
    for row, signer in enumerate(signers):
        groups.setdefault(signer or "unknown", []).append(row)
    return dict(sorted(groups.items()))
