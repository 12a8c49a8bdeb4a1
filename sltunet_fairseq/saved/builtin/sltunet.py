"""SLTUNET, and its size in each preset."""

from typing import Any

from ...data.prepared import Corpus
from ...flags import Flags
from ...nn.config import SltunetConfig
from ...nn.sltunet import Sltunet
from ..architectures import Architecture, register_architecture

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


@register_architecture
class SltunetArchitecture(Architecture):
    name = "sltunet"
    config: type[Any] = SltunetConfig
    network: type[Any] = Sltunet

    def preset_flags(self, preset: str, corpus: Corpus) -> Flags:
        return PRESET_FLAGS[preset]
