"""Clips as byte ranges of one file: the user's own HDF5 where its layout allows, else a converted copy.

Reading needs no HDF5 library, so it is quick, and there is no handle that worker processes could share.
"""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import UserError

SAMPLES, SAMPLE_BYTES = 128, 4096


def digest(path: Path) -> str:
    """Of the size and of evenly spread samples: enough to notice a rebuilt file without reading gigabytes."""
    size = path.stat().st_size
    found = hashlib.sha256(str(size).encode())
    with path.open("rb") as file:
        for offset in range(0, size, max(size // SAMPLES, SAMPLE_BYTES)):
            file.seek(offset)
            found.update(file.read(SAMPLE_BYTES))
    return found.hexdigest()


def describe(path: Path, folder: Path, dtype: np.dtype, own: bool) -> dict[str, Any]:
    """The manifest's entry. An outside file is named twice, so that it is found when either or both have moved."""
    places = [path.name] if own else [os.path.relpath(path.resolve(), folder.resolve()), str(path.resolve())]
    return {"places": places, "dtype": dtype.str, "digest": digest(path)}


@dataclass
class FeatureStore:
    path: Path
    dtype: np.dtype
    width: int
    first: np.ndarray  # [rows + 1], each row's first copy
    offsets: np.ndarray  # [copies], in bytes
    steps: np.ndarray  # [copies]

    @classmethod
    def open(cls, folder: Path, entry: dict[str, Any], width: int, index: dict[str, np.ndarray]) -> "FeatureStore":
        present = [path for place in entry["places"] if (path := folder.resolve() / place).is_file()]
        path = next((path for path in present if digest(path) == entry["digest"]), None)
        if path is None:
            state = "has changed since it was prepared" if present else "is missing"
            raise UserError(
                f"{folder}: its feature file {entry['places'][-1]} {state}; put it back, or prepare the data again"
            )
        return cls(path, np.dtype(entry["dtype"]), width, index["first"], index["offsets"], index["steps"])

    @property
    def longest(self) -> np.ndarray:
        """[rows], the steps of each row's longest copy."""
        return np.maximum.reduceat(self.steps, self.first[:-1])

    def read(self, row: int, rng: np.random.Generator | None = None) -> np.ndarray:
        """A random copy, or without `rng` the first."""
        copy = rng.integers(self.first[row], self.first[row + 1]) if rng else self.first[row]
        values = np.fromfile(self.path, self.dtype, self.steps[copy] * self.width, offset=self.offsets[copy])
        return values.reshape(self.steps[copy], self.width).astype(np.float32, copy=False)
