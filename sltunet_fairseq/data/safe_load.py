"""Pickles and torch files, read without running anything from them."""

import gzip
import io
import pickle
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import UserError

GZIP_MAGIC = b"\x1f\x8b"
_ALLOWED = {
    "collections": {"OrderedDict"},
    "_codecs": {"encode"},  # how protocol 2 writes bytes
    "builtins": {"set", "frozenset"},
    "__builtin__": {"set", "frozenset"},
    "numpy": {"ndarray", "dtype"},
    "numpy._core.multiarray": {"_reconstruct", "scalar"},
    "numpy._core.numeric": {"_frombuffer"},
    "torch._utils": {"_rebuild_tensor_v2", "_rebuild_parameter"},
}


def _load_storage(content: bytes) -> Any:
    import torch

    return torch.load(io.BytesIO(content), map_location="cpu", weights_only=True)


class _AllowListUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("torch.storage", "_load_from_bytes"):
            return _load_storage  # torch's own would run a nested pickle unchecked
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
    with reading(path, "PyTorch file"), torch.serialization.safe_globals([*arrays, *numbers]):
        return torch.load(path, map_location="cpu", weights_only=True, mmap=zipfile.is_zipfile(path))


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
