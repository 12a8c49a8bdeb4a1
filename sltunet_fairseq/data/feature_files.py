"""Feature files of every supported kind, as named clips that load on demand."""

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
from .poses import PoseOptions, read_pose
from .safe_load import is_pickle, load_pickle, load_torch, reading

HDF5_SUFFIXES = (".h5", ".hdf5", ".hdf")
CLIP_SUFFIXES = (".npy", ".npz", ".pt", ".pth", ".pose")


@dataclass(slots=True)
class Clip:
    where: str
    _load: Callable[[], Any]
    offset: int | None = None  # of the raw values in an HDF5 file, if they lie there in one piece

    def load(self) -> np.ndarray:
        with reading(self.where, "feature array"):
            return to_array(self._load())


def to_array(values: Any) -> np.ndarray:
    """Axes after the first are flattened, so [frames, points, coordinates] becomes [frames, width]."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = values.float() if values.is_floating_point() else values  # NumPy has no bf16
    array = np.asarray(values)
    if array.ndim == 3 and len(array) == 1 and array.shape[2] > 4:  # a batch of one, not one frame of points
        array = array[0]
    return array.reshape(len(array), int(np.prod(array.shape[1:]))) if array.ndim > 2 else array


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
        found = _from_hdf5(file, open_files) if is_hdf5 else {name: Clip(str(file), partial(_load_single, file, pose))}
        for key, clip in found.items():
            if key in clips:
                raise UserError(f"{clip.where}: has the same name as {clips[key].where}; keep one")
            clip.offset, clips[key] = None, clip
    return clips


def _from_file(path: Path, pose: PoseOptions, open_files: ExitStack) -> dict[str, Clip]:
    suffix = path.suffix.lower()
    if suffix in CLIP_SUFFIXES:
        with reading(path, "feature file"):
            content = _load(path, pose)
        if not isinstance(content, dict | list):
            return {path.stem: Clip(str(path), lambda: content)}
    elif suffix in HDF5_SUFFIXES or not is_pickle(path):
        return _from_hdf5(path, open_files)
    else:
        content = load_pickle(path)
    return clips_in(content, path)


def clips_in(content: Any, path: Path) -> dict[str, Clip]:
    """The clips of a dictionary of arrays, or of signjoey's and SLRT's list of records."""
    if isinstance(content, dict):
        pairs = [(str(key), content[key]) for key in sorted(content, key=lambda key: natural_order(str(key)))]
    elif isinstance(content, list) and all(
        isinstance(record, dict) and {"name", "sign"} <= set(record) for record in content
    ):
        pairs = [(str(record["name"]), record["sign"]) for record in content]
    else:
        raise UserError(
            f"{path}: is neither arrays by name nor a list of records with 'name' and 'sign'; check the path"
        )
    clips = {}
    for name, values in pairs:
        if name in clips:
            raise UserError(f"{path}: the name {name} occurs twice; keep one")
        clips[name] = Clip(f"{path}, key {name}", partial(lambda held: held, values))
    return clips


def _from_hdf5(path: Path, open_files: ExitStack) -> dict[str, Clip]:
    clips = {}
    with reading(path, "HDF5 file"):
        file = open_files.enter_context(h5py.File(path, "r"))
        names: list[bytes] = []
        file.id.links.visit(names.append)
        for name in names:
            item = h5py.h5o.open(file.id, name)
            if isinstance(item, h5py.h5d.DatasetID):
                offset = item.get_offset() if item.fileno == file.id.fileno else None
                clips[name.decode()] = Clip(f"{path}, key {name.decode()}", partial(_read_dataset, file, name), offset)
    return {name: clips[name] for name in sorted(clips, key=natural_order)}


def _read_dataset(file: h5py.File, name: bytes) -> np.ndarray:
    # h5py's Dataset objects would take longer to build than a clip takes to read.
    dataset = h5py.h5d.open(file.id, name)
    values = np.empty(dataset.shape, dataset.dtype)
    if values.size:
        dataset.read(h5py.h5s.ALL, h5py.h5s.ALL, values)
    return values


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
