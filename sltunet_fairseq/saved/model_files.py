"""Loading, averaging and writing models. A path may be a checkpoint, an exported folder or a run's folder."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save
from torch import Tensor

from ..data.safe_load import load_torch, reading
from ..errors import UserError
from ..files import read_json, write_json
from ..nn.network import Network
from ..writing import writing_folder
from .card import Card

CARD, WEIGHTS, EXTRACTOR = "model.json", "model.safetensors", "extractor"
LAST_CHECKPOINT, RUN_MODEL = "checkpoint_last.pt", "model"
PREFIX = "network."  # of the weights in a checkpoint
_BEST = re.compile(r"checkpoint\.best_(?P<metric>\w+)_(?P<score>-?\d+\.\d+)_(?P<updates>\d+)\.pt")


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

    def write(self, folder: Path) -> None:
        with writing_folder(folder, last=CARD) as scratch:
            for model, place in ((self, scratch), *([(self.extractor, scratch / EXTRACTOR)] if self.extractor else [])):
                place.mkdir(exist_ok=True)
                write_json(place / CARD, model.card.to_json())
                # Copies, because safetensors refuses tied weights.
                weights = {
                    name: weight.clone(memory_format=torch.contiguous_format) for name, weight in model.weights.items()
                }
                (place / WEIGHTS).write_bytes(save(weights))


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


def best_checkpoint_name(metric: str, score: float, updates: int) -> str:
    return f"checkpoint.best_{metric}_{score:.4f}_{updates}.pt"


def best_checkpoints(
    run: Path, metric: str | None = None, maximize: bool | None = None
) -> list[tuple[Path, float, int]]:
    """Path, score and updates of a run's best checkpoints, the best first; of equals, the later."""
    found = [
        (path, name)
        for path in run.iterdir()
        if (name := _BEST.fullmatch(path.name)) and metric in (None, name["metric"])
    ]
    if len({name["metric"] for _, name in found}) > 1:
        raise UserError(f"{run}: its best checkpoints were chosen by different metrics; name the files to average")
    if maximize is None:
        maximize = any("bleu" in name["metric"] for _, name in found)
    entries = [(path, float(name["score"]), int(name["updates"])) for path, name in found]
    return sorted(entries, key=lambda entry: (-entry[1] if maximize else entry[1], -entry[2]))


def average(paths: Sequence[Path]) -> SavedModel:
    """The order of `paths` does not matter, and a model averaged with itself is unchanged."""
    models = [load_model(path) for path in paths]  # the files are mapped, not read
    latest = max(models, key=lambda model: (model.card.updates, model.where))
    for model in models:
        if _identity(model.card) != _identity(latest.card):
            raise UserError(
                f"{model.where} and {latest.where} differ in architecture or vocabulary; average one run's checkpoints"
            )
    weights = {}
    for name, weight in latest.weights.items():
        if weight.is_floating_point():
            # Sums of a few fp32 values in fp64 round only where magnitudes differ hugely; sorting settles those too.
            values = torch.stack([model.weights[name] for model in models])
            weight = (
                (values.sort(dim=0).values if len(models) > 2 else values).mean(0, dtype=torch.float64).to(weight.dtype)
            )
        weights[name] = weight
    return replace(latest, weights=weights)


def average_run(run: Path, best: int | None = None) -> tuple[SavedModel, list[Path]]:
    """The mean of a run's best checkpoints, or its last if it kept none, with the whole run's history."""
    last = run / LAST_CHECKPOINT
    paths = [path for path, _, _ in best_checkpoints(run)[:best]]
    paths = paths or [path for path in (run / "checkpoint_best.pt", last) if path.is_file()][:1]
    if not paths:
        raise UserError(f"{run}: has no checkpoints; give the --save-dir of a training run")
    model = average(paths)
    if last.is_file():
        final = read_checkpoint(last)[1]
        model.card.history, model.card.updates = final.history, final.updates
    return model, paths


def _identity(card: Card) -> tuple[object, ...]:
    return card.structure, card.vocabulary.fingerprint, card.feature_width, card.ctc_task
