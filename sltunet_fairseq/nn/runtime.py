"""Device, precision, compilation and the allocator: the settings around a model that decide its speed."""

import ctypes
import logging
import os
import platform
from collections.abc import Callable
from functools import cache
from typing import Any, cast

import torch

from ..errors import UserError

logger = logging.getLogger(__name__)

PRECISIONS = ("auto", "bf16", "fp32")
_TRIM_THRESHOLD, _MMAP_MAX = -1, -4  # from glibc's malloc.h


def default_device(cpu: bool = False) -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() and not cpu else "cpu")


@cache
def has_fast_bf16(device_type: str) -> bool:
    if device_type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def autocast(device: torch.device, precision: str) -> torch.autocast:
    """Weights stay fp32. bf16 has fp32's range, so nothing needs loss scaling."""
    enabled = precision == "bf16" or (precision == "auto" and has_fast_bf16(device.type))
    return torch.autocast(device.type, torch.bfloat16, enabled=enabled)


def compute_dtype(device: torch.device) -> torch.dtype:
    return torch.get_autocast_dtype(device.type) if torch.is_autocast_enabled(device.type) else torch.float32


def tune_process() -> None:
    """Process-wide settings, made when a model is put to work and never on import."""
    torch.backends.cuda.enable_cudnn_sdp(False)  # it plans anew for every shape
    # oneDNN keeps a kernel for each shape, and each batch has new ones: its default of 1,024 holds gigabytes.
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(name, "128")
    if platform.libc_ver()[0] == "glibc":
        # Otherwise every large tensor is fresh pages from the kernel, which doubles the time of a product.
        libc = ctypes.CDLL(None)
        libc.mallopt(_MMAP_MAX, 0)
        libc.mallopt(_TRIM_THRESHOLD, 2**31 - 1)


@cache
def _warn_uncompiled(reason: str) -> None:
    logger.warning("torch.compile does not work here, so training runs uncompiled: %s", reason)


def compiled_for_training[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function of [tokens, width] tensors once, for any number of tokens. Evaluation stays uncompiled."""
    compiled: Callable[..., Any] = torch.compile(function, dynamic=False)

    def choose(*arguments: Any) -> Any:
        nonlocal compiled
        if not torch.is_grad_enabled():
            return function(*arguments)
        for argument in arguments:
            if isinstance(argument, torch.Tensor):
                torch._dynamo.maybe_mark_dynamic(argument, 0)
        try:
            return compiled(*arguments)
        except torch._dynamo.exc.TorchDynamoException as error:  # as when there is no compiler
            _warn_uncompiled(str(error).splitlines()[0][:200])
            compiled = function
            return function(*arguments)

    return cast(Function, choose)


def is_out_of_memory(error: RuntimeError) -> bool:
    return isinstance(error, torch.OutOfMemoryError) or "can't allocate memory" in str(error)


def choose_device(name: str | torch.device | None) -> torch.device:
    try:
        return torch.empty(0, device=name).device if name else default_device()
    except (RuntimeError, AssertionError) as error:
        raise UserError(f"the device {name} is not available; choose cpu, or cuda where there is a GPU") from error
