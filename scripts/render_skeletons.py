#!/usr/bin/env python
"""Draw Kinect skeletons ([frames, 20 joints x 3] in HDF5) as small videos of the upper body, one for each key."""

import argparse
from pathlib import Path

import av
import h5py
import numpy as np
from PIL import Image, ImageDraw

NECK = 1
# Chains of joints: the trunk, then each arm. The hands are the chains' last joints.
LIMBS = {(255, 255, 255): (0, 1, 10, 11), (255, 60, 60): (1, 2, 4, 6, 8), (60, 255, 60): (1, 3, 5, 7, 9)}
VIEW, OVERSAMPLING = 1.3, 4  # metres across the picture; drawn large, then shrunk, for smooth lines


def draw(joints: np.ndarray, centre: np.ndarray, size: int) -> Image.Image:
    side = size * OVERSAMPLING
    points = ((joints - centre)[:, :2] * (1, -1) / VIEW + (0.5, 0.4)) * side
    image = Image.new("RGB", (side, side))
    pen = ImageDraw.Draw(image)
    for (red, green, blue), chain in LIMBS.items():
        nearness = int(np.clip((centre[2] - joints[chain[-1], 2]) * 400, 0, 255))  # depth shows as blue
        pen.line([tuple(points[joint]) for joint in chain], (red, green, blue), side // 24)
        pen.circle(tuple(points[chain[-1]]), side / 18, (red, green, max(blue, nearness)))
    return image.reduce(OVERSAMPLING)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("skeletons", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--size", type=int, default=32)
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    with h5py.File(args.skeletons) as store:
        for name, clip in store.items():
            frames = clip[()].reshape(len(clip), -1, 3)
            with av.open(str(args.folder / f"{name}.mp4"), "w") as container:
                stream = container.add_stream("libx264", 25, width=args.size, height=args.size, options={"crf": "18"})
                for joints in frames:
                    container.mux(stream.encode(av.VideoFrame.from_image(draw(joints, joints[NECK], args.size))))
                container.mux(stream.encode())


if __name__ == "__main__":
    main()
