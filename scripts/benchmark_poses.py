#!/usr/bin/env python3
"""Time preparing, training and translating on generated Holistic poses, shaped like How2Sign's. Times are CPU time."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np
from pose_format import Pose
from pose_format.numpy import NumPyPoseBody
from pose_format.pose_header import PoseHeader, PoseHeaderComponent, PoseHeaderDimensions

from sltunet_fairseq.data.pose_layouts import MEDIAPIPE_BODY

FRAMES, WORDS, VOCABULARY, DEV_CLIPS = 160, 18, 15_000, 50
BATCHES = {"cpu": 7, "quick": 32}  # clips: all of the one preset's update, and an eighth of the other's


def write_corpus(folder: Path, clips: int) -> None:
    parts = {"POSE": [name.removeprefix("body/").upper() for name in MEDIAPIPE_BODY]}
    parts |= {
        part: list(map(str, range(size))) for part, size in (("FACE", 468), ("LEFT_HAND", 21), ("RIGHT_HAND", 21))
    }
    components = [PoseHeaderComponent(f"{part}_LANDMARKS", names, [], [], "XYZC") for part, names in parts.items()]
    header, rng = PoseHeader(0.2, PoseHeaderDimensions(1280, 720, 0), components), np.random.default_rng(0)
    words = ["".join(rng.choice(list("abcdefghijklmnop"), 5)) for _ in range(VOCABULARY)]
    for split, count in (("train", clips), ("dev", DEV_CLIPS)):
        (folder / split).mkdir()
        rows = ["id\ttext"]
        for number in range(count):
            points = 720 * rng.random((rng.integers(FRAMES // 2, FRAMES * 3 // 2), 1, 543, 3), np.float32)
            with (folder / split / f"clip{number}.pose").open("wb") as file:
                Pose(header, NumPyPoseBody(24, points, np.ones(points.shape[:3], np.float32))).write(file)
            rows.append(f"clip{number}\t{' '.join(words[rank % VOCABULARY] for rank in rng.zipf(1.2, WORDS))}")
        (folder / f"{split}.tsv").write_text("\n".join(rows) + "\n")


def time_command(label: str, *words: object) -> float:
    """Returns its peak memory in MB, which is at least that of this process."""
    process = subprocess.Popen([sys.executable, "-m", "sltunet_fairseq", *map(str, words)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{label} failed")
    print(f"{label}: {usage.ru_utime + usage.ru_stime:.1f} s", flush=True)
    return usage.ru_maxrss / 1024


def seconds(work: Callable[[], object]) -> float:
    """The median of three, after one to warm up."""
    marks = [time.process_time()]
    for _ in range(4):
        work()
        marks.append(time.process_time())
    return float(np.median(np.diff(marks)[1:]))


def time_update(folder: Path, preset: str) -> None:
    """One pass forward and back. It also saves the untrained model, whose outputs are as long as they may be."""
    import torch  # only now, or `prepare` would count its memory

    from sltunet_fairseq.data.augment import AugmentConfig, Augmenter
    from sltunet_fairseq.data.examples import Examples, SamplingConfig
    from sltunet_fairseq.data.prepared import Corpus
    from sltunet_fairseq.nn.objective import Objective, ObjectiveConfig
    from sltunet_fairseq.nn.runtime import tune_process
    from sltunet_fairseq.saved.architectures import find_architecture
    from sltunet_fairseq.saved.creation import create
    from sltunet_fairseq.saved.model_files import SavedModel
    from sltunet_fairseq.tasks import Task

    tune_process()
    corpus, architecture = Corpus(folder / "data"), find_architecture("sltunet")
    flags = architecture.preset_flags(preset, corpus)

    def options(kind: Any) -> Any:
        return kind(**{each.name: flags[each.name] for each in fields(kind) if each.name in flags})

    network, card, _ = create(architecture, asdict(options(architecture.config)), corpus, [Task.SIGN2TEXT], False, [])
    augmenter = Augmenter(options(AugmentConfig), *corpus.statistics(), card.signs.skeleton)
    sampling, lengths = options(SamplingConfig), network.output_lengths
    examples = Examples(corpus.split("train"), card.vocabulary, card.tasks, None, sampling, augmenter, 0, lengths)
    rows, optimizer = range(BATCHES[preset]), torch.optim.AdamW(network.parameters(), lr=0, fused=True)
    batch, objective = examples.batch(rows, [0]), Objective(ObjectiveConfig())

    def update() -> None:
        objective(network, batch).total.backward()
        optimizer.step()

    loading = seconds(lambda: examples.batch(rows, [0]))
    front_end = seconds(lambda: network.get_submodule("front_end")(batch.frames, batch.clip_lengths).sum().backward())
    whole = loading + seconds(update)
    shares = f"the front end {front_end / whole:.0%}, reading and augmenting {loading / whole:.0%}"
    print(f"{preset}: {1000 * whole:.0f} ms for {len(rows)} clips; {shares}", flush=True)
    SavedModel(card, network.state_dict(), preset).write(folder / preset)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clips", type=int, default=31_000, help="each takes 1.7 MB of the temporary folder")
    with tempfile.TemporaryDirectory() as name:
        folder, clips = Path(name), parser.parse_args().clips
        write_corpus(folder, clips)
        flags = [
            [f"--{split}", folder / f"{split}.tsv", f"--{split}-features", folder / split] for split in ("train", "dev")
        ]
        memory = time_command(f"prepare {clips:,} clips", "prepare", folder / "data", *flags[0], *flags[1])
        print(f"its peak memory: {memory:.0f} MB")
        for preset in BATCHES:
            time_update(folder, preset)
        time_command(f"translate {DEV_CLIPS} clips", "translate", folder / "quick", folder / "dev")


if __name__ == "__main__":
    main()
