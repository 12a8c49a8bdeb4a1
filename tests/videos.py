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


def numbered(number, width=64, height=48):
    """The upper half shows the lowest eight bits of the number as bars, and the lower half the next eight."""
    bits = np.unpackbits(np.array([[number % 256], [number // 256 % 256]], np.uint8), axis=1)
    return (bits * 255).repeat(height // 2, 0).repeat(width // 8, 1)[..., None].repeat(3, 2)


def number_in(pixels, halves=2):
    height, width = pixels.shape[:2]
    bars = pixels[height // 4 :: height // 2, width // 16 :: width // 8].mean(2) > 127
    return sum(int(byte) * 256**half for half, byte in enumerate(np.packbits(bars, axis=1)[:halves, 0]))


def write_numbered(path, codec, ticks, options=(), rate=25, sound_from=None, pixels=None, size=(64, 48), muxing=()):
    """Frame n is shown at ticks[n] / rate seconds. `sound_from` adds silence from that second on."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", options=dict(muxing)) as container:
        stream = container.add_stream(codec, Fraction(rate), options={"g": "12", "b": "400k", **dict(options)})
        stream.codec_context.width, stream.codec_context.height = size
        stream.codec_context.pix_fmt = pixels or "yuv420p"
        packets = [] if sound_from is None else _silence(container, sound_from, ticks[-1] / rate)
        for number, tick in enumerate(ticks):
            frame = av.VideoFrame.from_ndarray(numbered(number, *size), format="rgb24")
            frame.pts, frame.time_base = tick, 1 / Fraction(rate)
            packets += stream.encode(frame)
        packets += stream.encode()
        container.mux(packets)
    return path


def _silence(container, start, end, rate=48000, length=1152):
    codec = "pcm_s16le" if container.format.name in ("avi", "matroska", "mov", "nut") else "mp2"
    stream, packets = container.add_stream(codec, rate, layout="mono"), []
    for sample in range(round(start * rate), round(end * rate), length):
        frame = av.AudioFrame.from_ndarray(np.zeros((1, length), np.int16), format="s16", layout="mono")
        frame.sample_rate, frame.pts, frame.time_base = rate, sample, Fraction(1, rate)
        packets += stream.encode(frame)
    return packets + stream.encode()
