"""A loss that lets every step of a sign name its gloss.

CTC rewards one step of each sign, and the decoder's attention has yet to find any. With a few clips for each sign,
both learn too slowly. Here the CTC head's scores are averaged over a sign's steps, as in a classifier of signs.
"""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..layout import Layout
from ..text.vocabulary import EOS
from .losses import smoothed_cross_entropy
from .network import Emissions

FIRST_GLOSS = EOS + 1
NEVER = -1e3  # a log-probability; finite, so that no gradient is NaN


def segment_losses(emissions: Emissions, labels: Sequence[np.ndarray], smoothing: float) -> Tensor:
    """Each clip's mean loss over its glosses. It is zero for a clip with no glosses, or with fewer steps."""
    device = emissions.logits.device
    scores = emissions.logits[:, FIRST_GLOSS:-1].float()  # [steps, glosses]
    glosses = [clip[clip >= FIRST_GLOSS] - FIRST_GLOSS for clip in labels]
    counts = np.array([len(clip) for clip in glosses])
    counted = np.arange(counts.max(initial=1)) < counts[:, None]  # [clips, places]
    table = np.zeros(counted.shape, dtype=np.int64)
    table[counted] = np.concatenate(glosses)
    counted &= (emissions.lengths >= counts)[:, None]
    targets, layout = torch.from_numpy(table).to(device), Layout.padded(emissions.lengths, device)

    own_scores = scores.detach().gather(1, targets[layout.sentence])
    segment = layout.sentence * targets.size(1) + _places(own_scores, layout, counts)  # [steps]
    totals = scores.new_zeros(table.size, scores.size(1)).index_add(0, segment, scores)
    steps = scores.new_zeros(table.size).index_add(0, segment, scores.new_ones(len(scores)))
    losses = smoothed_cross_entropy(totals / steps.clamp(min=1)[:, None], targets.flatten(), smoothing)
    weights = torch.from_numpy(counted).to(device) & (steps > 0).view(table.shape)
    return (losses.view(table.shape) * weights).sum(1) / weights.sum(1).clamp(min=1)


def _places(scores: Tensor, layout: Layout, counts: np.ndarray) -> Tensor:
    """From [steps, places], the likeliest place in its clip's glosses of each step, over all ways to cut the clip.

    These are CTC's paths without the blank. An untrained head cuts a clip evenly, which is a good start.
    """
    rows, lengths = layout.to_rows(scores), torch.from_numpy(layout.lengths)
    # Less its mean over the clip, a gloss that is merely frequent takes no steps from the others.
    totals = scores.new_zeros(len(counts), scores.size(1)).index_add(0, layout.sentence, scores)
    rows = rows - (totals / lengths.to(scores.device)[:, None])[:, None]
    log_probs = F.pad(rows, (1, 0), value=NEVER).log_softmax(2).transpose(0, 1).requires_grad_()
    columns = torch.arange(1, scores.size(1) + 1, device=scores.device).expand(len(counts), -1)
    with torch.enable_grad():
        loss = F.ctc_loss(log_probs, columns, lengths, torch.from_numpy(counts), reduction="sum", zero_infinity=True)
    # torch's gradient is each column's probability, less the share of the paths that pass through it.
    (gradient,) = torch.autograd.grad(loss, log_probs)
    shares = log_probs.detach().exp() - gradient
    return shares[layout.position, layout.sentence, 1:].argmax(1)
