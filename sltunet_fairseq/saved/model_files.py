"""Loading and writing models. A path may be a checkpoint, an exported folder or a run's folder."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save
from torch import Tensor

from ..data.safe_load import load_torch, reading
from ..errors import UserError
from ..files import read_json, write_json
from ..nn.network import Network
from ..writing import replacing, writing_folder
from .card import Card

CARD, WEIGHTS, EXTRACTOR = "model.json", "model.safetensors", "extractor"
RUN_MODEL = "model"  # in a run's folder
PREFIX = "network."  # of the weights in a checkpoint


@dataclass
class SavedModel:
    card: Card
    weights: dict[str, Tensor]
    where: str
    extractor: "SavedModel | None" = None  # lets the model read videos

    def network(self) -> Network:
        with reading(self.where, "model"):
            network = self.card.build()
            network.load_state_dict(self.weights)
        return network.eval()

    @property
    def digest(self) -> str:
        """Of all that decides its outputs for a clip, wherever and in whatever form it is stored."""
        signs = self.card.signs
        found = hashlib.sha256(json.dumps([self.card.structure, signs.stride, signs.frame_rate]).encode())
        for name in sorted(self.weights):
            found.update(self.weights[name].contiguous().flatten().view(torch.uint8).numpy().data)
        return found.hexdigest()

    def write(self, folder: Path) -> None:
        with writing_folder(folder, last=CARD) as scratch:
            self._write_into(scratch)

    def _write_into(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        write_json(folder / CARD, self.card.to_json())
        # Copies, because safetensors refuses tied weights.
        weights = {name: weight.clone(memory_format=torch.contiguous_format) for name, weight in self.weights.items()}
        (folder / WEIGHTS).write_bytes(save(weights))
        if self.extractor:
            self.extractor._write_into(folder / EXTRACTOR)


def rewrite_card(folder: Path, card: Card) -> None:
    with replacing(folder / CARD, through_link=False) as scratch:
        write_json(scratch, card.to_json())


def read_checkpoint(path: Path) -> tuple[dict[str, Any], Card]:
    state = load_torch(path)
    card = state.get("task_state", {}).get("card") if isinstance(state, dict) else None
    return state, Card.from_json(card, path)


def load_model(path: Path) -> SavedModel:
    if not path.is_dir():
        state, card = read_checkpoint(path)
        return SavedModel(
            card, {name.removeprefix(PREFIX): weight for name, weight in state["model"].items()}, str(path)
        )
    if not (path / CARD).is_file():
        if (path / RUN_MODEL / CARD).is_file():
            return load_model(path / RUN_MODEL)
        raise UserError(f"{path}: not an exported model (no {CARD}); give a checkpoint file, or run `sltunet export`")
    card = Card.from_json(read_json(path / CARD), path)
    extractor = load_model(path / EXTRACTOR) if (path / EXTRACTOR).is_dir() else None
    with reading(path / WEIGHTS, "weights file"):
        return SavedModel(card, load_file(path / WEIGHTS), str(path), extractor)
