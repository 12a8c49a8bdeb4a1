"""The joint subword vocabulary of glosses and text."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from ..errors import UserError
from ..limits import MAX_UNITS
from .bpe import Merges
from .gloss_case import GlossCase
from .lexicon import WRITTEN_SPACE, WordCutter

PAD, UNK, EOS = 0, 1, 2
FOREIGN_MARK = "<aug>"  # opens an MT source
SPECIALS = ("<pad>", "<unk>", "<eos>", FOREIGN_MARK)
SPACE = ord(" ")
LINES_AT_ONCE = 50_000


def within_limit(ids: np.ndarray, line: str) -> np.ndarray:
    if len(ids) > MAX_UNITS:
        raise UserError(
            f"the sentence that begins {line[:30]!r} has {len(ids):,} subword units; "
            f"the limit is {MAX_UNITS:,}; split the sentence"
        )
    return ids


@dataclass
class Vocabulary:
    """A piece holds the space of its word boundary: before the word, or after it in the authors' models."""

    pieces: list[str]
    merges: list[list[str]]  # pairs, the best first
    gloss_case: GlossCase = field(default_factory=GlossCase)
    space_after: bool = False
    lexicon: list[str] | None = None  # if given, text is cut into these words and single characters, not at spaces

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> "Vocabulary":
        case = GlossCase(**content["gloss_case"])
        return cls(content["pieces"], content["merges"], case, content["space_after"], content.get("lexicon"))

    def to_json(self) -> dict[str, Any]:
        return {
            **{name: getattr(self, name) for name in ("pieces", "merges", "space_after", "lexicon")},
            "gloss_case": asdict(self.gloss_case),
        }

    def __len__(self) -> int:
        return len(self.pieces)

    @cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256(json.dumps([self.pieces, self.merges, *(self.lexicon or ())]).encode()).hexdigest()
        return f"{digest[:12]} ({len(self):,} units)"

    @cached_property
    def never_output(self) -> list[int]:
        return [index for index, piece in enumerate(self.pieces) if piece in SPECIALS and index != EOS]

    def units(self, side: str) -> list[str]:
        return self.pieces

    def encode(
        self, lines: Sequence[str], side: str, dropout: np.ndarray | None = None, rng: np.random.Generator | None = None
    ) -> list[np.ndarray]:
        """Token ids ending in EOS. `side` is gloss, text or foreign; `dropout` is each line's BPE dropout rate."""
        encoded = self._encode(lines, side, dropout, rng)
        for row, ids in enumerate(encoded):
            if len(ids) > MAX_UNITS:  # dropout must not make a sentence too long for the model
                encoded[row] = within_limit(self._encode([lines[row]], side, None, None)[0], lines[row])
        return encoded

    def _encode(
        self, lines: Sequence[str], side: str, dropout: np.ndarray | None, rng: np.random.Generator | None
    ) -> list[np.ndarray]:
        words = [self.words(line, side) for line in lines]
        counts = np.array([len(line) for line in words], dtype=np.int64)
        rates = None if dropout is None else np.repeat(dropout, counts)
        ids, word = self._segment([word for line in words for word in line], rates, rng)
        bounds = np.searchsorted(word, np.append(0, np.cumsum(counts)))
        ids, bounds = np.insert(ids, bounds[1:], EOS), bounds + np.arange(len(bounds))
        if side == "foreign" and FOREIGN_MARK in self.pieces:
            ids, bounds = np.insert(ids, bounds[:-1], self.pieces.index(FOREIGN_MARK)), bounds + np.arange(len(bounds))
        return [ids[start:stop] for start, stop in pairwise(bounds.tolist())]

    def count(self, lines: Sequence[str], side: str) -> np.ndarray:
        """Each line's number of pieces, with EOS. Far quicker than `encode`, because words repeat."""
        known: dict[str, int] = {}
        counts: list[int] = []
        for start in range(0, len(lines), LINES_AT_ONCE):
            words = [self.words(line, side) for line in lines[start : start + LINES_AT_ONCE]]
            new = list({word for line in words for word in line}.difference(known))
            known.update(zip(new, np.bincount(self._segment(new)[1], minlength=len(new)).tolist(), strict=True))
            counts += (sum(map(known.__getitem__, line)) + 1 for line in words)
        return np.array(counts, dtype=np.int64)

    def decode(self, ids: Iterable[int], side: str) -> str:
        text = "".join(self.pieces[index] for index in ids if index not in (PAD, EOS))
        if side == "text" and self.lexicon is not None:
            text = text.replace(" ", "").replace(WRITTEN_SPACE, " ")
        words = text.split()
        return " ".join(map(self.gloss_case.restore, words) if side == "gloss" else words)

    def ctc_labels(self, gloss_ids: np.ndarray) -> np.ndarray:
        """The paper's labels: the gloss subwords and EOS, with equal neighbours merged."""
        return gloss_ids[np.diff(gloss_ids, prepend=-1) != 0]

    def words(self, line: str, side: str) -> list[str]:
        if side == "gloss":
            return [self.gloss_case.fold(word) for word in line.split()]
        return self._cut(line) if side == "text" and self.lexicon is not None else line.split()

    @cached_property
    def _cut(self) -> WordCutter:
        return WordCutter(self.lexicon or ())

    def _segment(
        self, words: list[str], dropout: np.ndarray | None = None, rng: np.random.Generator | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The ids of the words' pieces, and the word that each belongs to."""
        if not words:
            return np.zeros(0, dtype=np.int64), np.zeros(0, dtype=np.int64)
        text = " ".join(words) + " " if self.space_after else " " + " ".join(words)
        characters = np.frombuffer(text.encode("utf-32-le", "replace"), dtype="<u4").astype(np.int64)
        space = characters == SPACE
        codes, word = characters * 2, np.cumsum(space)
        if self.space_after:
            codes, word = (codes + np.roll(space, -1))[~space], word[~space]
        else:
            word -= 1
        tables = self._tables
        ids, word = tables.merges.apply(tables.letters[np.minimum(codes, len(tables.letters) - 1)], word, dropout, rng)
        # The authors' merges can make a piece that their vocabulary lacks: take those apart again.
        while (outside := ids >= len(self)).any():
            parts = np.where(outside[:, None], tables.halves[ids], np.stack([ids, np.full_like(ids, PAD)], axis=1))
            ids, word = parts[parts != PAD], np.repeat(word, (parts != PAD).sum(axis=1))
        return ids, word

    @cached_property
    def _tables(self) -> "_Tables":
        return _Tables(self.pieces, self.merges, self.space_after)


class _Tables:
    """The vocabulary as arrays. Symbols past the vocabulary's end occur in merges only."""

    def __init__(self, pieces: list[str], merges: list[list[str]], space_after: bool) -> None:
        number = {piece: index for index, piece in enumerate(pieces) if piece not in SPECIALS}
        outside = dict.fromkeys(
            part for left, right in merges for part in (left, right, left + right) if part not in number
        )
        number.update({symbol: len(pieces) + index for index, symbol in enumerate(outside)})
        rules = [(number[left], number[right], number[left + right]) for left, right in merges]
        self.merges = Merges(rules, len(pieces) + len(outside))
        self.halves = np.tile([UNK, PAD], (len(pieces) + len(outside), 1))
        for left, right, merged in reversed(rules):
            self.halves[merged] = left, right
        # A letter's code is twice its code point, plus one if it carries the space that ends its word.
        codes = {
            ord(symbol[0]) * 2 + len(symbol) - 1: index
            for symbol, index in number.items()
            if len(symbol) == 1 or (space_after and symbol[1:] == " ")
        }
        self.letters = np.full(max(codes, default=0) + 2, UNK)
        self.letters[list(codes)] = list(codes.values())
