"""What makes an array usable as a clip."""

import numpy as np

from ..limits import MAX_STEPS

Fault = tuple[str, str]  # the problem and its remedy


def clip_fault(clip: np.ndarray, stride: int) -> Fault | None:
    if clip.dtype.kind not in "fiub":
        return f"holds {clip.dtype}, not numbers", "store real numbers"
    if clip.size == 0:
        return "the clip is empty", "extract it again or remove its row"
    if clip.ndim != 2:
        return f"has the shape {clip.shape}", "store each clip as [steps, width]"
    if clip.size == 1:
        return "is a 1 x 1 placeholder, not features", "give the real features, which SLRT keeps in head_rgb_input/"
    if len(clip) > MAX_STEPS * stride:
        return (
            f"has {len(clip):,} steps",
            f"the limit is {MAX_STEPS:,} after the stride; raise --stride or split the clip",
        )
    if not (np.abs([float(clip.min()), float(clip.max())]) <= np.finfo(np.float32).max).all():
        step = int(np.argmin((np.abs(clip.astype(np.float64)) <= np.finfo(np.float32).max).all(axis=1)))
        return f"has NaN or infinity at step {step}", "replace those values"
    return None


def width_fault(shape: tuple[int, ...], width: int, whose: str) -> Fault | None:
    if shape[1] == width:
        return None
    if shape[0] == width:
        return f"is transposed, {shape[0]} x {shape[1]}", f"store it as [steps, {width}]"
    return f"is {shape[1]} wide, but {whose} {width}", "use the same feature extractor throughout"
