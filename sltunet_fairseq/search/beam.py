"""Batched beam search, with the paper's length penalty and stopping rule."""

import math
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..text.vocabulary import EOS, PAD
from .options import Hypothesis, SearchOptions
from .steps import Stepper, to_hypotheses

BLOCK = 64
DROP_SHARE = 1 / 8  # dropping finished sentences copies the cache, so wait until this many are done


@dataclass
class Paths:
    scores: Tensor  # [sentences, n]
    tokens: Tensor  # [sentences, n, steps]
    totals: Tensor  # [sentences, n, steps], the log-probability so far

    @classmethod
    def empty(cls, sentences: int, count: int, device: torch.device) -> "Paths":
        history = torch.empty(sentences, count, 0, device=device)
        return cls(torch.full((sentences, count), -math.inf, device=device), history.long(), history)

    def __getitem__(self, sentences: Tensor) -> "Paths":
        return Paths(self.scores[sentences], self.tokens[sentences], self.totals[sentences])

    def take(self, scores: Tensor, which: Tensor) -> "Paths":
        return Paths(scores, *(past.take_along_dim(which[:, :, None], 1) for past in (self.tokens, self.totals)))

    def extend(self, scores: Tensor, parents: Tensor, tokens: Tensor) -> "Paths":
        past = self.take(scores, parents)
        return Paths(
            scores, torch.cat([past.tokens, tokens[:, :, None]], 2), torch.cat([past.totals, scores[:, :, None]], 2)
        )

    def best_with(self, newer: "Paths", scores: Tensor) -> "Paths":
        """The best of these paths and of `newer`, which are one step longer and rank by `scores`."""
        tokens = torch.cat([F.pad(self.tokens, (0, 1), value=PAD), newer.tokens], 1)
        both = Paths(
            torch.cat([self.scores, scores], 1), tokens, torch.cat([F.pad(self.totals, (0, 1)), newer.totals], 1)
        )
        return both.take(*both.scores.topk(self.scores.size(1)))

    def hypotheses(self, options: SearchOptions) -> list[list[Hypothesis]]:
        unfilled = self.scores[:, :, None] == -math.inf  # such a slot holds an arbitrary path
        return to_hypotheses(self.tokens, self.totals.masked_fill(unfilled, -math.inf), options)


def best_continuations(log_probs: Tensor, scores: Tensor, count: int) -> tuple[Tensor, Tensor, Tensor]:
    """The scores, parent beams and tokens of each sentence's `count` best."""
    size = log_probs.size(2)
    totals = log_probs.add_(scores[:, :, None]).flatten(1)
    whole = totals.size(1) // BLOCK
    if whole <= 2 * count:
        best, index = F.pad(totals, (0, max(0, count - totals.size(1))), value=-math.inf).topk(count)
        index = index.clamp(max=totals.size(1) - 1)
    else:  # topk is slow, and the best values lie in the blocks with the best maxima
        blocks = totals[:, : whole * BLOCK].unflatten(1, (whole, BLOCK)).amax(2).topk(count, sorted=False).indices
        places = (blocks[:, :, None] * BLOCK + torch.arange(BLOCK, device=totals.device)).flatten(1)
        rest = torch.arange(whole * BLOCK, totals.size(1), device=totals.device).expand(len(totals), -1)
        places = torch.cat([places, rest], 1)
        best, index = totals.gather(1, places).topk(count)
        index = places.gather(1, index)
    return best, index // size, index % size


def beam_search(stepper: Stepper, options: SearchOptions) -> list[list[Hypothesis]]:
    searching = np.arange(len(stepper.limits))
    results: list[list[Hypothesis]] = [[] for _ in searching]
    alive = Paths.empty(len(searching), options.beam, stepper.device)
    finished = Paths.empty(len(searching), options.candidates, stepper.device)
    alive.scores[:, 0] = 0
    last_penalty = torch.from_numpy(options.penalty(stepper.limits + 1)).float().to(stepper.device)
    tokens = parents = None
    while len(searching):
        # Twice the beam leaves a full beam that goes on. A beam of one is plain greedy search.
        count = 2 * options.beam if options.beam > 1 else 1
        scores, parents, tokens = best_continuations(stepper.step(tokens, parents), alive.scores, count)
        candidates, ends = alive.extend(scores, parents, tokens), tokens == EOS
        penalty = float(options.penalty(stepper.steps))
        finished = finished.best_with(candidates, (scores / penalty).masked_fill(~ends, -math.inf))
        scores, chosen = scores.masked_fill(ends, -math.inf).topk(options.beam)
        alive, parents, tokens = candidates.take(scores, chosen), parents.gather(1, chosen), tokens.gather(1, chosen)

        if stepper.steps % stepper.check_interval and stepper.steps <= stepper.limits.max():
            continue
        can_win = alive.scores[:, 0] / last_penalty.clamp(min=penalty) > finished.scores[:, -1]
        done = (~can_win).cpu().numpy()
        if done.mean() < DROP_SHARE:
            continue
        for sentence, hypotheses in zip(searching[done], finished[~can_win].hypotheses(options), strict=True):
            results[sentence] = hypotheses
        searching = searching[~done]
        if len(searching):
            kept = stepper.keep(np.flatnonzero(~done))
            alive, finished = alive[kept], finished[kept]
            last_penalty, parents, tokens = last_penalty[kept], parents[kept], tokens[kept]
    return results
