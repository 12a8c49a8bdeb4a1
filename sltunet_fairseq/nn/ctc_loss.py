"""The CTC loss on packed emissions."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ..layout import Layout
from .network import Emissions


def steps_needed(labels: np.ndarray) -> int:
    """Equal neighbours need a blank between them."""
    return len(labels) + int((labels[1:] == labels[:-1]).sum())


def ctc_losses(emissions: Emissions, labels: Sequence[np.ndarray]) -> tuple[Tensor, int]:
    """Each clip's negative log-likelihood, and how many clips are too short for their labels.

    Those count as zero, as do clips without labels. Only the blank and a clip's own labels are padded into rows: the
    vocabulary's other classes matter through the normaliser alone, and padding them all would take a gigabyte.
    """
    logits, device = emissions.logits, emissions.logits.device
    label_lengths = np.array([len(clip) for clip in labels])
    classes = np.full((len(labels), max(1, int(label_lengths.max())) + 1), logits.size(1) - 1)
    for row, clip in zip(classes, labels, strict=True):
        row[1 : len(clip) + 1] = clip
    # A label is its own column's number, except that equal neighbours share one, so that CTC sees them as equal.
    columns = np.maximum.accumulate(np.where(np.diff(classes) != 0, np.arange(1, classes.shape[1]), 1), axis=1)
    too_short = emissions.lengths < np.array([steps_needed(clip) for clip in labels])
    counted = ~too_short & (label_lengths > 0)

    layout = Layout.padded(emissions.lengths, device)
    own = logits.log_softmax(1, dtype=torch.float32).gather(1, torch.from_numpy(classes).to(device)[layout.sentence])
    # torch's CTC gradient holds only for inputs that sum to one, so the columns' total is taken out and added back.
    total = own.logsumexp(1, keepdim=True)
    losses = F.ctc_loss(
        layout.to_rows(own - total).transpose(0, 1),
        torch.from_numpy(columns).to(device),
        torch.from_numpy(emissions.lengths),
        torch.from_numpy(label_lengths),
        reduction="none",
        zero_infinity=True,
    )
    losses = losses.index_add(0, layout.sentence, -total[:, 0])
    return losses * torch.from_numpy(counted).to(device), int(too_short.sum())
