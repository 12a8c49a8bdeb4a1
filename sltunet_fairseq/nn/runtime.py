"""Device, precision and the allocator: the settings around a model that decide its speed."""

import ctypes
import os
import platform
from functools import cache

import torch

from ..errors import UserError

AUTO = "auto"
DTYPES = {"bf16": torch.bfloat16, "fp16": torch.float16, "fp32": torch.float32}
DEVICE_TYPES = ("cpu", "cuda")
FIRST_FP16_GPU = (7, 0)  # the V100, whose tensor cores the T4 has too
_TRIM_THRESHOLD, _MMAP_MAX = -1, -4  # from glibc's malloc.h


def default_device(cpu: bool = False) -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() and not cpu else "cpu")


def choose_device(name: str | torch.device | None) -> torch.device:
    if not name:
        return default_device()
    try:
        if torch.device(name).type in DEVICE_TYPES:
            return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError):
        pass
    raise UserError(f"the device {name} cannot be used; choose cpu, or cuda where there is an NVIDIA GPU")


@cache
def fastest_precision(device_type: str) -> str:
    if device_type == "cuda":
        if torch.cuda.is_bf16_supported(including_emulation=False):
            return "bf16"
        return "fp16" if torch.cuda.get_device_capability() >= FIRST_FP16_GPU else "fp32"
    capabilities = torch.cpu.get_capabilities()
    return "bf16" if capabilities.get("avx512_bf16") or capabilities.get("amx_bf16") else "fp32"


def autocast(device: torch.device, precision: str) -> torch.autocast:
    """Weights stay fp32, and products run in `precision`, one of DTYPES."""
    return torch.autocast(device.type, None if precision == "fp32" else DTYPES[precision], enabled=precision != "fp32")


def compute_dtype(device: torch.device) -> torch.dtype:
    return torch.get_autocast_dtype(device.type) if torch.is_autocast_enabled(device.type) else torch.float32


def wide_range(device: torch.device) -> torch.autocast:
    """For raw features, whose values may pass fp16's 65,504: fp32 in its place. bf16 has fp32's range."""
    return autocast(device, "bf16" if compute_dtype(device) == torch.bfloat16 else "fp32")


def tune_process() -> None:
    """Settings that speed up the whole process. Our commands make them; a program that uses the API may."""
    torch.backends.cuda.enable_cudnn_sdp(False)  # it plans anew for every shape
    # oneDNN keeps a kernel for each shape, and each batch has new ones: its default of 1,024 holds gigabytes.
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(name, "128")
    if platform.libc_ver()[0] == "glibc":
        # Otherwise every large tensor is fresh pages from the kernel, which doubles the time of a product.
        libc = ctypes.CDLL(None)
        libc.mallopt(_MMAP_MAX, 0)
        libc.mallopt(_TRIM_THRESHOLD, 2**31 - 1)


def is_out_of_memory(error: RuntimeError) -> bool:
    return isinstance(error, torch.OutOfMemoryError) or "can't allocate memory" in str(error)
