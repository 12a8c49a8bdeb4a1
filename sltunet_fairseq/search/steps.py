"""The next token's log-probabilities, for one model or an ensemble, within the search's constraints."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ..nn.network import Decoding
from ..text.vocabulary import EOS, PAD
from .joint import CtcPrefixes
from .options import Hypothesis, SearchOptions
from .repeats import RepeatGuard


class Stepper:
    def __init__(
        self,
        decodings: Sequence[Decoding],
        limits: np.ndarray,
        banned: Sequence[int],
        options: SearchOptions,
        device: torch.device,
        ctc: Sequence[CtcPrefixes] = (),
        guards: Sequence[RepeatGuard] = (),
        prefixes: Sequence[np.ndarray] = (),
    ) -> None:
        self.decodings, self.options, self.device, self.ctc, self.guards = decodings, options, device, ctc, guards
        self.banned, self.steps = torch.tensor(banned, dtype=torch.long, device=device), 0
        self.limits = np.maximum(limits, [len(prefix) for prefix in prefixes]) if prefixes else limits
        self._device_limits = torch.from_numpy(self.limits).to(device)
        forced = [torch.from_numpy(prefix) for prefix in prefixes]
        self._forced = pad_sequence(forced, batch_first=True, padding_value=PAD).to(device) if forced else None
        # Asking a GPU which sentences are done stalls it, so that is asked only now and then.
        self.check_interval = 1 if device.type == "cpu" else 4

    def step(self, tokens: Tensor | None, parents: Tensor | None) -> Tensor:
        """[sentences, beams, vocabulary]"""
        log_probs = self._predict(tokens, parents)
        unconstrained = log_probs.clone() if self._forced is not None else log_probs
        log_probs.index_fill_(2, self.banned, -math.inf)
        if tokens is not None and parents is not None:
            for guard in self.guards:
                guard.advance(tokens, parents)
                guard.bar(log_probs)
        self._limit_length(log_probs)
        if self._forced is not None and self.steps < self._forced.size(1):
            log_probs = _force(self._forced[:, self.steps], unconstrained, log_probs)
        self.steps += 1
        return log_probs

    def keep(self, sentences: np.ndarray) -> Tensor:
        index = torch.from_numpy(sentences).to(self.device)
        self.limits, self._device_limits = self.limits[sentences], self._device_limits[index]
        if self._forced is not None:
            self._forced = self._forced[index]
        states: list[Decoding | CtcPrefixes | RepeatGuard] = [*self.decodings, *self.ctc, *self.guards]
        for state in states:
            state.keep(index)
        return index

    def _predict(self, tokens: Tensor | None, parents: Tensor | None) -> Tensor:
        members = [self._normalized(decoding.step(tokens, parents)) for decoding in self.decodings]
        log_probs = members[0] if len(members) == 1 else torch.stack(members).logsumexp(0) - math.log(len(members))
        if not self.ctc:
            return log_probs
        opinion = torch.stack([prefixes.step(tokens, parents) for prefixes in self.ctc]).mean(0)
        return log_probs.lerp_(torch.where(opinion.isnan(), log_probs, opinion), self.options.ctc_weight)

    def _limit_length(self, log_probs: Tensor) -> None:
        if self.steps >= self.limits.min():
            ending = log_probs[:, :, EOS].clone()
            log_probs.masked_fill_((self._device_limits <= self.steps)[:, None, None], -math.inf)
            log_probs[:, :, EOS] = ending
        elif self.steps < self.options.min_len:
            log_probs[:, :, EOS] = -math.inf

    def _normalized(self, logits: Tensor) -> Tensor:
        temperature = self.options.temperature
        return (logits if temperature == 1 else logits / temperature).log_softmax(2, dtype=torch.float32)


def _force(units: Tensor, unconstrained: Tensor, log_probs: Tensor) -> Tensor:
    """Leave each sentence only its one unit, unless that is PAD."""
    units = units[:, None, None]
    is_other = torch.arange(log_probs.size(2), device=units.device) != units
    return torch.where(units == PAD, log_probs, unconstrained.masked_fill(is_other, -math.inf))


def to_hypotheses(tokens: Tensor, totals: Tensor, options: SearchOptions) -> list[list[Hypothesis]]:
    """From [sentences, n, steps] tokens and running log-probabilities, each sentence's hypotheses, the best first."""
    found = []
    for rows, row_totals in zip(tokens.tolist(), totals.cpu().numpy(), strict=True):
        hypotheses = []
        for row, total in zip(rows, row_totals, strict=True):
            length = row.index(EOS) + 1 if EOS in row else 0
            if length and np.isfinite(total[length - 1]):
                score = float(total[length - 1] / options.penalty(length))
                hypotheses.append(Hypothesis(row[:length], score, np.diff(total[:length], prepend=0).tolist()))
        found.append(sorted(hypotheses, key=lambda hypothesis: -hypothesis.score))
    return found
