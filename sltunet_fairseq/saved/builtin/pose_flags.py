"""What the small presets add for poses, whatever the architecture."""

import numpy as np

from ...data.prepared import Corpus
from ...flags import Flags
from ...skeleton import Skeleton

LONGEST_STEP = 8
STEPS_A_SECOND, STEPS_A_GLOSS = 6, 2.5  # the least that the front end should leave
HURRIED = 0.1  # the share of the training clips that may have fewer
UNKNOWN_RATE_STEP = 2


def has_poses(corpus: Corpus) -> bool:
    return Skeleton.of(corpus.manifest["pose"]) is not None


def pose_flags(corpus: Corpus, width: int) -> Flags:
    step = front_end_step(corpus)
    return {
        "pose_dim": width,
        "pose_step": step,
        "tempo_change": 0.2,
        "edge_cut": step,
        "pose_mirror": 0.3,
        "pose_distortion": 0.12,
        "part_dropout": 0.05,
        "segment_weight": 2 if corpus.split("train").has("gloss") else False,
    }


def front_end_step(corpus: Corpus) -> int:
    """The largest power of two that leaves CTC room for the glosses, or without those, that the frame rate allows."""
    train, rate = corpus.split("train"), corpus.manifest["pose"].get("rate", 0)
    if train.has("gloss") and train.features:
        glosses = np.array([len(line.split()) for line in train.columns["gloss"]])
        frames_a_gloss = train.features.longest[glosses > 0] / glosses[glosses > 0]
        room = np.quantile(frames_a_gloss, HURRIED) / corpus.stride / STEPS_A_GLOSS
    else:
        room = rate / corpus.stride / STEPS_A_SECOND if rate else UNKNOWN_RATE_STEP / corpus.stride
    return 2 ** int(np.log2(np.clip(room, 1, LONGEST_STEP)))
