"""The ways in which this field scores. Scores of different protocols must never be compared."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a
from sacrebleu.tokenizers.tokenizer_zh import TokenizerZh

from ..errors import UserError
from ..flags import require_choice
from ..text.cleanup import clean_phoenix_glosses, is_chinese, squeeze
from .measures import Accuracy, Chrf, Measure, Rouge, SacreBleu, TokenBleu, Tokenizer, WordErrors
from .phoenix import clean_2014_glosses, with_stop, without_stop
from .scripts import lacks_spaces, only_han

TOP = 5  # the candidates that top5 looks at
BY_CHARACTERS = "tokens:characters"
_TOKENIZE_13A, _TOKENIZE_ZH = Tokenizer13a(), TokenizerZh()
_SUBWORD_MARK = re.compile(r"(?<=\S)@@(?: |$)|▁")


def _squeezed(lines: Sequence[str]) -> list[str]:
    return [squeeze(line) for line in lines]


def _characters(lines: Sequence[str]) -> list[str]:
    return [" ".join("".join(line.split())) for line in _squeezed(lines)]


def _folded(line: str) -> list[str]:
    return line.upper().split()


def rows_with_reference(references: Sequence[str]) -> list[int]:
    """The rows that count. One without a reference, such as a dev row that nobody glossed, has no right answer."""
    return [row for row, line in enumerate(references) if line.strip()]


def require_whole_words(lines: Sequence[str], where: object) -> None:
    for number, line in enumerate(lines, 1):
        if mark := _SUBWORD_MARK.search(line):
            raise UserError(
                f"{where}, sentence {number}: holds the subword mark {mark[0].strip()}; join the subwords first"
            )


@dataclass
class ScoringProtocol:
    name: str
    description: str  # part of the signature
    tokens: Tokenizer
    normalize: Callable[[Sequence[str]], list[str]] = _squeezed
    main_key: str = "bleu4"
    sacre_tokenizer: str = "13a"

    @property
    def is_wer(self) -> bool:
        return self.main_key == "wer"

    @property
    def side(self) -> str:
        """The column of a table that it scores."""
        return "text" if self.main_key == "bleu4" else "gloss"

    @cached_property
    def measures(self) -> list[Measure]:
        """The first gives `main_key`."""
        if self.side == "text":
            return [TokenBleu(self.tokens), Rouge(self.tokens), SacreBleu(self.sacre_tokenizer), Chrf()]
        return [WordErrors(self.tokens) if self.is_wer else Accuracy(self.tokens, "top1")]

    @property
    def keys(self) -> list[str]:
        return [key for measure in self.measures for key in measure.keys]

    def measure_of(self, key: str) -> Measure:
        require_choice(f"score of {self.name}", key, self.keys)
        return next(measure for measure in self.measures if key in measure.keys)

    @property
    def signature(self) -> str:
        return "|".join([self.name, self.description, *(measure.signature for measure in self.measures)])

    def statistics(self, measure: Measure, hypotheses: Sequence[str], references: Sequence[str]) -> np.ndarray:
        """[sentences, columns], with zeros for the rows that have no reference."""
        rows = rows_with_reference(references)
        counted = measure.statistics(
            self.normalize([hypotheses[row] for row in rows]), self.normalize([references[row] for row in rows])
        )
        statistics = np.zeros((len(references), counted.shape[1]))
        statistics[rows] = counted
        return statistics

    def words(self, line: str) -> list[str]:
        return self.tokens(self.normalize([line])[0])

    def scores_single_signs(self, references: Sequence[str]) -> bool:
        """Whether the scores of these references include accuracy."""
        if not self.is_wer:
            return self.side == "gloss"
        return {len(self.words(line)) for line in references if line.strip()} == {1}

    def wants_candidates(self, references: Sequence[str]) -> int:
        """How long an n-best list to ask the search for."""
        return TOP if self.scores_single_signs(references) else 1

    def fits_script(self, lines: Sequence[str]) -> bool:
        if self.description == BY_CHARACTERS or self.main_key == "top1":
            return True
        if self.is_wer:
            return not lacks_spaces(lines, glosses=True)
        if self.sacre_tokenizer == "zh":
            return only_han(lines) or not lacks_spaces(lines)
        return _protocol_for_script(lines) == "sacrebleu"

    def fitted_to(self, references: Sequence[str]) -> "ScoringProtocol":
        """For a stored protocol that nobody chose: earlier releases stored `sacrebleu` for all but Chinese."""
        return PROTOCOLS[_protocol_for_script(references)] if self.name == "sacrebleu" else self

    def require_fit(self, lines: Sequence[str], where: object) -> None:
        """Refuse text on which this protocol's numbers would mean nothing."""
        require_whole_words(lines, where)
        self.require_script(lines, where)

    def require_script(self, lines: Sequence[str], where: object) -> None:
        if not self.fits_script(lines):
            raise UserError(
                f"{where}: holds a script that puts no spaces between words, so {self.name} cannot score it by words; "
                f"use --protocol {_protocol_for_script(lines)}"
            )


PROTOCOLS = {
    protocol.name: protocol
    for protocol in (
        ScoringProtocol("phoenix2014t", "tokens:space|stop:removed", str.split, without_stop),
        ScoringProtocol("phoenix2014t-stop", "tokens:space|stop:added", str.split, with_stop),
        ScoringProtocol("csl-daily", BY_CHARACTERS, str.split, _characters, sacre_tokenizer="zh"),
        ScoringProtocol("sacrebleu", "tokens:13a", lambda line: _TOKENIZE_13A(line).split()),
        ScoringProtocol("sacrebleu-zh", "tokens:zh", lambda line: _TOKENIZE_ZH(line).split(), sacre_tokenizer="zh"),
        ScoringProtocol("sacrebleu-char", BY_CHARACTERS, str.split, _characters, sacre_tokenizer="char"),
        ScoringProtocol("wer", "tokens:space", _folded, main_key="wer"),
        ScoringProtocol("phoenix2014t-wer", "tokens:space|cleanup:phoenix", clean_phoenix_glosses, main_key="wer"),
        ScoringProtocol("phoenix2014-wer", "tokens:space|cleanup:phoenix2014", clean_2014_glosses, main_key="wer"),
        ScoringProtocol("accuracy", "tokens:space", _folded, main_key="top1"),
    )
}


def find_protocol(name: str) -> ScoringProtocol:
    require_choice("protocol", name, PROTOCOLS)
    return PROTOCOLS[name]


def higher_is_better(key: str) -> bool:
    """For any score's key. Training logs bleu4 as `bleu`. What is no score, such as a loss, is better low."""
    measures = [measure for protocol in PROTOCOLS.values() for measure in protocol.measures]
    return key in ("bleu", f"top{TOP}") or any(key in each.keys and each.higher_is_better for each in measures)


def _protocol_for_script(lines: Sequence[str]) -> str:
    if is_chinese(lines) and only_han(lines):
        return "csl-daily"
    if not lacks_spaces(lines):
        return "sacrebleu"
    return "sacrebleu-zh" if only_han(lines) else "sacrebleu-char"


def default_protocols(texts: Sequence[str], name: str | None = None) -> dict[str, str]:
    """The protocol of each output side. `name` is the text's, or `accuracy`; otherwise the text's script decides."""
    if not name or name == "accuracy":
        return {"text": _protocol_for_script(texts), "gloss": name or "wer"}
    require_choice("protocol", name, (protocol.name for protocol in PROTOCOLS.values() if not protocol.is_wer))
    PROTOCOLS[name].require_script(texts, "the text")
    return {"text": name, "gloss": "phoenix2014t-wer" if name.startswith("phoenix") else "wer"}
