"""Checking a split's features in one pass, and storing them."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from ..data.clip import Clip
from ..data.clip_checks import ClipTooLarge, clip_fault, width_fault
from ..data.store import checksum, describe, places_of
from ..errors import Faults
from ..skeleton import Skeleton


@dataclass(slots=True)
class CheckedClip:
    clip: Clip
    place: str
    shape: tuple[int, ...]
    dtype: np.dtype
    checksum: int


class SplitFeatures:
    def __init__(
        self, paths: list[Path], rows: list[list[Clip]], places: list[str], stride: int, faults: Faults
    ) -> None:
        self.path, self._is_one_file = paths[0], len(paths) == 1
        self.rows: list[list[CheckedClip]] = []
        self._moments: dict[int, np.ndarray] = {}  # by width: each dimension's count, sum and sum of squares
        self._all_constant = True
        progress = tqdm(rows, f"checking {self.path.name}", unit=" rows", disable=None, leave=False)
        for copies, place in zip(progress, places, strict=True):
            checked: list[CheckedClip] = []
            for clip in copies:
                with faults.collecting():
                    checked += self._check(clip, f"{clip.where} ({place})", stride, not checked, faults)
            self.rows.append(checked)
        self.clips: list[CheckedClip] = [clip for row in self.rows for clip in row]
        if self.clips and self._all_constant:
            faults.add(self.path, "every clip is one value repeated, a placeholder", "give the real features")

    def _check(self, clip: Clip, place: str, stride: int, is_first: bool, faults: Faults) -> list[CheckedClip]:
        """The clip, or nothing if it has a fault."""
        try:
            values = clip.load(stride)
        except ClipTooLarge as error:
            faults.add(place, *error.fault)
            return []
        if fault := clip_fault(values, stride):
            faults.add(place, *fault)
            return []
        if is_first:
            self._count_moments(values, clip.pose.skeleton)
        self._all_constant = self._all_constant and values.min() == values.max()
        return [CheckedClip(clip, place, values.shape, values.dtype, checksum(values))]

    def _count_moments(self, values: np.ndarray, skeleton: Skeleton | None) -> None:
        wide = values.astype(np.float64)
        moments = self._moments.setdefault(values.shape[1], np.zeros((3, values.shape[1])))
        if skeleton:  # unseen points are zero, and do not count
            seen = values.reshape(-1, *skeleton.shape)[..., -1] > 0
            moments[0] += seen.sum(axis=0).repeat(skeleton.shape[1])
        else:
            moments[0] += len(values)
        moments[1] += wide.sum(axis=0)
        moments[2] += np.einsum("sw,sw->w", wide, wide)

    def statistics(self) -> dict[str, np.ndarray]:
        count, total, squares = moments = self._moments[self.clips[0].shape[1]]
        if skeleton := self.clips[0].clip.pose.skeleton:
            return _pose_statistics(moments, skeleton)
        mean = total / count
        deviation = np.sqrt(np.maximum(squares / count - mean**2, 0))
        # A dimension that never varies in training must not blow up where it does.
        varies = deviation > 1e-5 * np.maximum(np.abs(mean), np.median(deviation))
        return {"mean": mean.astype(np.float32), "deviation": np.where(varies, deviation, 1).astype(np.float32)}

    @property
    def in_place(self) -> bool:
        is_one_type = len({checked.dtype for checked in self.clips}) == 1
        return self._is_one_file and is_one_type and all(checked.clip.offset is not None for checked in self.clips)

    def store(self, target: Path, folder: Path, copy: bool) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """The manifest's entry and the index. Clips are written to `target` unless they can be read where they are."""
        index = {
            "first": np.cumsum([0, *map(len, self.rows)]),
            "steps": np.array([clip.shape[0] for clip in self.clips]),
            "checksums": np.array([clip.checksum for clip in self.clips], np.uint64),
        }
        if self.in_place and not copy:
            index["offsets"] = np.array([clip.clip.offset for clip in self.clips])
            return describe(self.path, places_of(self.path, folder), self.clips[0].dtype), index
        dtype = np.dtype("<f2" if all(clip.dtype == np.float16 for clip in self.clips) else "<f4")
        offsets = []
        with target.open("wb") as file:
            for clip in tqdm(self.clips, f"converting {self.path.name}", unit=" clips", disable=None, leave=False):
                offsets.append(file.tell())
                file.write(np.ascontiguousarray(clip.clip.load(), dtype).data)
        return describe(target, [target.name], dtype), {**index, "offsets": np.array(offsets)}


def _pose_statistics(moments: np.ndarray, skeleton: Skeleton) -> dict[str, np.ndarray]:
    """One origin and one unit for all points, so that they keep their geometry.

    These are the middle and the distance of the shoulders, or without those the centre and the spread of all points.
    """
    count, total, squares = moments.reshape(3, *skeleton.shape)
    if skeleton.shoulders and count[skeleton.shoulders].all():
        left, right = total[skeleton.shoulders] / count[skeleton.shoulders]
        origin, unit = (left + right) / 2, np.linalg.norm((left - right)[:2])
    else:
        seen = count.sum(axis=0).clip(min=1)
        origin = total.sum(axis=0) / seen
        unit = np.sqrt((squares.sum(axis=0) / seen - origin**2)[:2].mean().clip(min=0))
    mean = np.tile(origin, len(skeleton.points)).astype(np.float32)
    return {"mean": mean, "deviation": np.full_like(mean, unit or 1)}


def common_extractor(splits: list[SplitFeatures], faults: Faults) -> str:
    """What made the features, as far as their files say."""
    examples = {checked.clip.extractor: checked.clip for split in splits for checked in split.clips}
    named = [clip for extractor, clip in examples.items() if extractor]
    for clip in named[1:]:
        faults.add(clip.where, f"was made by another extractor than {named[0].where}", "extract all splits with one")
    return named[0].extractor if named else ""


def common_step_rate(splits: list[SplitFeatures]) -> float:
    """0 unless all the files state the same one."""
    rates = {checked.clip.step_rate for split in splits for checked in split.clips}
    return rates.pop() if len(rates) == 1 else 0.0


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
