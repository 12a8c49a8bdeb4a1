"""What makes an array usable as a clip."""

import numpy as np

from ..errors import UserError
from ..limits import MAX_STEPS, MAX_WIDTH

Fault = tuple[str, str]  # the problem and its remedy
Shape = tuple[int, ...]


class ClipTooLarge(UserError):
    def __init__(self, where: str, fault: Fault) -> None:
        super().__init__(f"{where}: {fault[0]}; {fault[1]}")
        self.fault = fault


def size_fault(shape: Shape, stride: int) -> Fault | None:
    if shape[0] > MAX_STEPS * stride:
        remedy = "split the clip, translate it with --segment, or prepare with a larger --stride"
        return f"has {shape[0]:,} steps", f"the limit is {MAX_STEPS:,} after the stride; {remedy}"
    if shape[-1] > MAX_WIDTH:
        return f"is {shape[-1]:,} wide", f"the limit is {MAX_WIDTH:,}; store features as [steps, width]"
    return None


def clip_fault(clip: np.ndarray, stride: int) -> Fault | None:
    if clip.dtype.kind not in "fiub":
        return f"holds {clip.dtype}, not numbers", "store real numbers"
    if clip.size == 0:
        return "the clip is empty", "extract it again or remove its row"
    if clip.ndim != 2:
        return f"has the shape {clip.shape}", "store each clip as [steps, width]"
    if clip.size == 1:
        return "is a 1 x 1 placeholder, not features", "give the real features, which SLRT keeps in head_rgb_input/"
    if fault := size_fault(clip.shape, stride):
        return fault
    if not (np.abs([float(clip.min()), float(clip.max())]) <= np.finfo(np.float32).max).all():
        step = int(np.argmin((np.abs(clip.astype(np.float64)) <= np.finfo(np.float32).max).all(axis=1)))
        remedy = (
            "replace those values; if they are unseen points, prepare with --pose-layout or --pose-missing interpolate"
        )
        return f"has NaN or infinity at step {step}", remedy
    return None


def width_fault(shape: tuple[int, ...], width: int, whose: str) -> Fault | None:
    if shape[1] == width:
        return None
    if shape[0] == width:
        return f"is transposed, {shape[0]} x {shape[1]}", f"store it as [steps, {width}]"
    return f"is {shape[1]} wide, but {whose} {width}", "use the same feature extractor throughout"
