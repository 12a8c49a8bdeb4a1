"""Extraction into one HDF5 file, by one process or by several shards.

Finished clips wait in a folder beside it, so a killed run loses only the clip in hand. Whichever shard finds them all
there joins them.
"""

import os
import zlib
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
from tqdm import tqdm

from ..data.hdf5_files import RATE_ATTRIBUTE
from ..data.safe_load import reading
from ..data.video import Video
from ..errors import Faults, UserError
from ..writing import replacing
from .parts import Parts, short_digest
from .protocol import FeatureExtractor
from .streaming import Done, Failed, Features, Job, stream_features

STEPS_AT_ONCE = 4096
STEPS_IN_A_CHUNK = 8


@dataclass(frozen=True)
class Shard:
    number: int = 0
    count: int = 1

    def share(self, videos: Mapping[str, Video]) -> dict[str, Video]:
        """In the order in which they play, so that a recording is decoded at most once."""
        names = sorted(videos, key=lambda name: (videos[name].path, videos[name].start or 0, name))
        first, stop = (len(names) * number // self.count for number in (self.number, self.number + 1))
        return {name: videos[name] for name in names[first:stop]}


EVERYTHING = Shard()


@dataclass
class Extracted:
    new: int  # clips that this call extracted
    missing: int  # clips that other shards have yet to extract; without any, the file is written


def write_features(
    extractor: FeatureExtractor,
    videos: Mapping[str, Video],
    output: Path | str,
    copies: int = 0,
    seed: int = 1,
    precision: str = "fp32",
    shard: Shard = EVERYTHING,
) -> Extracted:
    """Keys are the ids, or with `copies` augmented copies ID_0 (the clean one) to ID_n."""
    run = _Run(extractor, dict(videos), Path(output), copies, seed, precision)
    if run.output.exists() and shard.count == 1:
        raise UserError(f"{output}: already exists; choose another path, or delete it first")
    new = 0
    try:
        if not run.output.exists():
            new = run.extract(shard.share(videos))
            missing = run.join(shard)
            if missing and not run.output.exists():
                return Extracted(new, missing)
    except UserError:
        if (
            shard.count == 1 or not run.output.exists()
        ):  # else another shard has joined the clips, and removed them, meanwhile
            raise
    if shard.count > 1 and not run.made_output():
        raise UserError(f"{output}: already exists, from other videos or options; choose another path, or delete it")
    run.parts.remove()
    return Extracted(new, 0)


@dataclass
class _Run:
    extractor: FeatureExtractor
    videos: dict[str, Video]
    output: Path
    copies: int
    seed: int
    precision: str

    def __post_init__(self) -> None:
        extractor = self.extractor
        self.digest = extractor.digest
        shape = [extractor.width, float(extractor.frame_rate), extractor.frames_per_step, extractor.view.settings]
        self.parts = Parts(self.output, [self.digest, shape, self.copies, self.seed, self.precision])

    def extract(self, share: dict[str, Video]) -> int:
        """Returns how many clips were not there yet."""
        self._check(share)
        paths = self.parts.paths(share)
        names = [name for name in share if not paths[name].is_file()]
        jobs, faults = [Job(share[name], self._seeds(name)) for name in names], Faults()
        progress = tqdm(names, "extracting", len(share), initial=len(share) - len(names), unit=" clips", disable=None)
        with closing(stream_features(self.extractor, jobs, self.precision)) as events:
            for name in progress:
                self.parts.create()
                try:
                    with replacing(paths[name], through_link=False) as scratch:
                        self._write_clip(events, scratch)
                except _BrokenVideoError as broken:
                    with faults.collecting():
                        raise broken.args[0] from None
        faults.raise_any()
        return len(names)

    def join(self, shard: Shard) -> int:
        """Write the output if no clip is missing. Returns how many are."""
        if missing := self.parts.never_extracted(self.videos):
            return len(missing)
        paths = self.parts.paths(self.videos)
        stale = [name for name, path in paths.items() if not path.is_file()]
        if changed := set(stale).intersection(shard.share(self.videos)):
            raise UserError(f"{self.videos[min(changed)]}: changed while it was read; run the command again")
        if stale:
            return len(stale)
        # Two shards may finish at once. Each then writes the same file, and must not meet the other's scratch.
        target = Path(os.path.realpath(self.output))
        own = target if shard.count == 1 else target.with_name(f".{target.name}.sltunet-shard-{shard.number}")
        with replacing(own) as scratch, _open(scratch, "w") as store:
            store.attrs.update(extractor=self.digest, made_from=_made_from(paths))
            store.attrs[RATE_ATTRIBUTE] = self.extractor.frame_rate / self.extractor.frames_per_step
            for name, path in paths.items():
                with _open_clip(path) as clip:
                    for copy in range(self.copies + 1):
                        _store(store, f"{name}_{copy}" if self.copies else name, clip[str(copy)])
        own.replace(target)
        return 0

    def made_output(self) -> bool:
        with suppress(OSError), _open(self.output, "r") as store:
            return store.attrs.get("made_from") == _made_from(self.parts.paths(self.videos))
        return False

    def _check(self, share: dict[str, Video]) -> None:
        """Finds most broken files before hours are spent."""
        faults = Faults()
        for video in tqdm(share.values(), "checking videos", unit=" videos", disable=None, leave=False):
            with faults.collecting():
                video.frame_numbers(self.extractor.frame_rate)
        faults.raise_any()

    def _seeds(self, name: str) -> list[list[int] | None]:
        return [None, *([self.seed, zlib.crc32(name.encode()), copy] for copy in range(self.copies))]

    def _write_clip(self, events: Iterator[Features | Done | Failed], path: Path) -> None:
        """Takes the events of one job."""
        width = self.extractor.width
        with _open(path, "w") as clip:
            layout = {"maxshape": (None, width), "chunks": (STEPS_IN_A_CHUNK, width)}
            copies = [
                clip.create_dataset(str(copy), (0, width), np.float32, **layout) for copy in range(self.copies + 1)
            ]
            for event in events:
                match event:
                    case Features(copy, steps) if len(steps):
                        copies[copy].resize(len(copies[copy]) + len(steps), axis=0)
                        copies[copy][-len(steps) :] = steps
                    case Done():
                        return
                    case Failed(error):
                        raise _BrokenVideoError(error)


class _BrokenVideoError(Exception):
    """Unlike a full disk, this does not stop the other clips."""


def _open(path: Path, mode: str) -> h5py.File:
    return h5py.File(path, mode, locking=False)  # clusters' file systems often have no locks


def _open_clip(path: Path) -> h5py.File:
    with reading(path, "clip"):
        return _open(path, "r")


def _made_from(paths: dict[str, Path]) -> str:
    return short_digest([path.name for path in paths.values()])


def _store(store: h5py.File, key: str, steps: h5py.Dataset) -> None:
    dataset = store.create_dataset(key, steps.shape, np.float32)
    for start in range(0, len(steps), STEPS_AT_ONCE):
        dataset[start : start + STEPS_AT_ONCE] = steps[start : start + STEPS_AT_ONCE]
