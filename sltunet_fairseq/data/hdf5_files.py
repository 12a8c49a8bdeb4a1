"""The clips of an HDF5 file: each dataset, or each group that holds one clip's keypoints."""

import math
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import h5py
import numpy as np

from ..files import natural_order
from .clip import Clip
from .clip_checks import Shape
from .keypoints import CONFIDENCE_KEYS, POINT_KEYS
from .safe_load import reading

RATE_ATTRIBUTE = "step_rate"  # steps a second, which `extract` records


def hdf5_clips(path: Path, open_files: ExitStack) -> dict[str, Clip]:
    clips = {}
    with reading(path, "HDF5 file"):
        file = open_files.enter_context(h5py.File(path, "r"))
        stated = file.attrs.get("extractor", "")
        extractor = stated.decode() if isinstance(stated, bytes) else str(stated)
        step_rate = float(file.attrs.get(RATE_ATTRIBUTE, 0))
        datasets = list(_datasets(file))
    places = [name.rpartition("/") for name, _, _ in datasets]
    records = {group for group, _, member in places if member in POINT_KEYS}
    for (name, shape, offset), (group, _, _) in zip(datasets, places, strict=True):
        if group in records:
            clips[group or path.stem] = Clip(f"{path}, group {group or '/'}", partial(_read_record, file, group or "/"))
        else:
            load = partial(_read_dataset, file, name.encode())
            clips[name] = Clip(
                f"{path}, key {name}", load, partial(tuple, shape), offset, extractor, step_rate=step_rate
            )
    return {name: clips[name] for name in sorted(clips, key=natural_order)}


def _read_record(file: h5py.File, name: str) -> dict[str, np.ndarray]:
    group = file[name]
    return {key: group[key][()] for key in (*POINT_KEYS, *CONFIDENCE_KEYS) if key in group}


def hdf5_extents(path: Path) -> dict[int | None, int] | None:
    """How many values lie at each offset, or None if this is no HDF5 file."""
    if not h5py.is_hdf5(path):
        return None
    with h5py.File(path, "r") as file:
        return {offset: math.prod(shape) for _, shape, offset in _datasets(file)}


def _datasets(file: h5py.File) -> Iterator[tuple[str, Shape, int | None]]:
    names: list[bytes] = []
    file.id.links.visit(names.append)
    for name in names:
        item = h5py.h5o.open(file.id, name)
        if isinstance(item, h5py.h5d.DatasetID):
            yield name.decode(), item.shape or (), item.get_offset() if item.fileno == file.id.fileno else None


def _read_dataset(file: h5py.File, name: bytes) -> np.ndarray:
    # h5py's Dataset objects would take longer to build than a clip takes to read.
    dataset = h5py.h5d.open(file.id, name)
    values = np.empty(dataset.shape, dataset.dtype)
    if values.size:
        dataset.read(h5py.h5s.ALL, h5py.h5s.ALL, values)
    return values
