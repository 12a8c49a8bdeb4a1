"""Pickles and torch files, read without running anything from them."""

import gzip
import io
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from ..errors import UserError

GZIP_MAGIC = b"\x1f\x8b"
_ALLOWED = {
    "collections": {"OrderedDict", "defaultdict"},
    "_codecs": {"encode"},  # how protocol 2 writes bytes
    "builtins": {"dict", "list", "set", "frozenset"},
    "__builtin__": {"dict", "list", "set", "frozenset"},
    "numpy": {"ndarray", "dtype"},
    "numpy._core.multiarray": {"_reconstruct", "scalar"},
    "numpy._core.numeric": {"_frombuffer"},
}


def _load_legacy_torch(file: IO[bytes]) -> Any:
    from . import legacy_torch  # imports torch, which most files do without

    return legacy_torch.load(file, _AllowListUnpickler)


def _torch_stand_in(module: str, name: str) -> Any:
    """What does the job of one of torch's names, if it is one that a stored tensor uses."""
    from . import legacy_torch

    if module == "torch":
        return legacy_torch.STORAGE_TYPES.get(name)
    return {
        "torch.storage._load_from_bytes": lambda content: _load_legacy_torch(io.BytesIO(content)),
        "torch._utils._rebuild_tensor_v2": legacy_torch.rebuild_tensor,
        "torch._utils._rebuild_parameter": lambda tensor, *_: tensor,
    }.get(f"{module}.{name}")


class _AllowListUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] == "torch" and (stand_in := _torch_stand_in(module, name)):
            return stand_in
        module = module.replace("numpy.core.", "numpy._core.")
        if name not in _ALLOWED.get(module, ()):
            raise pickle.UnpicklingError(f"Unsupported global: GLOBAL {module}.{name}")
        return super().find_class(module, name)


@contextmanager
def reading(path: object, kind: str) -> Iterator[None]:
    """Turn whatever a library raises on a damaged file into one short error."""
    try:
        yield
    except UserError:
        raise
    except FileNotFoundError as error:
        raise UserError(f"{path}: no such file; check the path") from error
    except Exception as error:
        if "GLOBAL " in str(error):
            name = str(error).partition("GLOBAL ")[2].split()[0]
            raise UserError(
                f"{path}: refused, because loading it would run code ({name}); save it "
                "with only tensors, arrays and plain values"
            ) from error
        reason = str(error).strip().partition("\n")[0][:100] or type(error).__name__
        raise UserError(f"{path}: not a readable {kind} ({reason}); restore or rebuild the file") from error


def load_pickle(path: Path) -> Any:
    with reading(path, "pickle"), path.open("rb") as file:
        return _AllowListUnpickler(gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == GZIP_MAGIC else file).load()


def load_torch(path: Path) -> Any:
    import torch

    # Checkpoints often hold NumPy's random state. Arrays of numbers are harmless.
    rebuild = np.zeros(0).__reduce__()[0]
    arrays: list[Any] = [rebuild, (rebuild, "numpy.core.multiarray._reconstruct"), np.ndarray, np.dtype]
    numbers = [type(np.dtype(code)) for code in np.typecodes["AllInteger"] + np.typecodes["Float"]]
    with reading(path, "PyTorch file"), path.open("rb") as file:
        if file.peek(1)[:1] == pickle.PROTO:
            return _load_legacy_torch(file)
        with torch.serialization.safe_globals([*arrays, *numbers]):
            return torch.load(path, map_location="cpu", weights_only=True, mmap=True)


def load_npy_object(path: Path) -> Any:
    """The one Python object that np.save has pickled."""
    with reading(path, "NumPy file"), path.open("rb") as file:
        np.lib.format.read_magic(file)
        np.lib.format.read_array_header_1_0(file)
        return _AllowListUnpickler(file).load().item()


def is_pickle(path: Path) -> bool:
    with reading(path, "file"), path.open("rb") as file:
        start = file.read(2)
    return start == GZIP_MAGIC or start[:1] == pickle.PROTO
