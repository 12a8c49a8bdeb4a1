"""torch's file format from before 1.6, which is also how a tensor is stored inside a plain pickle.

torch's own safe loader refuses it, but signjoey's and SLRT's files are made of it. The file is five pickles (a magic
number, a version, the platform, the object, and the order of its storages), then each storage's length and bytes.
"""

import pickle
from collections.abc import Callable
from typing import IO, Any

import torch

MAGIC_NUMBER = 0x1950A86A20F9469CFC6C
LENGTH_BYTES = 8
STORAGE_TYPES = {
    "DoubleStorage": torch.float64,
    "FloatStorage": torch.float32,
    "HalfStorage": torch.float16,
    "BFloat16Storage": torch.bfloat16,
    "LongStorage": torch.int64,
    "IntStorage": torch.int32,
    "ShortStorage": torch.int16,
    "CharStorage": torch.int8,
    "ByteStorage": torch.uint8,
    "BoolStorage": torch.bool,
}


def rebuild_tensor(values: torch.Tensor, offset: int, shape: Any, strides: Any, *_: object) -> torch.Tensor:
    """A storage is a flat tensor here. `as_strided` refuses a view that reaches outside it."""
    return values.as_strided(shape, strides, offset)


def load(file: IO[bytes], safe_unpickler: Callable[[IO[bytes]], pickle.Unpickler]) -> Any:
    storages: dict[str, torch.Tensor] = {}

    def storage(reference: tuple[Any, ...]) -> torch.Tensor:
        _, dtype, key, _, length, *_ = reference
        if key not in storages:
            storages[key] = torch.empty(length, dtype=dtype)
        return storages[key]

    def next_pickle() -> Any:
        unpickler = safe_unpickler(file)
        unpickler.persistent_load = storage  # type: ignore[method-assign]
        return unpickler.load()

    if next_pickle() != MAGIC_NUMBER:
        raise ValueError("it does not begin as torch's files do")
    _version, _platform, content, order = (next_pickle() for _ in range(4))
    if sorted(order) != sorted(storages):
        raise ValueError("some of its tensors have no values")
    for key in order:
        file.read(LENGTH_BYTES)
        target = storages[key].view(torch.uint8).numpy()
        if file.readinto(target) != len(target):  # type: ignore[attr-defined]
            raise EOFError("it is cut short")
    return content
