#!/usr/bin/env python
"""Time feature extraction beside a plain loop that decodes a video, then runs the network, once for each copy."""

import argparse
import tempfile
import time
from pathlib import Path

import h5py
import numpy as np
import torch
from benchmark import HEADER, show

from sltunet_fairseq.api.video_reading import videos_in
from sltunet_fairseq.extractors.networks import NetworkExtractor
from sltunet_fairseq.extractors.writing import write_features
from sltunet_fairseq.nn.runtime import default_device, tune_process
from sltunet_fairseq.saved.image_encoders import load_extractor


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("extractor", type=Path)
    parser.add_argument("videos", type=Path)
    parser.add_argument("--copies", type=int, default=10, help="augmented copies, besides the clean one")
    args = parser.parse_args()
    tune_process()
    videos, device = videos_in(args.videos), default_device()
    extractor = NetworkExtractor(load_extractor(args.extractor), device)
    network, rng, steps = extractor.network, np.random.default_rng(1), 0
    with torch.inference_mode():
        network.per_frame(torch.zeros(8, 224, 224, 3, dtype=torch.uint8, device=device))  # warms the libraries up
        began = time.perf_counter()
        for video in videos.values():
            for copy in range(args.copies + 1):
                pixels = extractor.view.read(video, extractor.frame_rate, rng if copy else None)
                frames = torch.from_numpy(pixels).to(device)
                steps += len(network.over_time([network.per_frame(frames)])[0].cpu())
    plain = extractor.frames_per_step * steps / (time.perf_counter() - began)
    with tempfile.TemporaryDirectory() as scratch:
        began = time.perf_counter()
        write_features(extractor, videos, Path(scratch, "out.h5"), args.copies)
        seconds = time.perf_counter() - began
        with h5py.File(Path(scratch, "out.h5")) as store:
            ours = extractor.frames_per_step * sum(len(clip) for clip in store.values()) / seconds
    print(HEADER.replace(" port", "plain"))
    show("extract", f"frames/s with {args.copies + 1} copies", plain, ours, higher_is_better=True)


if __name__ == "__main__":
    main()
