"""What a search can be asked, and what it answers."""

import math
from dataclasses import dataclass

import numpy as np

from ..errors import UserError
from ..flags import flag, require_at_least
from ..limits import MAX_POSITIONS

MAX_BEAM = 1024
SPELLINGS = 3  # ways in which a search may spell one sentence in units


@dataclass
class SearchOptions:
    beam: int = 8
    lenpen: float = 1.0  # scores are divided by ((5 + n) / 6) ** lenpen, with n counting EOS
    nbest: int = 1
    min_len: int = 1  # tokens before EOS
    max_len_a: float = 1.0  # at most a * source length + b tokens before EOS
    max_len_b: int = 50
    temperature: float = 1.0
    sampling: bool = False
    sampling_topk: int = -1
    sampling_topp: float = -1.0
    ctc_weight: float = 0.0  # for Sign2Gloss: 0 is the decoder alone, 1 the CTC head alone, between them both
    allow_loops: bool = True  # whether the same three words may stand three times
    no_repeat_ngram_size: int = 0  # no run of so many units may stand twice
    prefix_size: int = 0  # begin with so many units of the reference
    score_reference: bool = False  # write the whole reference, for its score

    def __post_init__(self) -> None:
        require_at_least(1, self, "beam", "nbest")
        if not (0 <= self.ctc_weight <= 1 and math.isfinite(self.lenpen)):
            raise UserError("the CTC weight must lie between 0 and 1, and --lenpen be finite")
        require_at_least(0, self, "min_len", "max_len_a", "max_len_b", "no_repeat_ngram_size", "prefix_size")
        require_at_least(1e-3, self, "temperature")
        if self.beam > MAX_BEAM or self.nbest > self.beam:
            raise UserError(f"--nbest {self.nbest} may not exceed --beam {self.beam}, nor that {MAX_BEAM}")
        if not self.sampling and (self.sampling_topk > 0 or self.sampling_topp > 0):
            raise UserError("--sampling-topk and --sampling-topp need --sampling")

    def require_no_decoder_options(self) -> None:
        for name in ("sampling", "no_repeat_ngram_size", "prefix_size", "score_reference"):
            if getattr(self, name):
                raise UserError(f"{flag(name)} needs a decoder, but this search uses the CTC head alone; leave it out")

    @property
    def candidates(self) -> int:
        """How many finished hypotheses a search keeps, so that `nbest` different sentences are among them."""
        return 1 if self.nbest == 1 else SPELLINGS * self.nbest

    def penalty(self, length: int | np.ndarray) -> np.ndarray:
        return np.asarray((5 + length) / 6) ** self.lenpen

    def limits(self, source_lengths: np.ndarray) -> np.ndarray:
        """Each sentence has its own limit, so that its output does not depend on its batch."""
        longest = (self.max_len_a * source_lengths).astype(np.int64) + self.max_len_b
        return longest.clip(max(self.min_len, 1)).clip(max=MAX_POSITIONS - 1)


@dataclass
class Hypothesis:
    tokens: list[int]  # ending in EOS
    score: float  # the log-probability, after the length penalty
    token_scores: list[float]
    text: str = ""
    glosses: str | None = None  # in a cascade, what was recognised
