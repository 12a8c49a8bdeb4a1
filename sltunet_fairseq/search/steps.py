"""The next token's log-probabilities, for one model or an ensemble, within the limits on length."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ..nn.network import Decoding
from ..text.vocabulary import EOS
from .joint import CtcPrefixes
from .options import Hypothesis, SearchOptions


class Stepper:
    def __init__(
        self,
        decodings: Sequence[Decoding],
        limits: np.ndarray,
        banned: Sequence[int],
        options: SearchOptions,
        device: torch.device,
        ctc: Sequence[CtcPrefixes] = (),
    ) -> None:
        self.decodings, self.limits, self.options, self.device = decodings, limits, options, device
        self.ctc = ctc
        self.banned, self.steps = torch.tensor(banned, dtype=torch.long, device=device), 0
        self._device_limits = torch.from_numpy(limits).to(device)
        # Asking a GPU which sentences are done stalls it, so that is asked only now and then.
        self.check_interval = 1 if device.type == "cpu" else 4

    def step(self, tokens: Tensor | None, parents: Tensor | None) -> Tensor:
        """[sentences, beams, vocabulary]"""
        members = [self._normalized(decoding.step(tokens, parents)) for decoding in self.decodings]
        log_probs = members[0] if len(members) == 1 else torch.stack(members).logsumexp(0) - math.log(len(members))
        if self.ctc:
            opinion = torch.stack([prefixes.step(tokens, parents) for prefixes in self.ctc]).mean(0)
            log_probs = log_probs.lerp_(torch.where(opinion.isnan(), log_probs, opinion), self.options.ctc_weight)
        log_probs.index_fill_(2, self.banned, -math.inf)
        if self.steps >= self.limits.min():
            ending = log_probs[:, :, EOS].clone()
            log_probs.masked_fill_((self._device_limits <= self.steps)[:, None, None], -math.inf)
            log_probs[:, :, EOS] = ending
        elif self.steps < self.options.min_len:
            log_probs[:, :, EOS] = -math.inf
        self.steps += 1
        return log_probs

    def keep(self, sentences: np.ndarray) -> Tensor:
        index = torch.from_numpy(sentences).to(self.device)
        self.limits, self._device_limits = self.limits[sentences], self._device_limits[index]
        for state in (*self.decodings, *self.ctc):
            state.keep(index)
        return index

    def _normalized(self, logits: Tensor) -> Tensor:
        temperature = self.options.temperature
        return (logits if temperature == 1 else logits / temperature).log_softmax(2, dtype=torch.float32)


def to_hypotheses(tokens: Tensor, totals: Tensor, options: SearchOptions) -> list[list[Hypothesis]]:
    """From [sentences, n, steps] tokens and running log-probabilities, each sentence's hypotheses, the best first."""
    found = []
    for rows, row_totals in zip(tokens.tolist(), totals.cpu().numpy(), strict=True):
        hypotheses = []
        for row, total in zip(rows, row_totals, strict=True):
            if EOS in row and np.isfinite(total[(length := row.index(EOS) + 1) - 1]):
                score = float(total[length - 1] / options.penalty(length))
                hypotheses.append(Hypothesis(row[:length], score, np.diff(total[:length], prepend=0).tolist()))
        found.append(sorted(hypotheses, key=lambda hypothesis: -hypothesis.score))
    return found
