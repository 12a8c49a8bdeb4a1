"""Adam as one fused kernel. `--optimizer adam` leads here."""

import ast
from typing import Any

import torch
from fairseq.optim import FairseqOptimizer, register_optimizer
from fairseq.optim.adam import FairseqAdamConfig
from torch import Tensor


@register_optimizer("sltunet_adam", dataclass=FairseqAdamConfig)
class FusedAdam(FairseqOptimizer):
    def __init__(self, cfg: Any, params: list[Tensor]) -> None:
        super().__init__(cfg)
        betas = ast.literal_eval(cfg.adam_betas) if isinstance(cfg.adam_betas, str) else tuple(cfg.adam_betas)
        self._optimizer = torch.optim.AdamW(params, cfg.lr[0], betas, cfg.adam_eps, cfg.weight_decay, fused=True)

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
