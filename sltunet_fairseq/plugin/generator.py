"""Our search behind fairseq's generation flags."""

import math
from dataclasses import fields
from typing import Any

import torch
from fairseq.dataclass.configs import GenerationConfig
from fairseq.scoring import BaseScorer

from ..errors import UserError
from ..flags import flag
from ..metrics.protocols import ScoringProtocol
from ..metrics.scores import Scored
from ..search.options import Hypothesis, SearchOptions
from ..text.vocabulary import EOS
from .task_config import UNSET

OURS = {declared.name for declared in fields(SearchOptions)}
HONOURED = {*OURS, "unnormalized", "no_seed_provided", "no_beamable_mm", "sacrebleu", "_name"}


def given_options(generation: Any, task: Any) -> dict[str, Any]:
    """The SearchOptions that the command line sets. The others are the model's own."""
    for declared in fields(GenerationConfig):
        if declared.name not in HONOURED and generation.get(declared.name, declared.default) != declared.default:
            raise UserError(f"{flag(declared.name)} is not supported by this search; leave it out")
    given = {name: generation[name] for name in OURS if name in generation}
    given |= {"ctc_weight": task.search_ctc_weight}
    given = {name: value for name, value in given.items() if not math.isnan(value)}
    if generation.beam == UNSET:
        del given["beam"]
    if generation.unnormalized:
        given["lenpen"] = 0.0
    if generation.max_len_b == UNSET:
        del given["max_len_b"]
        given["max_len_a"] = generation.max_len_a or SearchOptions.max_len_a
    SearchOptions(**given)
    return given


class Generator:
    """What fairseq holds between `build_generator` and `inference_step`."""

    eos = EOS

    def __init__(self, options: dict[str, Any]) -> None:
        self.options = options


def to_fairseq(hypothesis: Hypothesis) -> dict[str, Any]:
    return {
        "tokens": torch.tensor(hypothesis.tokens or [EOS]),
        "score": hypothesis.score,
        "positional_scores": torch.tensor(hypothesis.token_scores),
        "alignment": None,
    }


class ProtocolScorer(BaseScorer):
    def __init__(self, protocol: ScoringProtocol) -> None:
        super().__init__(None)
        self.protocol = protocol

    def score(self) -> float:
        return Scored(self.protocol, self.pred, self.ref).values()[self.protocol.main_key]

    def result_string(self) -> str:
        return str(Scored(self.protocol, self.pred, self.ref).scores())
