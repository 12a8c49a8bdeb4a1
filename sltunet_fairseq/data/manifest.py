"""A prepared folder's corpus.json: which files belong to the folder, and what they held when they were written."""

import hashlib
from pathlib import Path
from typing import Any

import xxhash

from ..errors import UserError
from ..files import check_version, read_json, write_json
from .safe_load import reading

FORMAT, VERSION = "sltunet prepared folder", 2
MANIFEST, VOCABULARY = "corpus.json", "vocabulary.json"
COLUMNS = ("id", "signer", "gloss", "text")
MT_FILES = {"foreign": "mt.source", "text": "mt.target"}
FEATURES_SUFFIX = ".features"

Manifest = dict[str, Any]


def read_manifest(folder: Path) -> Manifest:
    if not (folder / MANIFEST).is_file():
        raise UserError(f"{folder}: not a prepared folder (no {MANIFEST}); make one with `sltunet prepare`")
    manifest = read_json(folder / MANIFEST)
    check_version(manifest, FORMAT, VERSION, folder)
    return manifest


def write_manifest(scratch: Path, manifest: Manifest) -> None:
    """Call this last. Converted features are left out of `files`, because each clip has a checksum of its own."""
    files = {path.name: file_digest(path) for path in sorted(scratch.iterdir()) if path.suffix != FEATURES_SUFFIX}
    write_json(scratch / MANIFEST, manifest | {"format": FORMAT, "version": VERSION, "files": files})


def file_digest(path: Path) -> str:
    with reading(path, "file"), path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


def text_files(split: str, entry: dict[str, Any]) -> list[str]:
    suffixes = [*entry["columns"], *(MT_FILES.values() if entry["mt_pairs"] else ())]
    return [f"{split}.{suffix}" for suffix in suffixes]


def own_files(folder: Path, manifest: Manifest) -> list[str]:
    """The names of all that `prepare` wrote into the folder."""
    names = [MANIFEST, VOCABULARY]
    for split, entry in manifest["splits"].items():
        names += [f"{split}.index", *text_files(split, entry)]
        if entry["features"] and entry["features"]["places"] == [split + FEATURES_SUFFIX]:
            names.append(split + FEATURES_SUFFIX)
        if manifest["frame_rate"]:
            names.append(f"{split}.videos")
        if "files" not in manifest and _is_span_table(folder / f"{split}.clips.tsv"):
            names.append(f"{split}.clips.tsv")
    return sorted(name for name in {*names, *manifest.get("files", ())} if Path(name).name == name)


def _is_span_table(path: Path) -> bool:
    """Version 1 did not record whether it wrote one. Its header, with the csv module's line end, tells."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        header = file.readline(100)
    return header.startswith(b"id\tvideo") and header.endswith(b"\r\n")
