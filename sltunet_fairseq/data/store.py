"""Clips as byte ranges of one file: the user's own HDF5 where its layout allows, else a converted copy.

Reading needs no HDF5 library, so it is quick, and there is no handle that worker processes could share.
"""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from ..errors import UserError
from .hdf5_files import hdf5_extents
from .safe_load import reading

SAMPLES, SAMPLE_BYTES = 128, 4096
REMEDY = "put it back, or prepare the data again"


def digest(path: Path) -> str:
    """Of the size and of evenly spread samples: enough to tell another file without reading gigabytes."""
    size = path.stat().st_size
    found = hashlib.sha256(str(size).encode())
    with path.open("rb") as file:
        for offset in range(0, size, max(size // SAMPLES, SAMPLE_BYTES)):
            file.seek(offset)
            found.update(file.read(SAMPLE_BYTES))
    return found.hexdigest()


def checksum(clip: np.ndarray) -> int:
    """Of the values as a model gets them, however they are stored."""
    return xxhash.xxh3_64_intdigest(np.ascontiguousarray(clip, "<f4").data)


def places_of(path: Path, folder: Path) -> list[str]:
    """An outside file is named twice, so that it is found when either or both have moved."""
    return [os.path.relpath(path.resolve(), folder.resolve()), str(path.resolve())]


def describe(path: Path, places: list[str], dtype: np.dtype) -> dict[str, Any]:
    """The manifest's entry."""
    return {"places": places, "dtype": dtype.str, "digest": digest(path), "modified": path.stat().st_mtime_ns}


@dataclass
class FeatureStore:
    path: Path
    dtype: np.dtype
    width: int
    first: np.ndarray  # [rows + 1], each row's first copy
    offsets: np.ndarray  # [copies], in bytes
    steps: np.ndarray  # [copies]
    checksums: np.ndarray | None  # [copies]; version 1 has none
    modified: int  # the file's time when it was last known to be right

    @classmethod
    def open(
        cls, folder: Path, entry: dict[str, Any], width: int, index: dict[str, np.ndarray], prepared_at: int
    ) -> "FeatureStore":
        present = [path for place in entry["places"] if (path := folder.resolve() / place).is_file()]
        path = next((path for path in present if digest(path) == entry["digest"]), None)
        if path is None:
            state = "has changed since it was prepared" if present else "is missing"
            raise UserError(f"{folder}: its feature file {entry['places'][-1]} {state}; {REMEDY}")
        modified = path.stat().st_mtime_ns
        clips = index["first"], index["offsets"], index["steps"], index.get("checksums")
        store = cls(path, np.dtype(entry["dtype"]), width, *clips, modified)
        # Version 1 did not record the file's time, but an untouched file is older than the folder.
        untouched = modified == entry["modified"] if "modified" in entry else modified <= prepared_at
        if not untouched:
            store._check_extents()
            for copy in range(len(store.steps)) if store.checksums is not None else ():
                store._read_copy(copy)
        return store

    @property
    def longest(self) -> np.ndarray:
        """[rows], the steps of each row's longest copy."""
        return np.maximum.reduceat(self.steps, self.first[:-1])

    def read(self, row: int, rng: np.random.Generator | None = None) -> np.ndarray:
        """A random copy, or without `rng` the first."""
        return self._read_copy(rng.integers(self.first[row], self.first[row + 1]) if rng else self.first[row])

    def _read_copy(self, copy: int) -> np.ndarray:
        values = np.empty((self.steps[copy], self.width), self.dtype)
        try:
            with self.path.open("rb") as file:
                file.seek(self.offsets[copy])
                is_whole = file.readinto(values.view(np.uint8).data) == values.nbytes
                modified = os.fstat(file.fileno()).st_mtime_ns
        except OSError as error:
            raise UserError(f"{self.path}: can no longer be read ({error.strerror}); {REMEDY}") from error
        clip = values.astype(np.float32, copy=False)
        is_same = modified == self.modified if self.checksums is None else checksum(clip) == int(self.checksums[copy])
        if not (is_whole and is_same):
            raise self._changed(copy)
        if modified != self.modified:
            self._check_extents()
            self.modified = modified
        return clip

    def _check_extents(self) -> None:
        """HDF5 leaves the bytes of a trimmed or deleted clip where they were, so its checksum would still be right."""
        with reading(self.path, "HDF5 file"):
            extents = hdf5_extents(self.path)
        if extents is None:
            return
        for copy, (offset, steps) in enumerate(zip(self.offsets.tolist(), self.steps.tolist(), strict=True)):
            if extents.get(offset) != steps * self.width:
                raise self._changed(copy)

    def _changed(self, copy: int) -> UserError:
        row = np.searchsorted(self.first, copy, side="right")
        return UserError(f"{self.path}: has changed since it was prepared (found at row {row:,}); {REMEDY}")
