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
from ..nn.objective import CTC, Objective, ObjectiveConfig
from .models import FairseqNetwork

Log = dict[str, Any]


@dataclass
class CriterionFlags(FairseqDataclass, ObjectiveConfig):
    pass


def total(logs: list[Log], key: str) -> float:
    return float(sum(log.get(key, 0) for log in logs))


@register_criterion("sltunet_ctc", dataclass=CriterionFlags)
class SltunetCriterion(FairseqCriterion):
    """A subclass names its own objective, and the dataclass of flags that it is registered with."""

    objective_class: type[Objective] = Objective
    flags_class: type[CriterionFlags] = CriterionFlags

    def __init__(self, cfg: Any, task: Any) -> None:
        super().__init__(task)
        self.objective = self.objective_class(pick(self.flags_class, cfg))

    @classmethod
    def empty_log(cls) -> Log:
        """Processes add up their logs key by key, so every log has every key."""
        terms = cls.objective_class.terms
        keys = ["loss", "ntokens", "nsentences", "ctc_too_short", *terms, *(f"{term}_count" for term in terms)]
        return dict.fromkeys(keys, 0)

    def forward(self, model: FairseqNetwork, sample: dict[str, Any], reduce: bool = True) -> tuple[Tensor, int, Log]:
        """The loss times the number of examples. fairseq divides by it, so --update-freq weighs batches by size."""
        batch: Batch = sample["batch"].to(model.network.device)
        assert batch.target_tokens is not None
        loss, size = self.objective(model.network, batch), len(sample["indices"])
        weighted = loss.total * size
        log = self.empty_log() | {"loss": weighted.detach(), "ctc_too_short": loss.too_short}
        log |= {"ntokens": len(batch.target_tokens), "nsentences": size}
        for term, value in loss.sums.items():
            log |= {term: value.detach(), f"{term}_count": loss.counts[term]}
        return weighted, size, log

    @staticmethod
    def to_numbers(log: Log) -> Log:
        """One transfer from the device, in place of one for each value."""
        tensors = {key: value.float() for key, value in log.items() if isinstance(value, Tensor)}
        return log | dict(zip(tensors, torch.stack(list(tensors.values())).tolist(), strict=True))

    @classmethod
    def reduce_metrics(cls, logging_outputs: list[Log]) -> None:
        def log_mean(name: str, key: str, counter: str) -> None:
            if count := total(logging_outputs, counter):
                metrics.log_scalar(name, total(logging_outputs, key) / count, count, round=4)

        log_mean("loss", "loss", "nsentences")
        for term in cls.objective_class.terms:
            log_mean(f"{term}_loss", term, f"{term}_count")
        if total(logging_outputs, f"{CTC}_count"):
            metrics.log_scalar_sum("ctc_too_short", int(total(logging_outputs, "ctc_too_short")))

    @staticmethod
    def logging_outputs_can_be_summed() -> bool:
        return True
