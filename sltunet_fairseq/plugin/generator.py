"""Our search and our scores behind fairseq's generation flags."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import torch
from fairseq.scoring import BaseScorer

from ..data.batching import BatchLimits
from ..data.prepared import Corpus
from ..metrics.protocols import ScoringProtocol, find_protocol
from ..metrics.scores import Scored
from ..saved.compatibility import protocol_for
from ..search.member import Member
from ..search.options import Hypothesis, SearchOptions
from ..search.translator import Translator
from ..text.vocabulary import EOS
from .models import FairseqNetwork
from .task_config import FAIRSEQ_MAX_TOKENS, UNSET
from .task_setup import Setup


def task_options(task: Any) -> dict[str, Any]:
    """The SearchOptions that the task's own flags set."""
    given = {} if math.isnan(task.search_ctc_weight) else {"ctc_weight": task.search_ctc_weight}
    return given | ({"allow_loops": True} if task.allow_loops else {})


def given_options(generation: Any, task: Any) -> dict[str, Any]:
    """The SearchOptions that the command line sets. The others are the model's own."""
    given = {each.name: generation[each.name] for each in fields(SearchOptions) if each.name in generation}
    if generation.unnormalized:
        given["lenpen"] = 0.0
    if math.isnan(given["lenpen"]):
        del given["lenpen"]
    if generation.beam == UNSET:
        del given["beam"]
    if generation.max_len_b == UNSET:
        del given["max_len_b"]
        if not generation.max_len_a:
            del given["max_len_a"]
    return given | task_options(task)


@dataclass
class Generator:
    """What fairseq holds between `build_generator` and `inference_step`."""

    translator: Translator
    task: str
    options: dict[str, Any]
    beam: int
    remarks: list[str]  # whatever sets this run's score apart from a plain one's
    candidates: list[list[str]] | None = None  # each input's outputs so far, if accuracy wants them
    unit_scores: list[float] = field(default_factory=list)  # of the best outputs so far
    eos = EOS

    def ask_for_candidates(self, count: int) -> None:
        """fairseq still prints only its --nbest."""
        if 1 < count <= self.beam and not self.options["sampling"]:
            self.options["nbest"], self.candidates = max(count, self.options["nbest"]), []

    def run(self, inputs: Sequence[Any], references: Sequence[str] | None) -> list[list[dict[str, Any]]]:
        found = self.translator.translate(self.task, inputs, self.options, references)
        if self.candidates is not None:
            self.candidates += [[each.text for each in hypotheses] for hypotheses in found]
        if self.options["score_reference"]:
            self.unit_scores += [score for best, *_ in found for score in best.token_scores]
        return [list(map(_to_fairseq, hypotheses)) for hypotheses in found]


def build_generator(models: Sequence[FairseqNetwork], setup: Setup, root: Any, precision: str) -> Generator:
    dataset, given = root.dataset, given_options(root.generation, root.task)
    max_tokens = None if dataset.max_tokens == FAIRSEQ_MAX_TOKENS else dataset.max_tokens
    members = [Member(model.network, model.card, precision) for model in models]
    translator = Translator(members, BatchLimits(max_tokens, dataset.batch_size))
    root.generation.beam = beam = translator.options(setup.last_stage, given).beam  # fairseq prints it by the score
    remarks = [f"precision:{precision}"] if precision != "fp32" else []
    if given["prefix_size"]:
        remarks.append(f"given the first {given['prefix_size']} units")
    if dataset.num_shards > 1:
        remarks.append(f"shard {dataset.shard_id} of {dataset.num_shards} alone")
    return Generator(translator, setup.eval_task, given, beam, remarks)


def _to_fairseq(hypothesis: Hypothesis) -> dict[str, Any]:
    return {
        "tokens": torch.tensor(hypothesis.tokens or [EOS]),
        "score": hypothesis.score,
        "positional_scores": torch.tensor(hypothesis.token_scores),
        "alignment": None,
    }


def protocol_for_scoring(scoring: str, protocol: ScoringProtocol, corpus: Corpus) -> ScoringProtocol:
    """fairseq's --scoring chooses between a protocol of word errors and one of BLEU and chrF."""
    if scoring == "wer" and not protocol.is_wer:
        return find_protocol("wer")
    if scoring in ("sacrebleu", "chrf") and scoring not in protocol.keys:
        return protocol_for(corpus, "text")
    return protocol


class ProtocolScorer(BaseScorer):
    def __init__(self, protocol: ScoringProtocol, generator: Generator) -> None:
        super().__init__(None)
        self.protocol, self.generator = protocol, generator

    def score(self) -> float:
        return Scored(self.protocol, self.pred, self.ref).values()[self.protocol.main_key]

    def result_string(self) -> str:
        if self.generator.options["score_reference"]:  # the outputs are the references, so BLEU would be 100
            units = self.generator.unit_scores
            return f"perplexity = {math.exp(-sum(units) / len(units)):.3f} ({len(units):,} units of the references)"
        if not any(line.strip() for line in self.ref):
            return "no scores, because these rows have no references"
        scores = Scored(self.protocol, self.pred, self.ref, self.generator.candidates).scores()
        return str(replace(scores, signature="|".join([scores.signature, *self.generator.remarks])))
