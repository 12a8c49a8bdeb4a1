"""From clips or lines to text: what validation, fairseq-generate and the API all call."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from ..batch import Batch
from ..data.batching import BatchLimits
from ..errors import UserError
from ..nn.network import Network
from ..nn.runtime import autocast
from ..task import CASCADE, Task
from ..text.vocabulary import Vocabulary
from .beam import beam_search
from .options import Hypothesis, SearchOptions
from .sampling import sample
from .steps import Stepper

# Without limits from the user: enough to keep the device busy, and little enough to leave its memory alone.
BEAMS_AT_ONCE = {"cpu": 512, "cuda": 8192}
TOKENS_AT_ONCE = {"cpu": 8192, "cuda": 65536}


@dataclass
class Translator:
    networks: Sequence[Network]  # more than one make an ensemble
    vocabulary: Vocabulary
    limits: BatchLimits | None = None
    precision: str = "fp32"  # in bf16, rounding lets a sentence's batch change its output
    progress: Callable[[int], object] | None = None

    def translate(self, task: str, inputs: Sequence[Any], options: SearchOptions) -> list[list[Hypothesis]]:
        """Each input's hypotheses, in input order. Clips must already be strided."""
        if task == CASCADE:
            recognised = replace(self, progress=None).translate(Task.SIGN2GLOSS, inputs, replace(options, nbest=1))
            glosses = [best.text for best, *_ in recognised]
            found = self.translate(Task.GLOSS2TEXT, glosses, options)
            return [[replace(each, glosses=line) for each in row] for row, line in zip(found, glosses, strict=True)]
        task, results = Task(task), {}
        with torch.inference_mode(), autocast(self.device, self.precision):
            for indices, batch in self.batches(task, inputs, options.beam):
                results.update(zip(indices.tolist(), self._search(batch, options), strict=True))
                if self.progress:
                    self.progress(len(indices))
        for index, hypotheses in results.items():
            if not hypotheses:
                raise UserError(
                    f"input {index + 1}: the model's scores are not finite; check its features and the checkpoint"
                )
            for hypothesis in hypotheses:
                hypothesis.text = self.vocabulary.decode(hypothesis.tokens, task.target)
        return [results[index] for index in range(len(inputs))]

    def batches(self, task: Task, inputs: Sequence[Any], beams: int = 1) -> Iterator[tuple[np.ndarray, Batch]]:
        # Views, because a batch stores an array that it is given twice only once.
        sources = [clip[:] for clip in inputs] if task.signed else self.vocabulary.encode(inputs, task.source)
        kind = self.device.type
        limits = self.limits or BatchLimits(TOKENS_AT_ONCE[kind], max(1, BEAMS_AT_ONCE[kind] // beams))
        for indices in limits.padded(np.array([len(source) for source in sources], dtype=np.int64)):
            yield indices, Batch.build({task: [sources[index] for index in indices]}).to(self.device)

    @property
    def device(self) -> torch.device:
        return self.networks[0].device

    def _search(self, batch: Batch, options: SearchOptions) -> list[list[Hypothesis]]:
        try:
            decodings = [network.begin_decoding(batch, options.beam) for network in self.networks]
            limits = options.limits(batch.source.lengths - 1)
            stepper = Stepper(decodings, limits, self.vocabulary.never_output, options, self.device)
            return (sample if options.sampling else beam_search)(stepper, options)
        except torch.OutOfMemoryError as error:
            raise UserError(
                f"{len(batch):,} sentences with beam {options.beam} do not fit in memory; lower --batch-size"
            ) from error
