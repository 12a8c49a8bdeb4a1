"""Checking a split's features in one pass, and storing them."""

import hashlib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from ..data.clip_checks import clip_fault, width_fault
from ..data.feature_files import Clip
from ..data.store import describe
from ..errors import Faults


@dataclass(slots=True)
class CheckedClip:
    clip: Clip
    place: str
    shape: tuple[int, ...]
    dtype: np.dtype
    digest: bytes


class SplitFeatures:
    def __init__(self, path: Path, rows: list[list[Clip]], places: list[str], stride: int, faults: Faults) -> None:
        self.path, self.rows = path, []
        self._moments: dict[int, np.ndarray] = {}  # by width: each dimension's count, sum and sum of squares
        constant = True
        for copies, place in zip(
            tqdm(rows, f"checking {path.name}", unit=" rows", disable=None, leave=False), places, strict=True
        ):
            checked: list[CheckedClip] = []
            for clip in copies:
                with faults.collecting():
                    values, where = clip.load(), f"{clip.where} ({place})"
                    if fault := clip_fault(values, stride):
                        faults.add(where, *fault)
                        continue
                    digest = b"" if checked else self._absorb(values)
                    constant = constant and values.min() == values.max()
                    checked.append(CheckedClip(clip, where, values.shape, values.dtype, digest))
            self.rows.append(checked)
        self.clips: list[CheckedClip] = [clip for row in self.rows for clip in row]
        if self.clips and constant:
            faults.add(path, "every clip is one value repeated, a placeholder", "give the real features")

    def _absorb(self, values: np.ndarray) -> bytes:
        """Count a row's first copy into the statistics, and return a digest that finds it in other splits."""
        wide = values.astype(np.float64)
        moments = self._moments.setdefault(values.shape[1], np.zeros((3, values.shape[1])))
        moments[0] += len(values)
        moments[1] += wide.sum(axis=0)
        moments[2] += np.einsum("sw,sw->w", wide, wide)
        return hashlib.sha256(np.ascontiguousarray(values, dtype=np.float32).data).digest()

    def statistics(self, width: int) -> dict[str, np.ndarray]:
        count, total, squares = self._moments[width]
        mean = total / count
        deviation = np.sqrt(np.maximum(squares / count - mean**2, 0))
        # A dimension that never varies in training must not blow up where it does.
        varies = deviation > 1e-5 * np.maximum(np.abs(mean), np.median(deviation))
        return {"mean": mean.astype(np.float32), "deviation": np.where(varies, deviation, 1).astype(np.float32)}

    @property
    def in_place(self) -> bool:
        return len({clip.dtype for clip in self.clips}) == 1 and all(
            clip.clip.offset is not None for clip in self.clips
        )

    def store(self, target: Path, folder: Path, copy: bool) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """The manifest's entry and the index. Clips are written to `target` unless they can be read where they are."""
        index = {
            "first": np.cumsum([0, *map(len, self.rows)]),
            "steps": np.array([clip.shape[0] for clip in self.clips]),
        }
        if self.in_place and not copy:
            index["offsets"] = np.array([clip.clip.offset for clip in self.clips])
            return describe(self.path, folder, self.clips[0].dtype, own=False), index
        dtype = np.dtype("<f2" if all(clip.dtype == np.float16 for clip in self.clips) else "<f4")
        offsets = []
        with target.open("wb") as file:
            for clip in tqdm(self.clips, f"converting {self.path.name}", unit=" clips", disable=None, leave=False):
                offsets.append(file.tell())
                file.write(np.ascontiguousarray(clip.clip.load(), dtype).data)
        return describe(target, folder, dtype, own=True), {**index, "offsets": np.array(offsets)}


def common_width(splits: list[SplitFeatures], faults: Faults) -> int:
    clips = [clip for split in splits for clip in split.clips]
    if not clips:
        return 0
    (steps, same_steps), (width, same_width) = (
        Counter(clip.shape[axis] for clip in clips).most_common(1)[0] for axis in (0, 1)
    )
    if same_steps == len(clips) and 2 * same_width <= len(clips):
        width = steps  # the first axis is the constant one: all are transposed
    for clip in clips:
        if fault := width_fault(clip.shape, width, "the other clips are"):
            faults.add(clip.place, *fault)
    return width
