"""Settling a corpus's pose settings from the user's flags and a sample of its training clips."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from ..errors import UserError
from ..files import natural_order
from ..skeleton import EXPRESSIVE_POINTS, Skeleton
from .clip import Clip
from .keypoints import Keypoints, Recording, as_numbers, with_names
from .pose_layouts import COCO_WHOLEBODY, LAYOUTS
from .poses import INTERPOLATE, KEEP, PoseFormat, PoseOptions, chosen_points, recording_of
from .safe_load import reading

CLIPS_LOOKED_AT, FRAMES_LOOKED_AT = 50, 200
WHOLEBODY_POINTS = len(LAYOUTS[COCO_WHOLEBODY].orders[0])  # no other tracker has this many


def survey(options: PoseOptions, frame_rate: float | None, clips: Sequence[Clip]) -> PoseFormat:
    """What most of the sampled clips are, the corpus is."""
    fills = options.pose_missing != KEEP
    plain = PoseFormat(options.pose_components, options.pose_scale, options.pose_missing if fills else INTERPOLATE)
    rates, formats, errors = Counter[float](), Counter[PoseFormat](), []
    for clip in clips[:: max(1, len(clips) // CLIPS_LOOKED_AT)]:
        try:
            with reading(clip.where, "feature array"):
                recording = _recording_in(clip, options)
                if recording is None:
                    return replace(plain, fills_arrays=fills, rate=frame_rate or 0.0)
                if recording.length:
                    first_frames = recording.read(slice(0, min(recording.length, FRAMES_LOOKED_AT)))
                    formats[_format_of(first_frames, options, plain, clip.where)] += 1
                    rates[round(recording.rate, 3)] += 1
        except UserError as error:
            errors.append(error)  # it is reported with its row later, unless nothing can be read
    if formats:
        return replace(formats.most_common(1)[0][0], rate=frame_rate or rates.most_common(1)[0][0])
    if errors and (options.pose_layout or options.pose_components):
        raise errors[0]
    return plain


def _recording_in(clip: Clip, options: PoseOptions) -> Recording | None:
    """None for plain features."""
    if not options.pose_layout:
        return None if clip.is_bare_array else recording_of(clip.content())
    content = clip.content()
    return recording_of(content) or Recording.of(Keypoints(as_numbers(content)))


def _format_of(keypoints: Keypoints, options: PoseOptions, plain: PoseFormat, where: str) -> PoseFormat:
    if not keypoints.names:
        is_wholebody = keypoints.values.shape[-2:-1] == (WHOLEBODY_POINTS,)
        if not (options.pose_layout or is_wholebody):
            return replace(plain, fills_arrays=True)
        keypoints = with_names(keypoints, options.pose_layout or COCO_WHOLEBODY, (), where)
        plain = replace(plain, layout=keypoints.layout, source=keypoints.names)
    chosen = [keypoints.names[number] for number in chosen_points(keypoints, options.pose_components, where)]
    # In one order, however the files list them.
    skeleton = Skeleton(tuple(sorted(set(chosen) - {""}, key=natural_order)), min(3, keypoints.values.shape[3]))
    if options.pose_missing != KEEP or not (skeleton.hands or skeleton.shoulders or skeleton.find(EXPRESSIVE_POINTS)):
        return plain
    return replace(
        plain,
        pose_missing=KEEP,
        layout=keypoints.layout,
        source=keypoints.names,
        points=skeleton.points,
        dimensions=skeleton.dimensions,
    )
