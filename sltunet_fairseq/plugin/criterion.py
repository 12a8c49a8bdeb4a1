"""The objective as a fairseq criterion, with each term logged by itself."""

from dataclasses import dataclass
from typing import Any

import torch
from fairseq.criterions import FairseqCriterion, register_criterion
from fairseq.dataclass import FairseqDataclass
from fairseq.logging import metrics
from torch import Tensor

from ..batch import Batch
from ..flags import pick
from ..nn.objective import TERMS, Objective, ObjectiveConfig
from .models import FairseqNetwork

Log = dict[str, Any]
# Processes add up their logs key by key, so every log has every key.
EMPTY_LOG: Log = dict.fromkeys(
    ["loss", "ntokens", "nsentences", "ctc_too_short", *TERMS, *(f"{term}_count" for term in TERMS)], 0
)


@dataclass
class CriterionFlags(FairseqDataclass, ObjectiveConfig):
    pass


def total(logs: list[Log], key: str) -> float:
    return float(sum(log.get(key, 0) for log in logs))


@register_criterion("sltunet_ctc", dataclass=CriterionFlags)
class SltunetCriterion(FairseqCriterion):
    def __init__(self, cfg: CriterionFlags, task: Any) -> None:
        super().__init__(task)
        self.objective = Objective(pick(ObjectiveConfig, cfg))

    def forward(self, model: FairseqNetwork, sample: dict[str, Any], reduce: bool = True) -> tuple[Tensor, int, Log]:
        """The loss times the number of examples, by which fairseq divides: so --update-freq weighs batches by their
        size.
        """
        batch: Batch = sample["batch"].to(model.network.device)
        loss, size = self.objective(model.network, batch), len(sample["indices"])
        assert batch.target_tokens is not None
        log = EMPTY_LOG | {"ntokens": len(batch.target_tokens), "nsentences": size, "ctc_too_short": loss.too_short}
        weighted = loss.total * size
        log |= {"loss": weighted.detach()} | {term: value.detach() for term, value in loss.sums.items()}
        return weighted, size, log | {f"{term}_count": count for term, count in loss.counts.items()}

    @staticmethod
    def to_numbers(log: Log) -> Log:
        """One transfer from the device, in place of one for each value."""
        tensors = {key: value for key, value in log.items() if isinstance(value, Tensor)}
        return log | dict(zip(tensors, torch.stack(list(tensors.values())).tolist(), strict=True))

    @staticmethod
    def reduce_metrics(logging_outputs: list[Log]) -> None:
        for key, name, counter in (
            ("loss", "loss", "nsentences"),
            *((term, f"{term}_loss", f"{term}_count") for term in TERMS),
        ):
            if count := total(logging_outputs, counter):
                metrics.log_scalar(name, total(logging_outputs, key) / count, count, round=4)
        if total(logging_outputs, "ctc_count"):
            metrics.log_scalar_sum("ctc_too_short", int(total(logging_outputs, "ctc_too_short")))

    @staticmethod
    def logging_outputs_can_be_summed() -> bool:
        return True
