"""Telling whether a recording is still the same one, without reading all of it."""

import hashlib
import math
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

BLOCK = 16 * 1024
BLOCKS = 64  # content up to this many blocks is read whole; of more, this much is read, evenly spread


class FileState(NamedTuple):
    """A key for caches that does not outlive the file's content."""

    path: Path
    size: int
    inode: int
    modified: int
    changed: int  # which, unlike `modified`, no copy preserves


def state_of(path: Path) -> FileState:
    status = path.stat()
    return FileState(path, status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns)


def fingerprint(files: Sequence[Path]) -> str:
    """Of the files' sizes and content, in this order. Their names and dates play no part."""
    return _fingerprint(tuple(map(state_of, files)))


@lru_cache(maxsize=256)
def _fingerprint(files: tuple[FileState, ...]) -> str:
    sizes = [file.size for file in files]
    digest = hashlib.sha256(repr(sizes).encode())
    every = max(1, math.ceil(sum(sizes) / (BLOCK * BLOCKS)))
    for file in files[::every]:
        digest.update(_sample(file))
    return digest.hexdigest()[:32]


def _sample(file: FileState) -> bytes:
    if file.size <= BLOCK * BLOCKS:
        return file.path.read_bytes()
    blocks = []
    with file.path.open("rb") as opened:
        for number in range(BLOCKS):
            opened.seek(number * (file.size - BLOCK) // (BLOCKS - 1))
            blocks.append(opened.read(BLOCK))
    return b"".join(blocks)
