"""Feature files of every supported kind, as named clips that load on demand."""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from ..errors import UserError
from ..files import natural_order
from .clip_checks import ClipTooLarge, Shape, size_fault
from .poses import PoseOptions, read_pose
from .safe_load import is_pickle, load_pickle, load_torch, reading
from .stored_shapes import is_one_tensor, npz_shapes, stored_shape

HDF5_SUFFIXES = (".h5", ".hdf5", ".hdf")
CLIP_SUFFIXES = (".npy", ".npz", ".pt", ".pth", ".pose")
RECORD_FEATURES = ("sign", "keypoint")  # where a label file keeps a clip: signjoey and SLRT, and MSKA


@dataclass(slots=True)
class Clip:
    where: str
    _load: Callable[[], Any]
    _shape: Callable[[], Shape | None] = lambda: None  # where the file tells it without being loaded
    offset: int | None = None  # of the raw values in an HDF5 file, if they lie there in one piece
    extractor: str = ""  # what made it, if the file says so

    def load(self, stride: int | None = None) -> np.ndarray:
        """Given the stride that it will be used with, a clip that is too large is refused before it is loaded."""
        with reading(self.where, "feature array"):
            shape = self._shape() if stride else None
            if stride and shape and (fault := size_fault(_clip_shape(shape), stride)):
                raise ClipTooLarge(self.where, fault)
            return to_array(self._load())


def _clip_shape(stored: Shape) -> Shape:
    """Axes after the first are flattened, so [frames, points, coordinates] becomes [frames, width]."""
    if len(stored) == 3 and stored[0] == 1 and stored[2] > 4:  # a batch of one, not one frame of points
        return stored[1:]
    return (stored[0], math.prod(stored[1:])) if len(stored) > 2 else stored


def to_array(values: Any) -> np.ndarray:
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = values.float() if values.is_floating_point() else values  # NumPy has no bf16
    array = np.asarray(values)
    return array.reshape(_clip_shape(array.shape))


@contextmanager
def open_features(path: Path, pose: PoseOptions) -> Iterator[dict[str, Clip]]:
    """Clips by name: in a pickle's own order, else in natural order."""
    with ExitStack() as open_files:
        clips = (_from_folder if path.is_dir() else _from_file)(path, pose, open_files)
        if not clips:
            raise UserError(
                f"{path}: holds no features; give HDF5, a pickle, or a folder of {', '.join(CLIP_SUFFIXES)} files"
            )
        yield clips


def files_in(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """In natural order, without hidden files such as the ._ companions that macOS leaves."""
    found = (file for file in folder.rglob("*") if file.suffix.lower() in suffixes and not file.name.startswith("."))
    return sorted(found, key=lambda file: natural_order(file.relative_to(folder).with_suffix("").as_posix()))


def _from_folder(folder: Path, pose: PoseOptions, open_files: ExitStack) -> dict[str, Clip]:
    clips: dict[str, Clip] = {}
    for file in files_in(folder, CLIP_SUFFIXES + HDF5_SUFFIXES):
        name = file.relative_to(folder).with_suffix("").as_posix()
        is_hdf5 = file.suffix.lower() in HDF5_SUFFIXES
        found = _from_hdf5(file, open_files) if is_hdf5 else {name: _clip_of_file(file, pose)}
        for key, clip in found.items():
            if key in clips:
                raise UserError(f"{clip.where}: has the same name as {clips[key].where}; keep one")
            clip.offset, clips[key] = None, clip
    return clips


def _from_file(path: Path, pose: PoseOptions, open_files: ExitStack) -> dict[str, Clip]:
    suffix = path.suffix.lower()
    if path.is_file() and (suffix in (".npy", ".pose") or (suffix in (".pt", ".pth") and is_one_tensor(path))):
        return {path.stem: _clip_of_file(path, pose)}
    if suffix == ".npz":
        return _from_npz(path, open_files)
    if suffix in CLIP_SUFFIXES:
        with reading(path, "feature file"):
            content = _load(path, pose)
        if not isinstance(content, dict | list):
            return {path.stem: _held(str(path), content)}
    elif suffix in HDF5_SUFFIXES or not is_pickle(path):
        return _from_hdf5(path, open_files)
    else:
        content = load_pickle(path)
    return clips_in(content, path)


def clips_in(content: Any, path: Path) -> dict[str, Clip]:
    """The clips of a dictionary of arrays, or of a list or dictionary of records that hold them."""
    records = list(content.values()) if isinstance(content, dict) else content
    is_records = isinstance(records, list) and all(isinstance(record, dict) and "name" in record for record in records)
    held = next((key for key in RECORD_FEATURES if is_records and all(key in record for record in records)), None)
    if held:
        pairs = [(str(record["name"]), record[held]) for record in records]
    elif isinstance(content, dict):
        pairs = [(str(key), content[key]) for key in sorted(content, key=lambda key: natural_order(str(key)))]
    else:
        raise UserError(
            f"{path}: is neither arrays by name nor a list of records with 'name' and 'sign'; check the path"
        )
    clips = {}
    for name, values in pairs:
        if name in clips:
            raise UserError(f"{path}: the name {name} occurs twice; keep one")
        clips[name] = _held(f"{path}, key {name}", values)
    return clips


def _held(where: str, values: Any) -> Clip:
    return Clip(where, lambda: values, lambda: tuple(getattr(values, "shape", ())))


def _from_npz(path: Path, open_files: ExitStack) -> dict[str, Clip]:
    with reading(path, "feature file"):
        arrays = open_files.enter_context(np.load(path, allow_pickle=False))
        shapes = npz_shapes(path)
    return {
        name: Clip(f"{path}, key {name}", partial(arrays.__getitem__, name), partial(shapes.get, name))
        for name in sorted(shapes, key=natural_order)
    }


def _from_hdf5(path: Path, open_files: ExitStack) -> dict[str, Clip]:
    clips = {}
    with reading(path, "HDF5 file"):
        file = open_files.enter_context(h5py.File(path, "r"))
        stated = file.attrs.get("extractor", "")
        extractor = stated.decode() if isinstance(stated, bytes) else str(stated)
        for name, shape, offset in _datasets(file):
            load = partial(_read_dataset, file, name.encode())
            clips[name] = Clip(f"{path}, key {name}", load, partial(tuple, shape), offset, extractor)
    return {name: clips[name] for name in sorted(clips, key=natural_order)}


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


def _clip_of_file(path: Path, pose: PoseOptions) -> Clip:
    return Clip(str(path), partial(_load_single, path, pose), partial(stored_shape, path))


def _load(path: Path, pose: PoseOptions) -> Any:
    match path.suffix.lower():
        case ".pose":
            return read_pose(path, pose)
        case ".npy":
            return np.load(path, allow_pickle=False)
        case ".npz":
            with np.load(path, allow_pickle=False) as arrays:
                return dict(arrays)
        case _:
            return load_torch(path)


def _load_single(path: Path, pose: PoseOptions) -> Any:
    content = _load(path, pose)
    if not isinstance(content, dict):
        return content
    arrays = {name: values for name, values in content.items() if getattr(values, "ndim", 0) >= 2}
    if len(arrays) != 1:
        raise UserError(
            f"{path}: holds {len(arrays)} arrays ({', '.join(map(str, arrays))}); keep one array in each file"
        )
    return next(iter(arrays.values()))
