"""SLTUNET, and its size in each preset."""

from typing import Any

from ...data.prepared import Corpus, Split
from ...flags import Flags
from ...nn.config import SltunetConfig
from ...nn.sltunet import Sltunet
from ..architectures import Architecture, register_architecture
from .pose_flags import has_poses, pose_flags

SMALL: Flags = {
    "pre_norm": True,
    "normalize_features": True,
    "temporal_kernel": 5,
    "modality_layers": 1,
    "shared_layers": 2,
    "decoder_layers": 3,
    "tempo_change": 0.2,
    "feature_shift": 0.5,
    "feature_scale": 0.3,
}
PRESET_FLAGS: dict[str, Flags] = {
    "paper": {},  # the options' defaults
    "quick": {
        **SMALL,
        "ffn_dim": 1024,
        "dropout": 0.3,
        "input_dropout": 0.3,
        "attention_dropout": 0.2,
        "activation_dropout": 0.3,
    },
    "cpu": {
        **SMALL,
        "embed_dim": 128,
        "ffn_dim": 512,
        "dropout": 0.15,
        "input_dropout": 0.1,
        "attention_dropout": 0,
        "activation_dropout": 0.1,
        "bpe_dropout": 0.1,
        "bpe_dropout_share": 0.3,
    },
}
NOT_FOR_POSES: Flags = dict.fromkeys(("normalize_features", "temporal_kernel", "feature_shift", "feature_scale"), False)
POSE_WIDTHS = {"quick": 192, "cpu": 160}
# The front end does much of the encoder's work. Many small updates teach it more than few large ones.
POSES_ON_CPU: Flags = {
    "modality_layers": 0,
    "shared_layers": 2,
    "decoder_layers": 2,
    "ffn_dim": 256,
    "dropout": 0.1,
    "input_dropout": 0,
    "lr": 5e-3,
    "weight_decay": 0.1,
    "warmup_updates": 100,
    "max_tokens": 1100,
    "precision": "fp32",  # in bf16 each new size of batch costs a CPU more than such small products save
}
GLOSSES_ALONE: Flags = {"shared_layers": 1, "decoder_layers": 1, "search_ctc_weight": 0.7}
UPDATES_A_SIGN, FEWEST_UPDATES, MOST_UPDATES = 30, 1200, 7500
CHECKPOINTS, SHORTEST_INTERVAL = 6, 400


def _schedule(train: Split) -> Flags:
    """What takes time to learn is the number of different signs, not of clips."""
    signs = {gloss for line in train.columns.get("gloss", ()) for gloss in line.split()}
    updates = min(max(UPDATES_A_SIGN * len(signs), FEWEST_UPDATES), MOST_UPDATES) if signs else MOST_UPDATES
    return {"max_update": updates, "save_interval_updates": max(updates // CHECKPOINTS, SHORTEST_INTERVAL)}


@register_architecture
class SltunetArchitecture(Architecture):
    name = "sltunet"
    config: type[Any] = SltunetConfig
    network: type[Any] = Sltunet

    def preset_flags(self, preset: str, corpus: Corpus) -> Flags:
        if preset == "paper" or not has_poses(corpus):
            return PRESET_FLAGS[preset]
        train = corpus.split("train")
        flags = PRESET_FLAGS[preset] | NOT_FOR_POSES | pose_flags(corpus, POSE_WIDTHS[preset])
        if train.has("gloss"):
            flags |= {"bpe_dropout": 0, "ctc_weight": 0.5}  # each gloss stays one label
        if preset == "cpu":
            flags |= POSES_ON_CPU | ({} if train.has("text") else GLOSSES_ALONE)
            flags |= _schedule(train)
        return flags
