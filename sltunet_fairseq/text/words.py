"""The vocabulary of the models that read whole glosses, and write text with a pretrained translator's units."""

import hashlib
import json
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np

from ..errors import import_extra
from .vocabulary import EOS, PAD, SPECIALS, UNK, within_limit

RESERVED = EOS + 1  # both sides begin with PAD, UNK and EOS


@dataclass
class WordVocabulary:
    glosses: list[str]
    tokenizer: str = ""  # the translator's whole tokenizer, as JSON; empty without a translator
    kept: list[int] = field(default_factory=list)  # the translator's own id of each of our text ids
    controls: int = RESERVED  # how many of those are no text: the reserved ones, and a language code
    spellings: dict[str, str] = field(default_factory=dict)  # characters that the tokenizer's normalisation rewrites

    @classmethod
    def of_glosses(cls, lines: Iterable[str]) -> "WordVocabulary":
        return cls(sorted({gloss for line in lines for gloss in line.split()}))

    def with_text(self, tokenizer: str, controls: list[int], texts: Sequence[str]) -> "WordVocabulary":
        """Keep `controls`, which begin with the translator's PAD, UNK and EOS, and the units of `texts`."""
        whole = WordVocabulary(self.glosses, tokenizer)
        used = dict.fromkeys([*controls, *(unit for line in texts for unit in whole.original_ids(line))])
        characters = set("".join(texts))
        rewritten = {unicodedata.normalize("NFKC", character): character for character in sorted(characters)}
        spellings = {plain: own for plain, own in rewritten.items() if len(plain) == 1 and plain not in characters}
        return WordVocabulary(self.glosses, tokenizer, list(used), len(controls), spellings)

    def to_json(self) -> dict[str, Any]:
        return {declared.name: getattr(self, declared.name) for declared in fields(self)}

    @cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256(json.dumps([self.glosses, self.kept]).encode()).hexdigest()
        return f"{digest[:12]} ({len(self.glosses):,} glosses, {len(self.kept):,} units)"

    @property
    def never_output(self) -> list[int]:
        return [index for index in range(self.controls) if index != EOS]

    def units(self, side: str) -> list[str]:
        return [*SPECIALS[:RESERVED], *self.glosses] if side == "gloss" else [str(unit) for unit in self.kept]

    def original_ids(self, line: str) -> list[int]:
        return self._tokenizer.encode(line, add_special_tokens=False).ids

    def encode(self, lines: Sequence[str], side: str, dropout: object = None, rng: object = None) -> list[np.ndarray]:
        """Token ids ending in EOS. There is no BPE dropout here."""
        if side == "gloss":
            known = self._gloss_ids
            rows = ([known.get(gloss) or known.get(gloss.lower(), UNK) for gloss in line.split()] for line in lines)
        else:
            rows = ([self._text_ids.get(unit, UNK) for unit in self.original_ids(line)] for line in lines)
        return [within_limit(np.array([*row, EOS], np.int64), line) for row, line in zip(rows, lines, strict=True)]

    def count(self, lines: Sequence[str], side: str) -> np.ndarray:
        return np.array([len(ids) for ids in self.encode(lines, side)], dtype=np.int64)

    def decode(self, ids: Iterable[int], side: str) -> str:
        if side == "gloss":
            return " ".join(self.glosses[index - RESERVED] for index in ids if index >= RESERVED)
        text = self._tokenizer.decode([self.kept[index] for index in ids if index not in (PAD, EOS)])
        return " ".join(text.translate(str.maketrans(self.spellings)).split())

    def ctc_labels(self, gloss_ids: np.ndarray) -> np.ndarray:
        return gloss_ids[:-1]

    @cached_property
    def _tokenizer(self) -> Any:
        return import_extra("tokenizers", "transfer").Tokenizer.from_str(self.tokenizer)

    @cached_property
    def _gloss_ids(self) -> dict[str, int]:
        exact = {gloss: RESERVED + index for index, gloss in enumerate(self.glosses)}
        return {gloss.lower(): index for gloss, index in exact.items()} | exact

    @cached_property
    def _text_ids(self) -> dict[int, int]:
        return {unit: index for index, unit in enumerate(self.kept) if index >= self.controls}
