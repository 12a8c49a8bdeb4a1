"""From clips or lines to text: what validation, fairseq-generate and the API all call."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from ..data.batching import BatchLimits
from ..errors import UserError
from ..nn.network import Clock
from ..nn.runtime import autocast, is_out_of_memory
from ..saved.bounds import LOOP_TIMES, LOOP_WORDS
from ..tasks import CASCADE, Task
from ..text.cleanup import squeeze
from ..text.vocabulary import EOS
from . import ctc
from .beam import beam_search
from .joint import CtcPrefixes
from .member import Member, Source
from .options import Hypothesis, SearchOptions
from .repeats import RepeatGuard
from .sampling import sample
from .steps import Stepper

# Enough to keep the device busy, and little enough to leave its memory alone. The user's limits can only lower them.
BEAMS_AT_ONCE = {"cpu": 512, "cuda": 8192}
TOKENS_AT_ONCE = {"cpu": 8192, "cuda": 65536}
CACHED_AT_ONCE = 1 << 17  # steps of all beams, if each ran to its limit: 1.6 GB for the paper's model
ATTENTION_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]  # cuDNN's plan anew
Found = list[list[Hypothesis]]


@dataclass
class Request:
    """Some inputs of one task."""

    members: list[Member]
    task: Task
    options: SearchOptions
    sources: list[Source]
    prefixes: list[np.ndarray]  # the units that each output must begin with; empty if none must

    def part(self, indices: Sequence[int]) -> "Request":
        prefixes = [self.prefixes[index] for index in indices] if self.prefixes else []
        return replace(self, sources=[self.sources[index] for index in indices], prefixes=prefixes)

    @property
    def lengths(self) -> np.ndarray:
        return np.array([len(source) for source in self.sources], dtype=np.int64)


@dataclass
class Translator:
    """The members that were trained on a task run it as an ensemble."""

    members: Sequence[Member]
    limits: BatchLimits = BatchLimits()
    progress: Callable[[int], object] | None = None

    def translate(
        self, task: str, inputs: Sequence[Any], given: Mapping[str, Any], references: Sequence[str] | None = None
    ) -> Found:
        """Each input's hypotheses, in input order.

        `given` holds the SearchOptions that override the model's own. Two of them read the `references`.
        """
        if task == CASCADE:
            return self._cascade(inputs, given, references)
        results = [[Hypothesis([EOS], 0.0, [0.0])] for _ in inputs]  # an empty line stays empty
        present = [index for index, source in enumerate(inputs) if Task(task).signed or source.strip()]
        wanted = None if references is None else [references[index] for index in present]
        request = self._request(Task(task), [inputs[index] for index in present], given, wanted)
        for indices in self._batches(request):
            for index, hypotheses in zip(indices, self._search_within_memory(request.part(indices)), strict=True):
                if not hypotheses:
                    raise UserError(
                        f"input {present[index] + 1}: the model's scores are not finite; check the checkpoint"
                    )
                results[present[index]] = _as_text(hypotheses, request)
            if self.progress:
                self.progress(len(indices))
        return results

    def options(self, task: Task, given: Mapping[str, Any]) -> SearchOptions:
        members = self._members_for(task)
        options = SearchOptions(**{**members[0].card.search_options(task), **given})
        if task is not Task.SIGN2GLOSS:
            return replace(options, ctc_weight=0)
        if not members[0].network.decodes_glosses:
            return replace(options, ctc_weight=1)
        if options.ctc_weight and not all(member.card.ctc_task for member in members):
            raise UserError("this model has no CTC head; decode it with a CTC weight of 0")
        return options

    def emissions(self, clips: Sequence[Source]) -> Iterator[tuple[int, np.ndarray, Clock]]:
        """Each clip's index and its CTC log-probabilities under the first member, in any order."""
        request = Request([self.members[0]], Task.SIGN2GLOSS, SearchOptions(beam=1), list(clips), [])
        for indices in self._batches(request):
            with self._inference():
                emissions = self.members[0].emissions(request.part(indices).sources)
            for index, log_probs in zip(indices, ctc.log_probs_by_clip(emissions), strict=True):
                yield index, log_probs, emissions.clock

    def _cascade(self, clips: Sequence[Source], given: Mapping[str, Any], references: Sequence[str] | None) -> Found:
        recognising = {**given, "nbest": 1, "prefix_size": 0, "score_reference": False}
        lines = [best.text for best, *_ in self.translate(Task.SIGN2GLOSS, clips, recognising)]
        translated = replace(self, progress=None).translate(Task.GLOSS2TEXT, lines, given, references)
        return [[replace(each, glosses=line) for each in found] for line, found in zip(lines, translated, strict=True)]

    def _members_for(self, task: Task) -> list[Member]:
        members = [member for member in self.members if task in member.card.tasks]
        if len({member.card.vocabulary.fingerprint for member in members}) > 1:
            raise UserError("the models of an ensemble need the same vocabulary; train them on one prepared folder")
        return members

    def _request(
        self, task: Task, inputs: list[Any], given: Mapping[str, Any], references: list[str] | None
    ) -> Request:
        members, options = self._members_for(task), self.options(task, given)
        vocabulary = members[0].card.vocabulary
        sources = inputs if task.signed else vocabulary.encode(list(map(squeeze, inputs)), task.source)
        prefixes = []
        if options.prefix_size or options.score_reference:
            if references is None:
                raise UserError("--prefix-size and --score-reference need references; use a split that has them")
            size = None if options.score_reference else options.prefix_size
            prefixes = [units[:size] for units in vocabulary.encode(references, task.target)]
        return Request(members, task, options, list(sources), prefixes)

    @property
    def _device(self) -> torch.device:
        return self.members[0].network.device

    @contextmanager
    def _inference(self) -> Iterator[None]:
        with torch.inference_mode(), autocast(self._device, self.members[0].precision), sdpa_kernel(ATTENTION_KERNELS):
            yield

    def _batches(self, request: Request) -> list[list[int]]:
        lengths, beams = request.lengths, request.options.beam
        tokens, sentences = TOKENS_AT_ONCE[self._device.type], max(1, BEAMS_AT_ONCE[self._device.type] // beams)
        cached = beams * request.options.limits(lengths)
        # Each sentence takes a share of a batch: by its source, or by its cache if that is more.
        source_shares = lengths / min(tokens, self.limits.max_tokens or tokens)
        cache_shares = cached / CACHED_AT_ONCE
        shares = np.maximum(source_shares, cache_shares)
        limits = BatchLimits(tokens, min(sentences, self.limits.max_sentences or sentences))
        return [batch.tolist() for batch in limits.padded(np.ceil(shares * tokens).astype(np.int64))]

    def _search_within_memory(self, request: Request) -> Found:
        count = len(request.sources)
        try:
            with self._inference():
                return _search_by_ctc(request) if request.options.ctc_weight == 1 else _search_by_decoder(request)
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
        if count == 1:
            raise UserError(f"one input with beam {request.options.beam} does not fit in memory; lower the beam")
        halves = request.part(range(count // 2)), request.part(range(count // 2, count))
        return [found for half in halves for found in self._search_within_memory(half)]


def _search_by_ctc(request: Request) -> Found:
    request.options.require_no_decoder_options()
    by_member = [ctc.log_probs_by_clip(member.emissions(request.sources)) for member in request.members]
    found = []
    for opinions in zip(*by_member, strict=True):
        if len({opinion.shape for opinion in opinions}) > 1:
            raise UserError("these models' CTC heads have different steps in time; decode with one at a time")
        log_probs = opinions[0] if len(opinions) == 1 else np.logaddexp.reduce(opinions) - np.log(len(opinions))
        beam = ctc.prefix_beam_search(log_probs, request.options.beam)
        found.append([Hypothesis(labels, score, []) for labels, score in beam if np.isfinite(score)])
    return found


def _search_by_decoder(request: Request) -> Found:
    members, options, sources = request.members, request.options, request.sources
    decodings = [each.network.begin_decoding(each.batch(request.task, sources), options.beam) for each in members]
    judges = [CtcPrefixes(each.emissions(sources), options.beam) for each in members] if options.ctc_weight else []
    stepper = Stepper(
        decodings,
        options.limits(request.lengths),
        members[0].card.vocabulary.never_output,
        options,
        members[0].network.device,
        judges,
        _repeat_guards(request),
        request.prefixes,
    )
    return (sample if options.sampling else beam_search)(stepper, options)


def _repeat_guards(request: Request) -> list[RepeatGuard]:
    options, guards = request.options, []
    if options.allow_loops and not options.no_repeat_ngram_size:
        return []
    marks, shape = request.members[0].word_marks(request.task.target), (len(request.sources), options.beam)
    if not options.allow_loops:
        guards.append(RepeatGuard(marks, LOOP_WORDS, LOOP_TIMES - 1, *shape))
    if options.no_repeat_ngram_size:
        guards.append(RepeatGuard(torch.ones_like(marks), options.no_repeat_ngram_size, 1, *shape))
    return guards


def _as_text(hypotheses: list[Hypothesis], request: Request) -> list[Hypothesis]:
    """Different units can spell one sentence, which an n-best list holds once. Samples may repeat."""
    vocabulary, options = request.members[0].card.vocabulary, request.options
    kept: list[Hypothesis] = []
    seen = set()
    for hypothesis in hypotheses:
        hypothesis.text = vocabulary.decode(hypothesis.tokens, request.task.target)
        if options.sampling or hypothesis.text not in seen:
            kept.append(hypothesis)
        seen.add(hypothesis.text)
    return kept[: options.nbest]
