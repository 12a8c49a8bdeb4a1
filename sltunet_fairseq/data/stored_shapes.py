"""The shapes of a file's arrays, from its headers alone, so that a huge clip is refused without being loaded."""

import math
import pickle
import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np

from .clip_checks import Shape
from .keypoints import is_record


def stored_shape(path: Path) -> Shape | None:
    """Of the clip in a file of one clip, if its format tells."""
    match path.suffix.lower():
        case ".npy":
            with path.open("rb") as file:
                shapes = [_npy_shape(file)]
        case ".npz":
            named = npz_shapes(path)
            shapes = [] if is_record(named) else list(named.values())
        case ".pt" | ".pth":
            outline = _torch_outline(path)
            if is_record(outline):
                return None
            values = outline.values() if isinstance(outline, dict) else [outline]
            shapes = [value.shape for value in values if isinstance(value, _Tensor)]
        case _:
            return None
    return max((shape for shape in shapes if len(shape) >= 2), key=math.prod, default=None)


def is_one_tensor(path: Path) -> bool:
    return isinstance(_torch_outline(path), _Tensor)


def npz_shapes(path: Path) -> dict[str, Shape]:
    shapes = {}
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            with archive.open(name) as file:
                shapes[name.removesuffix(".npy")] = _npy_shape(file)
    return shapes


def _npy_shape(file: IO[bytes]) -> Shape:
    is_first_version = np.lib.format.read_magic(file) == (1, 0)
    read_header = np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0
    return read_header(file)[0]


class _Tensor:
    def __init__(self, storage: None, offset: int, shape: Shape, *rest: Any) -> None:
        self.shape = tuple(shape)


class _OutlineUnpickler(pickle.Unpickler):
    """Builds nothing but shapes. Importing torch alone takes seconds, and hundreds of megabytes."""

    def persistent_load(self, storage: Any) -> None:
        return None

    def find_class(self, module: str, name: str) -> Any:
        if name == "_rebuild_tensor_v2":
            return _Tensor
        if name == "OrderedDict" or name.endswith("Storage"):
            return dict
        raise pickle.UnpicklingError(name)


def _torch_outline(path: Path) -> Any:
    """The file's content with shapes for tensors, or None for anything unusual, which the real loader then judges."""
    try:
        with zipfile.ZipFile(path) as archive:
            name = next(name for name in archive.namelist() if name.endswith("/data.pkl"))
            with archive.open(name) as file:
                return _OutlineUnpickler(file).load()
    except Exception:
        return None
