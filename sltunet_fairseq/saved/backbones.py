"""Extractors made from outside weights, without training here."""

import re
from dataclasses import asdict
from pathlib import Path

import torch
from torch import Tensor

from ..data.safe_load import load_npy_object, reading
from ..data.sign_format import SignFormat
from ..errors import UserError
from ..files import read_lines
from ..nn.smkd import SmkdConfig, resnet_of
from ..tasks import Task
from ..text.words import RESERVED, WordVocabulary
from .architectures import find_architecture
from .builtin.extractors import ExtractorArchitecture, ImageEncoderArchitecture, SmkdArchitecture
from .card import Card
from .image_encoders import import_image_encoder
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
    architecture = find_architecture(arch)
    content = read_weights(weights) if weights and Path(weights).is_file() else {}
    if isinstance(architecture, SmkdArchitecture) and "model_state_dict" in content:
        return _from_smkd(content["model_state_dict"], glosses, frame_rate, str(weights))
    if glosses:
        raise UserError(f"{glosses}: only an SMKD checkpoint has glosses; give one as --weights, or drop --glosses")
    if isinstance(architecture, ImageEncoderArchitecture):
        if not weights:
            raise UserError("an image encoder needs its Hub id or folder; add --weights, such as facebook/dinov2-small")
        return import_image_encoder(weights, frame_rate), f"it gives {frame_rate:g} steps a second"
    if not isinstance(architecture, ExtractorArchitecture):
        raise UserError(f"{arch} is no extractor; choose one that reads videos, such as smkd or s3d")
    config = architecture.config_for(weights)
    card = Card(arch, asdict(config), WordVocabulary([]), [], None, SignFormat(frame_rate=frame_rate))
    torch.manual_seed(1)
    model = SavedModel(card, architecture.with_first_weights(card).state_dict(), config.weights)
    return model, f"{architecture.untrained_note}; train it on Sign2Gloss for good features"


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
    config = SmkdConfig(resnet_of(weights), hidden_dim=len(blank))
    tasks = [Task.SIGN2GLOSS] if glosses else []
    signs = SignFormat(frame_rate=frame_rate)
    card = Card(SmkdArchitecture.name, asdict(config), WordVocabulary(names), tasks, Task.SIGN2GLOSS, signs)
    model = SavedModel(card, weights, where)
    model.network()  # refuses a checkpoint with tensors too many or too few
    return (
        model,
        "it extracts features and recognises glosses"
        if glosses
        else "it extracts features; add --glosses to recognise too",
    )
