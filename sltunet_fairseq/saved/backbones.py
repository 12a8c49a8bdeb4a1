"""Extractors made from outside weights, without training here."""

import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from ..data.safe_load import load_npy_object, reading
from ..errors import UserError
from ..files import read_lines
from ..nn.extractor import Extractor
from ..nn.s3d import S3dConfig
from ..nn.smkd import SmkdConfig
from ..tasks import Task
from ..text.words import RESERVED, WordVocabulary
from .card import Card
from .creation import load_first_weights
from .model_files import SavedModel
from .pretrained import read_weights

_SMKD_NAMES = {
    "conv2d.": "backbone.",
    "conv1d.temporal_conv.0.": "convolutions.0.",
    "conv1d.temporal_conv.1.": "norms.0.",
    "conv1d.temporal_conv.4.": "convolutions.1.",
    "conv1d.temporal_conv.5.": "norms.1.",
    "temporal_model.rnn.": "lstm.",
}


def import_extractor(arch: str, weights: str | None, glosses: Path | None, frame_rate: float) -> tuple[SavedModel, str]:
    """Returns also a note on which parts are trained."""
    content = read_weights(weights) if weights and Path(weights).is_file() else {}
    if arch == "smkd" and "model_state_dict" in content:
        return _from_smkd(content["model_state_dict"], glosses, frame_rate, str(weights))
    config: Any = SmkdConfig() if arch == "smkd" else S3dConfig()
    config.weights = weights or config.weights
    if arch == "smkd" and "resnet18" in config.weights:
        config.resnet = "resnet18"
    card = Card(arch, asdict(config), WordVocabulary([]), [], None, 0, frame_rate=frame_rate)
    torch.manual_seed(1)
    network = card.build()
    assert isinstance(network, Extractor)
    load_first_weights(network, card)
    untrained = "its temporal convolutions are random" if arch == "smkd" else "it has seen no signing"
    return SavedModel(
        card, network.state_dict(), config.weights
    ), f"{untrained}; train it on Sign2Gloss for good features"


def _read_glosses(path: Path) -> list[str]:
    if path.suffix != ".npy":
        return [line.strip() for line in read_lines(path) if line.strip()]
    numbered = load_npy_object(path)
    with reading(path, "gloss dictionary"):
        return sorted(numbered, key=lambda gloss: numbered[gloss][0])


def _from_smkd(state: dict[str, Tensor], glosses: Path | None, frame_rate: float, where: str) -> tuple[SavedModel, str]:
    state = {re.sub(r"(^|\.)module\.", r"\1", key): weight for key, weight in state.items()}
    weights = {
        new + key[len(old) :]: weight
        for key, weight in state.items()
        for old, new in _SMKD_NAMES.items()
        if key.startswith(old)
    }
    with reading(where, "SMKD checkpoint"):
        blank, *classes = state["classifier.weight"].T
    names = _read_glosses(glosses) if glosses else [str(number) for number in range(1, len(classes) + 1)]
    if len(names) != len(classes):
        raise UserError(
            f"{where}: knows {len(classes):,} glosses, but {glosses} has {len(names):,}; give its own gloss_dict.npy"
        )
    # Their blank is first and ours last. Our reserved classes get zero vectors, and so logits of zero.
    weights["classifier"] = torch.stack([*[torch.zeros_like(blank)] * RESERVED, *classes, blank])
    config = SmkdConfig(
        "resnet34" if "backbone.layer1.2.conv1.weight" in weights else "resnet18", hidden_dim=len(blank)
    )
    tasks = [Task.SIGN2GLOSS] if glosses else []
    model = SavedModel(
        Card("smkd", asdict(config), WordVocabulary(names), tasks, Task.SIGN2GLOSS, 0, frame_rate=frame_rate),
        weights,
        where,
    )
    model.network()  # refuses a checkpoint with tensors too many or too few
    return (
        model,
        "it extracts features and recognises glosses"
        if glosses
        else "it extracts features; add --glosses to recognise too",
    )
