"""Drawing `beam` independent samples for each sentence."""

import torch
from torch import Tensor

from ..text.vocabulary import EOS
from .options import Hypothesis, SearchOptions
from .steps import Stepper, to_hypotheses


def _draw(log_probs: Tensor, options: SearchOptions) -> Tensor:
    probs, tokens = log_probs.softmax(2), None
    if options.sampling_topk > 0 or options.sampling_topp > 0:
        probs, tokens = probs.topk(
            min(options.sampling_topk, probs.size(2)) if options.sampling_topk > 0 else probs.size(2)
        )
    if options.sampling_topp > 0:
        probs = probs * (probs.cumsum(2) - probs < options.sampling_topp)
    # One random number for each sample; torch.multinomial draws one for each entry.
    cumulative = probs.cumsum(2)
    total = cumulative[:, :, -1:]
    drawn = torch.searchsorted(cumulative, total * (1 - torch.rand_like(total))).clamp(max=probs.size(2) - 1)
    return drawn if tokens is None else tokens.gather(2, drawn)


def sample(stepper: Stepper, options: SearchOptions) -> list[list[Hypothesis]]:
    themselves = torch.arange(options.beam, device=stepper.device).expand(len(stepper.limits), -1)
    ended = torch.zeros_like(themselves, dtype=torch.bool)
    tokens: list[Tensor] = []
    scores: list[Tensor] = []
    while stepper.steps <= stepper.limits.max() and (stepper.steps % stepper.check_interval or not ended.all()):
        log_probs = stepper.step(tokens[-1][:, :, 0], themselves) if tokens else stepper.step(None, None)
        tokens.append(_draw(log_probs, options))
        scores.append(log_probs.gather(2, tokens[-1]))
        ended = ended | (tokens[-1][:, :, 0] == EOS)
    found = to_hypotheses(torch.cat(tokens, 2), torch.cat(scores, 2).cumsum(2), options)
    return [hypotheses[: options.nbest] for hypotheses in found]
