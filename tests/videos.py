"""Generated videos in which each gloss is a colour."""

import zlib
from fractions import Fraction

import av
import numpy as np


def write_video(path, frames, rate=25, rotation=0, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream("libx264", Fraction(rate), options={"crf": "10", "g": "12"})
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        if rotation:
            stream.set_display_rotation(rotation)
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(frame), format="rgb24")))
        container.mux(stream.encode())
    return path


def signed(glosses, frames_each=8):
    """Four coloured bands for each gloss, which look the same in a mirror."""
    looks = [
        np.random.default_rng(zlib.crc32(gloss.encode())).integers(0, 256, (4, 1, 3), np.uint8)
        for gloss in glosses.split()
    ]
    return np.repeat(np.stack(looks).repeat(8, 1).repeat(32, 2), frames_each, 0)
