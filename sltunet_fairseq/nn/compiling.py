"""Compiling the token-wise parts of training, and checking that they compute what the plain code does."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import MethodType
from typing import Any

import torch
from torch import Tensor

from ..batch import Batch
from .dropout import masks_from_torch
from .network import Network
from .objective import Objective
from .runtime import autocast

Gradients = dict[str, Tensor]
# How far a compiled gradient may lie from the plain one, as a share of its size. A lost gradient lies at 1.
TOLERANCE = {"fp32": 0.02, "bf16": 0.25, "fp16": 0.25}
NOISE_FLOOR = 0.02  # gradients under this share of the typical size are mostly rounding
FP16_SCALE = 64.0  # keeps small gradients from vanishing


def _mark_tokens_dynamic(tensor: Tensor) -> None:
    with suppress(AttributeError):  # the call is private to torch; without it, a second size compiles once more
        torch._dynamo.maybe_mark_dynamic(tensor, 0)


def _compiled(function: Callable[..., Any], options: dict[str, Any]) -> Callable[..., Any]:
    compiled = torch.compile(function, options=options)

    def run(*arguments: Any) -> Any:
        if not torch.is_grad_enabled():  # evaluation has other shapes, and is too short to repay compiling
            return function(*arguments)
        for argument in arguments:
            if isinstance(argument, Tensor):
                _mark_tokens_dynamic(argument)
        return compiled(*arguments)

    return run


class Compilation:
    def __init__(self, network: Network, objective: Objective, precision: str) -> None:
        self.network, self.objective, self.precision = network, objective, precision
        self.methods: list[tuple[Any, str]] = [*network.methods_to_compile(), *objective.methods_to_compile()]

    def start(self, small: Batch, first: Batch) -> str | None:
        """Compile, or else leave all as it was and return why. `first` is a real batch, which tunes the kernels."""
        try:
            if not (fault := self._compare_with_plain(small)):
                self._compile_for(first)
        except Exception as error:  # as when there is no compiler; torch raises many kinds, in either pass
            fault = f"compiling failed ({(str(error).strip() or repr(error)).splitlines()[0][:200]})"
        if fault:
            self._undo()
        return fault

    @staticmethod
    @contextmanager
    def only_checked_code() -> Iterator[None]:
        """A shape that needs new code runs plainly, so nothing can fail to compile in the middle of a run."""
        with torch.compiler.set_stance("eager_on_recompile"):
            yield

    def _compare_with_plain(self, batch: Batch) -> str | None:
        """With dropout on. Both draw the same masks from torch, which is too slow to train with."""
        with masks_from_torch():
            plain = self._gradients(batch)
            self._apply({"fallback_random": True})
            compiled = self._gradients(batch)
        self._undo()
        typical = torch.cat([gradient.flatten() for gradient in plain.values()]).square().mean().sqrt()
        for name, gradient in plain.items():
            size = gradient.norm().clamp(min=NOISE_FLOOR * typical * gradient.numel() ** 0.5)
            if not (compiled[name] - gradient).norm() <= TOLERANCE[self.precision] * size:
                return f"the compiled gradient of {name} differs from the plain one"
        return None

    def _compile_for(self, batch: Batch) -> None:
        """The same code, but for the quick masks that the compiler draws itself."""
        self._apply({})
        self._gradients(batch)

    def _gradients(self, batch: Batch) -> Gradients:
        """Leaves no trace in the weights, the batch statistics or the random state."""
        device = self.network.device
        weights = {name: weight for name, weight in self.network.named_parameters() if weight.requires_grad}
        buffers = [(buffer, buffer.clone()) for buffer in self.network.buffers()]
        with torch.random.fork_rng([device] if device.type == "cuda" else []), autocast(device, self.precision):
            loss = self.objective(self.network, batch.to(device)).total
        scale = FP16_SCALE if self.precision == "fp16" else 1.0
        gradients = torch.autograd.grad(loss * scale, list(weights.values()), materialize_grads=True)
        for buffer, before in buffers:
            buffer.copy_(before)
        return dict(zip(weights, gradients, strict=True))

    def _apply(self, options: dict[str, Any]) -> None:
        functions = {getattr(type(owner), name) for owner, name in self.methods}
        compiled = {function: _compiled(function, options) for function in functions}
        for owner, name in self.methods:
            setattr(owner, name, MethodType(compiled[getattr(type(owner), name)], owner))

    def _undo(self) -> None:
        for owner, name in self.methods:
            vars(owner).pop(name, None)
        torch.compiler.reset()
