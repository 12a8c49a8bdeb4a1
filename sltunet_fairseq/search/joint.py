"""The CTC head's opinion of each next gloss unit, for joint CTC and attention decoding (Watanabe et al., 2017)."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ..layout import Layout
from ..nn.network import Emissions

FLOOR = -30.0  # so that the attention decoder can still go on where the clip has no steps left
STUTTER = -5.0  # for a unit's third time in a row, and each further one
IMPOSSIBLE = -1e4  # finite, because the recursions below subtract


class CtcPrefixes:
    """Both CTC recursions are cumulative sums here, and one product scores the whole vocabulary."""

    def __init__(self, emissions: Emissions, beams: int) -> None:
        layout = Layout.padded(emissions.lengths, emissions.logits.device)
        inside = layout.owner >= 0
        self.probs = layout.to_rows(emissions.logits.float().softmax(1)).transpose(1, 2)  # [sentences, classes, steps]
        self.blanks = self._logarithm(self.probs[:, -1:]).masked_fill(~inside[:, None], 0).cumsum(2)
        # [sentences, beams, steps + 1]: the log-probability that the steps so far spell exactly this prefix.
        self.spelled = F.pad(self.blanks, (1, 0)).expand(-1, beams, -1)
        self.prefix = self.spelled.new_zeros(len(inside), beams, 1)  # that the clip begins with this prefix
        self.last = torch.full_like(self.prefix, -1, dtype=torch.long)
        self.repeated = torch.zeros_like(self.last, dtype=torch.bool)  # the last two units are equal

    def step(self, tokens: Tensor | None, parents: Tensor | None) -> Tensor:
        """[sentences, beams, vocabulary]: how much less likely the prefix becomes with each unit, or NaN."""
        if tokens is not None and parents is not None:
            self._advance(tokens[:, :, None], parents[:, :, None])
        before = self.spelled[:, :, :-1]
        peak = before.amax(2, keepdim=True)
        with torch.autocast(before.device.type, enabled=False):
            longer = ((before - peak).exp().float() @ self.probs[:, :-1].transpose(1, 2)).log()
        change = (longer + (peak - self.prefix).float()).clamp_(FLOOR, 0)
        # Training merges equal neighbours, so the CTC head has no opinion on a repeated unit. Were every repeat free,
        # a decoder that loops on one unit would beat all hypotheses that the CTC head does judge.
        again = torch.where(self.repeated, STUTTER, torch.nan)
        return change if tokens is None else change.scatter_(2, self.last, again)

    def keep(self, sentences: Tensor) -> None:
        for name in ("probs", "blanks", "spelled", "prefix", "last", "repeated"):
            setattr(self, name, getattr(self, name)[sentences])

    def _advance(self, tokens: Tensor, parents: Tensor) -> None:
        spelled, prefix, last = (state.take_along_dim(parents, 1) for state in (self.spelled, self.prefix, self.last))
        emitted = self._logarithm(self.probs.take_along_dim(tokens, 1))
        begins, held = spelled[:, :, :-1] + emitted, emitted.cumsum(2)
        in_label = held + (begins - held).logcumsumexp(2)
        either = self.blanks + (in_label - self.blanks).logcumsumexp(2)
        self.repeated = repeated = tokens == last
        self.spelled = torch.where(repeated, spelled, F.pad(either, (1, 0), value=IMPOSSIBLE))
        self.prefix, self.last = torch.where(repeated, prefix, begins.logsumexp(2, keepdim=True)), tokens

    @staticmethod
    def _logarithm(probs: Tensor) -> Tensor:
        return probs.double().clamp(min=1e-38).log()
