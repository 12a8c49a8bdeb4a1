"""Adam as one fused kernel. `--optimizer adam` leads here."""

import ast
import logging
from dataclasses import dataclass
from typing import Any

import torch
from fairseq.optim import FairseqOptimizer, register_optimizer
from fairseq.optim.adam import FairseqAdamConfig
from fairseq.optim.dynamic_loss_scaler import DynamicLossScaler
from torch import Tensor

from ..flags import option

logger = logging.getLogger(__name__)

PEAK_RATE = "sltunet_peak_lr"  # an attribute of the parameters that do not follow --lr
SCALE_WINDOW = 2000  # updates without an overflow, after which the loss scale doubles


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
            scale = getattr(parameter, PEAK_RATE, peak) / peak if peak else 1.0
            by_scale.setdefault(scale, []).append(parameter)
        groups = [{"params": own, "scale": scale, "lr": peak * scale} for scale, own in by_scale.items()]
        kind = torch.optim.Adam if cfg.coupled_weight_decay else torch.optim.AdamW
        self._optimizer = kind(groups, peak, betas, cfg.adam_eps, cfg.weight_decay, fused=True)
        self._loss_scaler: DynamicLossScaler | None = None
        self._has_overflowed = False

    def scale_losses(self, root: Any) -> None:
        """For fp16, in which small gradients would vanish. An update that overflows is skipped."""
        common = root.common
        self._loss_scaler = self._loss_scaler or DynamicLossScaler(
            init_scale=common.fp16_init_scale,
            scale_window=common.fp16_scale_window or SCALE_WINDOW,
            tolerance=common.fp16_scale_tolerance,
            threshold=common.threshold_loss_scale,
            min_loss_scale=common.min_loss_scale,
        )

    def load_state_dict(self, state_dict: dict[str, Any], optimizer_overrides: object = None) -> None:
        """Only the moments. The settings are this command's, which torch would replace by the checkpoint's."""
        self._optimizer.load_state_dict(state_dict | {"param_groups": self._optimizer.state_dict()["param_groups"]})

    def get_lr(self) -> float:
        return self.param_groups[0]["lr"] / self.param_groups[0]["scale"]

    def set_lr(self, lr: float) -> None:
        for group in self.param_groups:
            group["lr"] = lr * group["scale"]

    def backward(self, loss: Tensor) -> None:
        (self._loss_scaler.scale(loss) if self._loss_scaler else loss).backward()

    def all_reduce_grads(self, module: torch.nn.Module) -> None:
        # Several processes give an unused weight a zero gradient, so one process must too, or Adam would skip it.
        for parameter in self.params:
            if parameter.grad is None:
                parameter.grad = torch.zeros_like(parameter)
        super().all_reduce_grads(module)

    def multiply_grads(self, c: float) -> None:
        loss_scale = self._loss_scaler.loss_scale if self._loss_scaler else 1
        torch._foreach_mul_([parameter.grad for parameter in self.params], float(c) / loss_scale)

    def clip_grad_norm(self, max_norm: float, aggregate_norm_fn: object = None) -> Tensor:
        norm = torch.nn.utils.get_total_norm([parameter.grad for parameter in self.params], foreach=True)
        self._has_overflowed = self._loss_scaler is not None and _overflows(self._loss_scaler, norm.item())
        if self._has_overflowed:
            return torch.zeros_like(norm)
        if max_norm > 0:
            torch.nn.utils.clip_grads_with_norm_(list(self.params), max_norm, norm, foreach=True)
        return norm

    def step(self, *args: Any, **kwargs: Any) -> None:
        if not self._has_overflowed:
            super().step(*args, **kwargs)


def _overflows(scaler: DynamicLossScaler, norm: float) -> bool:
    """Adjusts the scale. The error must not reach fairseq's trainer, which then assumes a GPU."""
    try:
        scaler.check_overflow(norm)
    except OverflowError as error:
        logger.info("gradient overflow detected, so this update is skipped; %s", error)
        return True
    except FloatingPointError:
        raise SystemExit("error: the gradients overflow at any loss scale; give --precision fp32") from None
    scaler.update()
    return False
