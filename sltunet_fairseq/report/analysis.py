"""What the report shows about one run's outputs."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from rapidfuzz.distance import LCSseq

from ..metrics.protocols import BY_CHARACTERS, ScoringProtocol
from ..metrics.scores import Candidates, Scored, Scores
from ..metrics.wer import align
from ..search.timing import GlossSpan

LENGTH_GROUPS, CONFUSIONS = 4, 15
Marked = list[tuple[str, bool]]  # runs of words, and whether each differs from the other side
Groups = dict[str, list[int]]  # rows by name


@dataclass
class Sign:
    gloss: str
    clips: int
    accuracy: dict[str, float]  # top1, and top5 if there were candidates
    taken_for: str | None  # the commonest wrong output


@dataclass
class TaskResult:
    protocol: ScoringProtocol
    hypotheses: list[str]
    references: list[str]
    candidates: Candidates | None = None

    def __post_init__(self) -> None:
        self.protocol = self.protocol.fitted_to(self.references)

    @cached_property
    def scored(self) -> Scored:
        return Scored(self.protocol, self.hypotheses, self.references, self.candidates)

    @property
    def rows(self) -> list[int]:
        """Those that have a reference. No other appears in the report."""
        return self.scored.rows

    @cached_property
    def single_signs(self) -> bool:
        return self.protocol.scores_single_signs(self.references)

    @property
    def sentence_key(self) -> str:
        """The score that means something for one sentence."""
        return "rouge" if self.protocol.side == "text" else self.protocol.main_key

    def scores(self, baseline: "TaskResult | None") -> Scores:
        return self.scored.scores(intervals=True, baseline=baseline.scored if baseline else None)

    def scored_only(self, groups: Groups) -> Groups:
        counted = set(self.rows)
        kept = {name: [row for row in rows if row in counted] for name, rows in groups.items()}
        return {name: rows for name, rows in kept.items() if rows}

    def by_group(self, groups: Groups) -> dict[str, float]:
        return {name: self.scored.values(rows)[self.protocol.main_key] for name, rows in groups.items()}

    def length_groups(self) -> Groups:
        """Rows by the reference's number of tokens, in groups of about equal size."""
        rows = np.array(self.rows)
        lengths = np.array([len(self.protocol.words(self.references[row])) for row in rows])
        bounds = np.quantile(lengths, np.arange(1, LENGTH_GROUPS) / LENGTH_GROUPS)
        group = np.searchsorted(bounds, lengths)
        groups = {}
        for index in np.unique(group):
            shortest, longest = lengths[group == index].min(), lengths[group == index].max()
            groups[f"{shortest} to {longest}" if shortest < longest else str(shortest)] = rows[group == index].tolist()
        return groups

    def confusions(self) -> list[tuple[tuple[str | None, str | None], int]]:
        """What was signed and what was recognised instead. A single sign is compared with the whole output."""
        pairs: list[tuple[str | None, str | None]] = []
        for row in self.rows:
            signed, recognised = self._words(row)
            pairs += [(" ".join(signed), " ".join(recognised))] if self.single_signs else align(signed, recognised)
        return Counter(pair for pair in pairs if pair[0] != pair[1]).most_common(CONFUSIONS)

    def signs(self) -> list[Sign]:
        """Each sign's accuracy, the worst first."""
        rows_of: Groups = {}
        for row in self.rows:
            rows_of.setdefault(" ".join(self._words(row)[0]), []).append(row)
        signs = []
        for gloss, rows in rows_of.items():
            accuracy = {key: value for key, value in self.scored.values(rows).items() if key.startswith("top")}
            outputs = Counter(" ".join(self._words(row)[1]) for row in rows)
            taken_for = next((output for output, _ in outputs.most_common() if output != gloss), None)
            signs.append(Sign(gloss, len(rows), accuracy, taken_for))
        return sorted(signs, key=lambda sign: (sign.accuracy["top1"], -sign.clips, sign.gloss))

    def sentence(self, row: int) -> tuple[Marked, Marked, float]:
        """The reference and the output with their differences marked, and the sentence's own score."""
        wanted, written = self._words(row)
        joiner = "" if self.protocol.description == BY_CHARACTERS else " "
        reference: Marked = []
        output: Marked = []
        for step in LCSseq.opcodes(wanted, written):
            for runs, words in (
                (reference, wanted[step.src_start : step.src_end]),
                (output, written[step.dest_start : step.dest_end]),
            ):
                if words:
                    runs.append((joiner.join(words) + joiner, step.tag != "equal"))
        return reference, output, self.scored.values([row])[self.sentence_key]

    def _words(self, row: int) -> tuple[list[str], list[str]]:
        return self.protocol.words(self.references[row]), self.protocol.words(self.hypotheses[row])


@dataclass
class RunResult:
    name: str
    history: list[dict[str, Any]]
    tasks: dict[str, TaskResult] = field(default_factory=dict)
    timelines: dict[int, list[GlossSpan]] = field(default_factory=dict)  # by row


def signer_groups(signers: list[str]) -> Groups:
    groups: Groups = {}
    for row, signer in enumerate(signers):
        groups.setdefault(signer or "unknown", []).append(row)
    return dict(sorted(groups.items()))
