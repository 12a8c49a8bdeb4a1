"""Tuning the search on dev, and storing the result in the model."""

from collections.abc import Callable, Sequence
from typing import Any

from ..data.prepared import Corpus
from ..errors import UserError
from ..nn.runtime import choose_device
from ..saved.bounds import learn_bounds
from ..saved.compatibility import protocol_for, require_same_signs
from ..saved.model_files import SavedModel
from ..tasks import Task
from .dev_score import Yardstick
from .model import Model

# The first value of each stays unless another beats it by MARGIN, so that dev noise moves nothing.
LENGTH_PENALTIES = (1.0, 0.6, 1.3, 1.6, 2.0)
CTC_WEIGHTS = (0.0, 0.2, 0.4, 0.7, 1.0)
CTC_WIDTHS = (8, 1, 2, 3, 4, 5, 6, 7, 9, 10)
MARGIN = 0.15
Grid = dict[str, Sequence[float]]


def tune(
    saved: SavedModel, corpus: Corpus, say: Callable[[str], object], device: str | None = None, only: Sequence[str] = ()
) -> None:
    """One option after another, for each task that the dev split can score. The result goes into the model's card."""
    card, dev = saved.card, corpus.split("dev")
    require_same_signs(card, corpus, saved.where)
    if not set(card.tasks) & set(dev.tasks):
        raise UserError(
            f"{dev.where} has no references for {saved.where}'s tasks; give the data that it was trained on"
        )
    if card.data and not card.bounds:  # version 1 had none. An imported model keeps its authors' search.
        card.bounds = learn_bounds(corpus.split("train"), card.vocabulary, card.tasks)
    model = Model(saved, choose_device(device))
    for task in [task for task in card.tasks if task in dev.tasks]:
        protocol = protocol_for(corpus, task.target)
        yardstick = Yardstick(dev, task, protocol, protocol.main_key)
        grid = {name: values for name, values in _grid(model, task).items() if not only or name in only}
        search: dict[str, Any] = card.search.get(task, {}) | {name: values[0] for name, values in grid.items()}
        for name, values in grid.items():
            scores = {value: yardstick.score(yardstick.outputs(model, search | {name: value})) for value in values}
            search[name] = yardstick.choose(scores, MARGIN)
            tried = ", ".join(f"{value:g}: {score:.2f}" for value, score in sorted(scores.items()))
            say(f"{task}: {name} {search[name]:g} (dev {protocol.main_key} by {protocol.name} at {tried})")
        card.search[task.value] = search


def _grid(model: Model, task: Task) -> Grid:
    if task is not Task.SIGN2GLOSS or not model.card.ctc_task:
        return {"lenpen": LENGTH_PENALTIES}
    if model.card.architecture.network.decodes_glosses:
        return {"ctc_weight": CTC_WEIGHTS, "lenpen": LENGTH_PENALTIES[:2]}
    return {"beam": CTC_WIDTHS}
