#!/usr/bin/env python
"""Time cutting spans out of a generated recording, through extraction, beside decoding the recording once."""

import argparse
import random
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Self

import av
import numpy as np
import torch

from sltunet_fairseq.data.video import Video
from sltunet_fairseq.data.video_views import PlainView
from sltunet_fairseq.extractors.writing import write_features

RATE, SIZE = 25, 32
KINDS = {
    "H.264 in MP4": ("usual.mp4", "libx264", {"preset": "veryfast", "g": "250"}),
    "H.264 in MP4, with one keyframe": ("one.mp4", "libx264", {"preset": "veryfast", "x264-params": "keyint=infinite"}),
    "MPEG-2 in a transport stream": ("broadcast.ts", "mpeg2video", {"g": "12", "bf": "2"}),
}


class FirstPixel:
    """An extractor that does no work of its own."""

    width, frame_rate, frames_per_step = 3, RATE, 1
    view, device, digest = PlainView(SIZE), "cpu", "first pixel"

    def begin(self) -> Self:
        return self

    def add(self, frames: torch.Tensor) -> torch.Tensor:
        return frames[:, 0, 0]

    def finish(self) -> torch.Tensor:
        return torch.empty(0, 3)


def write_recording(path: Path, codec: str, options: dict[str, str], seconds: int) -> None:
    picture = np.random.default_rng(1).integers(0, 256, (12, 16, 3), np.uint8).repeat(8, 0).repeat(8, 1)
    frames = [av.VideoFrame.from_ndarray(np.roll(picture, shift, 1)).reformat(format="yuv420p") for shift in range(128)]
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, RATE, options=options)
        stream.codec_context.height, stream.codec_context.width = picture.shape[:2]
        for number in range(seconds * RATE):
            frame = frames[number % len(frames)]
            frame.pts = number
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def decode_once(path: Path, resize: bool) -> None:
    resizer = av.video.reformatter.VideoReformatter()
    with av.open(str(path)) as container:
        for frame in container.decode(video=0):
            if resize:
                resizer.reformat(frame, SIZE, SIZE, "rgb24", interpolation="LANCZOS").to_ndarray()


def cpu_seconds(work: Callable[..., object], *arguments: object) -> float:
    began = time.process_time()
    work(*arguments)
    return time.process_time() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=3600, help="the recording's length")
    parser.add_argument("--spans", type=int, default=200, help="how many, each of four seconds")
    args = parser.parse_args()
    print("| Recording | Decoding once | With resizing | Spans in order | Spans shuffled |\n|---|---|---|---|---|")
    starts = np.linspace(0, args.seconds - 4, args.spans).round().tolist()
    orders = [starts, random.Random(1).sample(starts, len(starts))]
    with tempfile.TemporaryDirectory() as scratch:
        for kind, (name, codec, options) in KINDS.items():
            path = Path(scratch, name)
            write_recording(path, codec, options, args.seconds)
            bare, resized = (cpu_seconds(decode_once, path, resize) for resize in (False, True))
            cells = [kind, f"{bare:.1f} s", f"{resized:.1f} s"]
            for number, order in enumerate(orders):
                path = path.rename(path.with_stem(f"order{number}"))  # so that each run has to index the file
                spans = {f"row{row}": Video(path, start, start + 4) for row, start in enumerate(order)}
                seconds = cpu_seconds(write_features, FirstPixel(), spans, Path(scratch, f"{name}.{number}.h5"))
                cells.append(f"{seconds:.1f} s ({seconds / bare:.2f}, {seconds / resized:.2f})")
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
