"""A generated corpus of .pose files, in which the right wrist signs by moving in one of four ways."""

import numpy as np
import pytest
from helpers import ROOT

WAYS = {"UP": (0, -60), "DOWN": (0, 60), "OUT": (-60, 0), "IN": (60, 0)}
FRAMES_A_SIGN, RATE = 12, 25


def signed(glosses, rng, rate=RATE):
    """A Pose, of a signer of any size anywhere in the image."""
    library = pytest.importorskip("pose_format")
    template = library.Pose.read((ROOT / "tests/cases/pose-mixed-rates/poses/clip1.pose").read_bytes())
    progress = np.linspace(0, 1, FRAMES_A_SIGN * rate // RATE)[:, None]
    moves = np.concatenate([progress * WAYS[gloss] for gloss in glosses])
    points = np.ma.getdata(template.body.data)[:1].repeat(len(moves), axis=0)
    points[:, 0, 4] += moves
    points = points * rng.uniform(0.7, 1.3) + rng.uniform(0, 50, 2)
    return library.Pose(
        template.header, type(template.body)(rate, points.astype(np.float32), np.ones(points.shape[:3]))
    )


def save(pose, path):
    with path.open("wb") as file:
        pose.write(file)
    return path


def write_pose_corpus(folder, sizes):
    """SPLIT.tsv for each split, and the folder `poses`."""
    rng = np.random.default_rng(0)
    (folder / "poses").mkdir(parents=True)
    for split, size in sizes.items():
        rows = ["id\tgloss\ttext"]
        for number in range(size):
            glosses = rng.permutation(list(WAYS))[: rng.integers(1, 4)]
            save(signed(glosses, rng), folder / f"poses/{split}{number}.pose")
            rows.append(f"{split}{number}\t{' '.join(glosses)}\tgo {' '.join(glosses).lower()}")
        (folder / f"{split}.tsv").write_text("\n".join(rows) + "\n")
