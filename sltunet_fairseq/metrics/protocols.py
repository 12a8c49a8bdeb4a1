"""The ways in which this field scores. Scores of different protocols must never be compared."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sacrebleu
from sacrebleu.metrics import BLEU, CHRF
from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a

from ..errors import UserError
from ..flags import require_choice
from ..text.cleanup import clean_phoenix_glosses, is_chinese, squeeze
from .measures import ROUGE_BETA, Measure, Rouge, Sacre, TokenBleu, Tokenizer, WordErrors

_TOKENIZE_13A = Tokenizer13a()
_SUBWORD_MARK = re.compile(r"(?<=\S)@@(?: |$)|▁")


def _squeezed(lines: Sequence[str]) -> list[str]:
    return [squeeze(line) for line in lines]


def _without_stop(lines: Sequence[str]) -> list[str]:
    return [line.removesuffix(".").rstrip() for line in _squeezed(lines)]


def _with_stop(lines: Sequence[str]) -> list[str]:
    """A system that writes full stops is scored on those that it wrote. One that writes none is given them."""
    lines = _squeezed(lines)
    writes_stops = 2 * sum(line.endswith(".") for line in lines) > sum(map(bool, lines))
    return [
        f"{bare} ." if (line.endswith(".") if writes_stops else line) else line
        for line, bare in zip(lines, _without_stop(lines), strict=True)
    ]


def _characters(lines: Sequence[str]) -> list[str]:
    return [" ".join("".join(line.split())) for line in lines]


@dataclass
class ScoringProtocol:
    name: str
    description: str  # part of the signature
    tokens: Tokenizer
    normalize: Callable[[Sequence[str]], list[str]] = _squeezed
    sacre_tokenizer: str | None = "13a"  # None for the WER protocols

    @property
    def is_wer(self) -> bool:
        return self.sacre_tokenizer is None

    @property
    def main_key(self) -> str:
        return "wer" if self.is_wer else "bleu4"

    @cached_property
    def measures(self) -> list[Measure]:
        """The first gives `main_key`."""
        if self.is_wer:
            return [WordErrors(self.tokens)]
        bleu = BLEU(tokenize=self.sacre_tokenizer, force=True)
        return [TokenBleu(self.tokens), Rouge(self.tokens), Sacre("sacrebleu", bleu), Sacre("chrf", CHRF())]

    @property
    def signature(self) -> str:
        if self.is_wer:
            return f"{self.name}|{self.description}|case:folded|costs:3,3,4"
        return (
            f"{self.name}|{self.description}|case:mixed|rouge:L,beta={ROUGE_BETA}|"
            f"sacrebleu:{self.sacre_tokenizer},exp,{sacrebleu.__version__}|chrf:nc=6,nw=0"
        )

    def statistics(self, measure: Measure, hypotheses: Sequence[str], references: Sequence[str]) -> np.ndarray:
        return measure.statistics(self.normalize(hypotheses), self.normalize(references))

    def words(self, line: str) -> list[str]:
        return self.tokens(self.normalize([line])[0])

    def require_fit(self, lines: Sequence[str], where: object) -> None:
        """Refuse text on which this protocol's numbers would mean nothing."""
        for number, line in enumerate(lines, 1):
            if mark := _SUBWORD_MARK.search(line):
                raise UserError(
                    f"{where}, sentence {number}: holds the subword mark {mark[0].strip()}; join the subwords first"
                )
        words = [word for line in lines for word in line.split()]
        segmented = self.is_wer and sum(map(len, words)) <= 4 * len(words)  # as Chinese glosses are
        if self.name != "csl-daily" and not segmented and is_chinese(lines):
            raise UserError(
                f"{where}: Chinese text cannot be scored by words with {self.name}; use --protocol csl-daily"
            )


PROTOCOLS = {
    protocol.name: protocol
    for protocol in (
        ScoringProtocol("phoenix2014t", "tokens:space|stop:removed", str.split, _without_stop),
        ScoringProtocol("phoenix2014t-stop", "tokens:space|stop:added", str.split, _with_stop),
        ScoringProtocol("csl-daily", "tokens:characters", str.split, _characters, "zh"),
        ScoringProtocol("sacrebleu", "tokens:13a", lambda line: _TOKENIZE_13A(line).split()),
        ScoringProtocol("wer", "tokens:space", lambda line: line.upper().split(), sacre_tokenizer=None),
        ScoringProtocol(
            "phoenix2014t-wer", "tokens:space|cleanup:phoenix", clean_phoenix_glosses, sacre_tokenizer=None
        ),
    )
}


def find_protocol(name: str) -> ScoringProtocol:
    require_choice("protocol", name, PROTOCOLS)
    return PROTOCOLS[name]


def default_protocols(texts: Sequence[str], name: str | None = None) -> dict[str, str]:
    """The protocol of each output side, given the text's, or else guessed from the text."""
    name = name or ("csl-daily" if is_chinese(texts) else "sacrebleu")
    require_choice("protocol", name, (protocol.name for protocol in PROTOCOLS.values() if not protocol.is_wer))
    return {"text": name, "gloss": "phoenix2014t-wer" if name.startswith("phoenix") else "wer"}
