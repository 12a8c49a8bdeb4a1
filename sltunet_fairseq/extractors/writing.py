"""Extraction into one HDF5 file.

Finished clips wait in a folder beside it, so a killed run loses only the clip in hand.
"""

import hashlib
import shutil
import zlib
from pathlib import Path

import h5py
import numpy as np
from tqdm import tqdm

from ..data.video import Video
from ..errors import Faults, UserError
from ..files import read_json, write_json
from ..nn.extractor import Extractor
from ..saved.card import Card
from ..writing import replacing
from .streaming import Job, Piece, extract

STEPS_AT_ONCE = 4096


def _weights_digest(extractor: Extractor) -> str:
    digest = hashlib.sha256()
    for weight in extractor.state_dict().values():
        digest.update(weight.cpu().contiguous().numpy().tobytes())
    return digest.hexdigest()


def write_features(
    extractor: Extractor, card: Card, videos: dict[str, Video], output: Path, copies: int, seed: int, precision: str
) -> int:
    """Keys are the ids, or with `copies` augmented copies ID_0 (the clean one) to ID_n. Returns how many were new."""
    if output.exists():
        raise UserError(f"{output}: already exists; choose another path, or delete it first")
    parts = output.with_name(f"{output.name}.parts")
    settings = {"model": _weights_digest(extractor), "copies": copies, "seed": seed, "precision": precision}
    if (parts / "settings.json").is_file() and read_json(parts / "settings.json") != settings:
        raise UserError(f"{parts}: holds a run with another model or other options; repeat those, or delete it")
    with replacing(parts / "settings.json") as scratch:
        write_json(scratch, settings)

    folders = {
        name: parts / hashlib.sha256(f"{name}|{video!r}".encode()).hexdigest()[:32] for name, video in videos.items()
    }
    names = [name for name in videos if not folders[name].is_dir()]
    seeds = {name: [None, *([seed, zlib.crc32(name.encode()), copy] for copy in range(copies))] for name in names}
    pieces, faults = extract(extractor, card, [Job(videos[name], seeds[name]) for name in names], precision), Faults()
    for name in tqdm(
        names, "extracting", total=len(videos), initial=len(videos) - len(names), unit=" clips", disable=None
    ):
        piece = Piece(0)
        with faults.collecting(), replacing(folders[name]) as scratch:
            scratch.mkdir()
            while (piece := next(pieces)).features is not None:
                with (scratch / str(piece.copy)).open("ab") as file:
                    file.write(piece.features.tobytes())
            if piece.error:
                raise piece.error
        if not folders[name].is_dir() and piece.error is None:
            break  # the disk failed, in the middle of this clip's pieces
    pieces.close()
    faults.raise_any()

    with replacing(output) as scratch, h5py.File(scratch, "w") as store:
        for name, folder in folders.items():
            for copy in range(copies + 1):
                _store(store, f"{name}_{copy}" if copies else name, folder / str(copy), extractor.width)
    shutil.rmtree(parts)
    return len(names)


def _store(store: h5py.File, key: str, part: Path, width: int) -> None:
    dataset = store.create_dataset(key, (part.stat().st_size // (4 * width), width), np.float32)
    with part.open("rb") as file:
        for start in range(0, len(dataset), STEPS_AT_ONCE):
            dataset[start : start + STEPS_AT_ONCE] = np.fromfile(file, np.float32, STEPS_AT_ONCE * width).reshape(
                -1, width
            )
