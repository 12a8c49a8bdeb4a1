"""Adam as one fused kernel. `--optimizer adam` leads here."""

import ast
from dataclasses import dataclass
from typing import Any

import torch
from fairseq.optim import FairseqOptimizer, register_optimizer
from fairseq.optim.adam import FairseqAdamConfig
from torch import Tensor

from ..flags import option

PEAK_RATE = "sltunet_peak_lr"  # an attribute of the parameters that do not follow --lr


@dataclass
class AdamFlags(FairseqAdamConfig):
    coupled_weight_decay: bool = option(False, "add weight decay to the gradient (L2), as VL-Transfer and SMKD do")


@register_optimizer("sltunet_adam", dataclass=AdamFlags)
class FusedAdam(FairseqOptimizer):
    def __init__(self, cfg: Any, params: list[Tensor]) -> None:
        super().__init__(cfg)
        betas = ast.literal_eval(cfg.adam_betas) if isinstance(cfg.adam_betas, str) else tuple(cfg.adam_betas)
        peak = cfg.lr[0]
        by_scale: dict[float, list[Tensor]] = {}
        for parameter in params:
            by_scale.setdefault(getattr(parameter, PEAK_RATE, peak) / peak if peak else 1.0, []).append(parameter)
        groups = [{"params": own, "scale": scale, "lr": peak * scale} for scale, own in by_scale.items()]
        kind = torch.optim.Adam if cfg.coupled_weight_decay else torch.optim.AdamW
        self._optimizer = kind(groups, peak, betas, cfg.adam_eps, cfg.weight_decay, fused=True)

    def get_lr(self) -> float:
        return self.param_groups[0]["lr"] / self.param_groups[0]["scale"]

    def set_lr(self, lr: float) -> None:
        for group in self.param_groups:
            group["lr"] = lr * group["scale"]

    def all_reduce_grads(self, module: torch.nn.Module) -> None:
        # Several processes give an unused weight a zero gradient, so one process must too, or Adam would skip it.
        for parameter in self.params:
            if parameter.grad is None:
                parameter.grad = torch.zeros_like(parameter)
        super().all_reduce_grads(module)

    def multiply_grads(self, c: float) -> None:
        torch._foreach_mul_([parameter.grad for parameter in self.params], float(c))

    def clip_grad_norm(self, max_norm: float, aggregate_norm_fn: object = None) -> Tensor:
        norm = torch.nn.utils.get_total_norm([parameter.grad for parameter in self.params], foreach=True)
        if max_norm > 0:
            torch.nn.utils.clip_grads_with_norm_(list(self.params), max_norm, norm, foreach=True)
        return norm
