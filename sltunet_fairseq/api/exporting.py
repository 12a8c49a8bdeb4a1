"""Writing a self-contained model."""

from collections.abc import Sequence
from pathlib import Path

from ..errors import UserError
from ..extractors.networks import NetworkExtractor
from ..saved.image_encoders import load_extractor
from ..saved.model_files import CARD, SavedModel
from ..saved.runs import average
from ..writing import require_vacant
from .delivery import Delivery, Say, model_of_run


def export(sources: Sequence[Path], target: Path, best: int | None, extractor: Path | None, say: Say) -> None:
    require_vacant(target)
    is_run = len(sources) == 1 and sources[0].is_dir() and not (sources[0] / CARD).exists()
    if best and not is_run:
        raise UserError("--best chooses among a run's checkpoints; give the run's folder, or leave it out")
    delivery = model_of_run(sources[0], say, best) if is_run else Delivery(average(sources), list(sources))
    if extractor:
        delivery.model.extractor = _fitting_extractor(extractor, delivery.model, say)
    delivery.model.write(target)
    say(delivery.describe(target))
    if delivery.warning:
        say(f"warning: {delivery.warning}")


def _fitting_extractor(path: Path, model: SavedModel, say: Say) -> SavedModel:
    extractor, signs = load_extractor(path), model.card.signs
    if (width := NetworkExtractor(extractor).width) != signs.width:
        raise UserError(f"{path} gives features of width {width}, but the model takes {signs.width}")
    if not signs.extractor:
        say(f"note: the model's features do not say what made them, so only their width was compared with {path}'s")
    elif signs.extractor != extractor.digest:
        raise UserError(f"{path}: did not make the model's features; give the --extractor that `sltunet extract` had")
    return extractor
