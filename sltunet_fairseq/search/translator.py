"""From clips or lines to text: what validation, fairseq-generate and the API all call."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from ..batch import Batch
from ..data.batching import BatchLimits
from ..errors import UserError
from ..nn.network import Network
from ..nn.runtime import autocast, is_out_of_memory
from ..saved.card import Card
from ..tasks import CASCADE, Task
from ..text.cleanup import squeeze
from ..text.vocabulary import EOS
from . import ctc
from .beam import beam_search
from .joint import CtcPrefixes
from .options import Hypothesis, SearchOptions
from .sampling import sample
from .steps import Stepper

# Without limits from the user: enough to keep the device busy, and little enough to leave its memory alone.
BEAMS_AT_ONCE = {"cpu": 512, "cuda": 8192}
TOKENS_AT_ONCE = {"cpu": 8192, "cuda": 65536}


@dataclass
class Member:
    network: Network
    card: Card


@dataclass
class Translator:
    """The members that were trained on a task run it as an ensemble."""

    members: Sequence[Member]
    limits: BatchLimits | None = None
    precision: str = "fp32"  # in bf16, rounding lets a sentence's batch change its output
    progress: Callable[[int], object] | None = None

    def translate(self, task: str, inputs: Sequence[Any], given: Mapping[str, Any]) -> list[list[Hypothesis]]:
        """Each input's hypotheses, in input order. `given` holds the SearchOptions that override the model's own."""
        if task == CASCADE:
            return self._cascade(inputs, given)
        task = Task(task)
        members = [member for member in self.members if task in member.card.tasks]
        card = members[0].card
        if len({member.card.vocabulary.fingerprint for member in members}) > 1:
            raise UserError("the models of an ensemble need the same vocabulary; train them on one prepared folder")
        options = SearchOptions(**{**card.search.get(task, {}), **given})
        if task is not Task.SIGN2GLOSS:
            options = replace(options, ctc_weight=0)
        elif not members[0].network.decodes_glosses:
            options = replace(options, ctc_weight=1)
        if options.ctc_weight and not all(member.card.ctc_task for member in members):
            raise UserError("this model has no CTC head; decode it with a CTC weight of 0")

        results = [[Hypothesis([EOS], 0.0, [0.0])] for _ in inputs]  # an empty line stays empty
        present = [index for index, source in enumerate(inputs) if task.signed or source.strip()]
        sources = [inputs[index] for index in present]
        sources = sources if task.signed else card.vocabulary.encode(list(map(squeeze, sources)), task.source)
        for indices in self._batches(sources, options.beam):
            found = self._search(members, task, [sources[index] for index in indices], options)
            for index, hypotheses in zip(indices, found, strict=True):
                if not hypotheses:
                    raise UserError(
                        f"input {present[index] + 1}: the model's scores are not finite; check the checkpoint"
                    )
                for hypothesis in hypotheses:
                    hypothesis.text = card.vocabulary.decode(hypothesis.tokens, task.target)
                results[present[index]] = hypotheses[: options.nbest]
            if self.progress:
                self.progress(len(indices))
        return results

    def emissions(self, clips: Sequence[np.ndarray]) -> Iterator[tuple[int, np.ndarray]]:
        """Each clip's index and its CTC log-probabilities under the first member, in any order."""
        for indices in self._batches(clips, 1):
            yield from zip(indices, self._log_probs(self.members[:1], [clips[index] for index in indices]), strict=True)

    def _cascade(self, clips: Sequence[np.ndarray], given: Mapping[str, Any]) -> list[list[Hypothesis]]:
        recognised = self.translate(Task.SIGN2GLOSS, clips, {**given, "nbest": 1})
        lines = [best.text for best, *_ in recognised]
        translated = replace(self, progress=None).translate(Task.GLOSS2TEXT, lines, given)
        return [[replace(each, glosses=line) for each in found] for line, found in zip(lines, translated, strict=True)]

    @property
    def _device(self) -> torch.device:
        return self.members[0].network.device

    def _batches(self, sources: Sequence[np.ndarray], beams: int) -> list[list[int]]:
        kind = self._device.type
        limits = self.limits or BatchLimits(TOKENS_AT_ONCE[kind], max(1, BEAMS_AT_ONCE[kind] // beams))
        return [
            batch.tolist() for batch in limits.padded(np.array([len(source) for source in sources], dtype=np.int64))
        ]

    def _pack(self, task: Task | None, sources: list[np.ndarray]) -> Batch:
        assert task is not None
        return Batch.build({task: sources}).to(self._device)

    def _log_probs(self, members: Sequence[Member], clips: list[np.ndarray]) -> list[np.ndarray]:
        with torch.inference_mode(), autocast(self._device, self.precision):
            each = [ctc.log_probs_by_clip(m.network.emissions(self._pack(m.card.ctc_task, clips))) for m in members]
        return (
            each[0]
            if len(each) == 1
            else [np.logaddexp.reduce(clip) - np.log(len(each)) for clip in zip(*each, strict=True)]
        )

    def _search(
        self, members: list[Member], task: Task, sources: list[np.ndarray], options: SearchOptions
    ) -> list[list[Hypothesis]]:
        try:
            if options.ctc_weight == 1:
                if options.sampling:
                    raise UserError("--sampling needs a decoder, but this search uses the CTC head alone; leave it out")
                found = [ctc.prefix_beam_search(clip, options.beam) for clip in self._log_probs(members, sources)]
                return [
                    [Hypothesis(labels, score, []) for labels, score in beam if np.isfinite(score)] for beam in found
                ]
            with torch.inference_mode(), autocast(self._device, self.precision):
                batch = self._pack(task, sources)
                stepper = Stepper(
                    [member.network.begin_decoding(batch, options.beam) for member in members],
                    options.limits(batch.source.lengths - 1),
                    members[0].card.vocabulary.never_output,
                    options,
                    self._device,
                    [
                        CtcPrefixes(member.network.emissions(self._pack(member.card.ctc_task, sources)), options.beam)
                        for member in (members if options.ctc_weight else ())
                    ],
                )
                return (sample if options.sampling else beam_search)(stepper, options)
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            raise UserError(
                f"{len(sources):,} inputs with beam {options.beam} do not fit in memory; lower --batch-size"
            ) from error
