"""Feature files of every supported kind, as named clips that load on demand."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import UserError
from ..files import natural_order
from .clip import Clip
from .hdf5_files import hdf5_clips
from .keypoints import POINT_KEYS, is_record
from .pose_files import find_openpose_clips, open_pose_file
from .poses import PoseFormat
from .safe_load import is_pickle, load_pickle, load_torch, reading
from .stored_shapes import is_one_tensor, npz_shapes, stored_shape

HDF5_SUFFIXES = (".h5", ".hdf5", ".hdf")
CLIP_SUFFIXES = (".npy", ".npz", ".pt", ".pth", ".pose")
PICKLE_SUFFIXES = (".pkl", ".pickle")
RECORD_FEATURES = ("sign", "keypoint")  # where a label file keeps a clip: signjoey and SLRT, and MSKA


@contextmanager
def open_features(path: Path, pose: PoseFormat) -> Iterator[dict[str, Clip]]:
    """Clips by name: in a pickle's own order, else in natural order."""
    with ExitStack() as open_files:
        clips = (_from_folder if path.is_dir() else _from_file)(path, open_files)
        if not clips:
            raise UserError(
                f"{path}: holds no features; give HDF5, a pickle, or a folder of {', '.join(CLIP_SUFFIXES)}, "
                ".pkl or OpenPose files"
            )
        for clip in clips.values():
            clip.pose = pose
        yield clips


def files_in(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """In natural order, without hidden files such as the ._ companions that macOS leaves."""
    found = (file for file in folder.rglob("*") if file.suffix.lower() in suffixes and not file.name.startswith("."))
    return sorted(found, key=lambda file: natural_order(file.relative_to(folder).with_suffix("").as_posix()))


def holds_features(folder: Path, with_keypoints: bool) -> bool:
    if files_in(folder, CLIP_SUFFIXES + HDF5_SUFFIXES):
        return True
    return with_keypoints and bool(files_in(folder, PICKLE_SUFFIXES) or any(find_openpose_clips(folder)))


def _from_folder(folder: Path, open_files: ExitStack) -> dict[str, Clip]:
    files = files_in(folder, CLIP_SUFFIXES + HDF5_SUFFIXES)
    if not files and (openpose := dict(find_openpose_clips(folder))):
        return {name: Clip(str(folder / name), openpose[name]) for name in sorted(openpose, key=natural_order)}
    clips: dict[str, Clip] = {}
    # Beside other features, a pickle is more likely to hold the labels.
    for file in files or files_in(folder, PICKLE_SUFFIXES):
        name = file.relative_to(folder).with_suffix("").as_posix()
        is_hdf5 = file.suffix.lower() in HDF5_SUFFIXES
        found = hdf5_clips(file, open_files) if is_hdf5 else {name: _clip_of_file(file)}
        for key, clip in found.items():
            if key in clips:
                raise UserError(f"{clip.where}: has the same name as {clips[key].where}; keep one")
            clip.offset, clips[key] = None, clip
    return clips


def _from_file(path: Path, open_files: ExitStack) -> dict[str, Clip]:
    suffix = path.suffix.lower()
    if path.is_file() and (suffix in (".npy", ".pose") or (suffix in (".pt", ".pth") and is_one_tensor(path))):
        return {path.stem: _clip_of_file(path)}
    if suffix == ".npz":
        return _from_npz(path, open_files)
    if suffix in CLIP_SUFFIXES:
        with reading(path, "feature file"):
            content = _load(path)
    elif suffix in HDF5_SUFFIXES or not is_pickle(path):
        return hdf5_clips(path, open_files)
    else:
        content = load_pickle(path)
    if is_record(content) or hasattr(content, "shape"):
        return {path.stem: _held(str(path), content)}
    return clips_in(content, path)


def clips_in(content: Any, path: Path) -> dict[str, Clip]:
    """The clips of a dictionary of arrays, or of a list or dictionary of records that hold them."""
    records = list(content.values()) if isinstance(content, dict) else content
    is_records = isinstance(records, list) and all(isinstance(record, dict) and "name" in record for record in records)
    held = next((key for key in RECORD_FEATURES if is_records and all(key in record for record in records)), None)
    if held:
        pairs = [(str(record["name"]), held_in(record, held)) for record in records]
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


def held_in(record: dict[str, Any], key: str) -> Any:
    """Keypoints keep their key, which says what they are."""
    return {key: record[key]} if key in POINT_KEYS else record[key]


def _held(where: str, values: Any) -> Clip:
    return Clip(where, lambda: values, lambda: tuple(getattr(values, "shape", ())))


def _from_npz(path: Path, open_files: ExitStack) -> dict[str, Clip]:
    with reading(path, "feature file"):
        arrays = open_files.enter_context(np.load(path, allow_pickle=False))
        shapes = npz_shapes(path)
    if is_record(shapes):
        return {path.stem: _clip_of_file(path)}
    return {
        name: Clip(f"{path}, key {name}", partial(arrays.__getitem__, name), partial(shapes.get, name))
        for name in sorted(shapes, key=natural_order)
    }


def _clip_of_file(path: Path) -> Clip:
    return Clip(str(path), partial(_load_single, path), partial(stored_shape, path))


def _load(path: Path) -> Any:
    match path.suffix.lower():
        case ".pose":
            return open_pose_file(path)
        case ".pkl" | ".pickle":
            return load_pickle(path)
        case ".npy":
            return np.load(path, allow_pickle=False)
        case ".npz":
            with np.load(path, allow_pickle=False) as arrays:
                return dict(arrays)
        case _:
            return load_torch(path)


def _load_single(path: Path) -> Any:
    content = _load(path)
    if not isinstance(content, dict) or is_record(content):
        return content
    arrays = {name: values for name, values in content.items() if getattr(values, "ndim", 0) >= 2}
    if len(arrays) != 1:
        raise UserError(
            f"{path}: holds {len(arrays)} arrays ({', '.join(map(str, arrays))}); keep one array in each file"
        )
    return next(iter(arrays.values()))
