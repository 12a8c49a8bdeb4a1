"""A training run's folder: its best checkpoints, and their average."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor

from ..errors import UserError
from ..metrics.protocols import higher_is_better
from .card import Card
from .model_files import SavedModel, load_model, read_checkpoint

LAST_CHECKPOINT, BEST_CHECKPOINT = "checkpoint_last.pt", "checkpoint_best.pt"
_KEPT = re.compile(r"checkpoint\.best_(?P<metric>\w+)_(?P<score>-?\d+\.\d+)_(?P<updates>\d+)\.pt")


@dataclass(frozen=True)
class Kept:
    """One of the checkpoints that --keep-best-checkpoints keeps. Its name says all this."""

    run: Path
    metric: str
    score: float
    updates: int

    @property
    def path(self) -> Path:
        return self.run / f"checkpoint.best_{self.metric}_{self.score:.4f}_{self.updates}.pt"

    @property
    def rank(self) -> tuple[float, int]:
        """The best come first, and of equals the later."""
        return -self.score if higher_is_better(self.metric) else self.score, -self.updates


def best_checkpoints(run: Path) -> list[Kept]:
    names = filter(None, (_KEPT.fullmatch(path.name) for path in run.iterdir()))
    found = [Kept(run, name["metric"], float(name["score"]), int(name["updates"])) for name in names]
    if len({kept.metric for kept in found}) > 1:
        raise UserError(f"{run}: its best checkpoints were chosen by different metrics; name the files to average")
    return sorted(found, key=lambda kept: kept.rank)


def ranked_checkpoints(run: Path) -> list[Path]:
    """The best first. A run that kept no list has its one best, or else its last."""
    paths = [kept.path for kept in best_checkpoints(run)]
    paths = paths or [run / name for name in (BEST_CHECKPOINT, LAST_CHECKPOINT) if (run / name).is_file()][:1]
    if not paths:
        raise UserError(f"{run}: has no checkpoints; give the --save-dir of a training run")
    return paths


def average(paths: Sequence[Path]) -> SavedModel:
    """The order of `paths` does not matter, and a model averaged with itself is unchanged."""
    models = [load_model(path) for path in paths]  # the files are mapped, not read
    latest = max(models, key=lambda model: (model.card.updates, model.where))
    for model in models:
        if _identity(model.card) != _identity(latest.card) or model.card.signs.differences(latest.card.signs):
            raise UserError(
                f"{model.where} and {latest.where} differ in architecture, vocabulary or input; "
                "average one run's checkpoints"
            )
    weights = {
        name: _mean([model.weights[name] for model in models]) if weight.is_floating_point() else weight
        for name, weight in latest.weights.items()
    }
    return replace(latest, weights=weights)


def average_of_run(run: Path, paths: Sequence[Path]) -> SavedModel:
    """With the whole run's history."""
    model = average(paths)
    if (run / LAST_CHECKPOINT).is_file():
        _, final = read_checkpoint(run / LAST_CHECKPOINT)
        model.card.history, model.card.updates = final.history, final.updates
    return model


def _mean(weights: list[Tensor]) -> Tensor:
    # Sums of a few fp32 values in fp64 round only where magnitudes differ hugely; sorting settles those too.
    values = torch.stack(weights)
    if len(weights) > 2:
        values = values.sort(dim=0).values
    return values.mean(0, dtype=torch.float64).to(values.dtype)


def _identity(card: Card) -> tuple[object, ...]:
    return card.structure, card.vocabulary.fingerprint, card.ctc_task
