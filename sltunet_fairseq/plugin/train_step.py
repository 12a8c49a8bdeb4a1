"""One training step, and the losses of a validation window."""

import math
from collections import Counter
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..data.examples import Examples
from ..errors import UserError
from ..nn import runtime
from ..tasks import Task
from .criterion import EMPTY_LOG, Log, SltunetCriterion
from .evaluation_data import Window
from .models import FairseqNetwork
from .training_data import Sample

NAMED = 10


def train(
    sample: Sample,
    model: FairseqNetwork,
    criterion: SltunetCriterion,
    optimizer: Any,
    precision: str,
    examples: Examples,
) -> tuple[Tensor, int, Log]:
    """Errors leave as SystemExit: fairseq would skip the batch in silence, or save a crash checkpoint."""
    if "error" in sample:
        raise SystemExit(f"error: {sample['error']}")
    if not len(sample["indices"]):
        return torch.zeros(()), 0, EMPTY_LOG
    try:
        with runtime.autocast(model.network.device, precision):
            loss, size, log = criterion(model, sample)
        optimizer.backward(loss)
    except UserError as error:
        raise SystemExit(f"error: {error}") from None
    except RuntimeError as error:
        if not runtime.is_out_of_memory(error):
            raise
        raise SystemExit(
            f"error: a batch of {len(sample['indices']):,} examples does not fit in memory; lower --batch-size or "
            "--max-tokens, and raise --update-freq to keep the size of an update"
        ) from None
    log = criterion.to_numbers(log)
    if not math.isfinite(log["loss"]):
        # A NaN spreads along its row, so each example is tried alone.
        model.eval()
        indices = sample["indices"].tolist()
        guilty = [i for i in indices if not math.isfinite(_losses([i], examples, model, criterion, precision)["loss"])]
        names = list(map(examples.name, guilty or indices))
        raise SystemExit(
            f"error: the loss is not finite for {', '.join(names[:NAMED])}{' and others' * (len(names) > NAMED)}; "
            "check their features, add --normalize-features, or lower --lr"
        )
    return loss, size, log


def dev_losses(
    window: Window, examples: Examples, model: FairseqNetwork, criterion: SltunetCriterion, precision: str
) -> Log:
    rows, log = np.array(window.rows), Counter(EMPTY_LOG)
    indices = rows + len(window.split) if Task.MT in examples.tasks else np.intersect1d(rows, examples.usable_rows)
    for batch in window.limits.packed(indices, examples.sizes):
        log.update(_losses(batch.tolist(), examples, model, criterion, precision))
    return dict(log)


def _losses(
    indices: list[int], examples: Examples, model: FairseqNetwork, criterion: SltunetCriterion, precision: str
) -> Log:
    with torch.no_grad(), runtime.autocast(model.network.device, precision):
        return criterion.to_numbers(criterion(model, {"indices": indices, "batch": examples.batch(indices)})[2])
