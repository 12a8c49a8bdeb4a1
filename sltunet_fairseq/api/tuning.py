"""Tuning the search on dev, and storing the result in the model."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from ..data.prepared import Corpus, Split
from ..metrics.protocols import ScoringProtocol, find_protocol
from ..nn.runtime import choose_device
from ..saved.model_files import SavedModel
from ..tasks import Task
from .model import Model

# The first value of each stays unless another beats it by MARGIN, so that dev noise moves nothing.
LENGTH_PENALTIES = (1.0, 0.6, 1.3, 1.6, 2.0)
CTC_WEIGHTS = (0.0, 0.2, 0.4, 0.7, 1.0)
CTC_WIDTHS = (8, 1, 2, 3, 4, 5, 6, 7, 9, 10)
MARGIN = 0.15


def _grid(model: Model, task: Task) -> dict[str, Sequence[float]]:
    if task is not Task.SIGN2GLOSS or not model.card.ctc_task:
        return {"lenpen": LENGTH_PENALTIES}
    if model.translator.members[0].network.decodes_glosses:
        return {"ctc_weight": CTC_WEIGHTS, "lenpen": LENGTH_PENALTIES[:2]}
    return {"beam": CTC_WIDTHS}


def _score(model: Model, dev: Split, task: Task, protocol: ScoringProtocol, search: dict[str, Any]) -> float:
    hypotheses, references = [each.text for each in model.decode_split(dev, task, **search)], dev.references(task) or ()
    main = protocol.measures[0]
    return main.scores(protocol.statistics(main, hypotheses, references).sum(axis=0).tolist())[protocol.main_key]


def tune(
    saved: SavedModel, corpus: Corpus, say: Callable[[str], object], device: str | None = None, only: Sequence[str] = ()
) -> None:
    """One option after another, for each task that the dev split can score. The result goes into the model's card."""
    model = Model(saved, choose_device(device))
    model.card.open(corpus, saved.where, same_vocabulary=False)
    dev = corpus.split("dev")
    for task in [task for task in model.card.tasks if task in dev.tasks]:
        model.card.search.pop(task, None)
        protocol = find_protocol(corpus.protocols[task.target])
        search: dict[str, Any] = {}
        measure = partial(_score, model, dev, task, protocol)
        for name, values in _grid(model, task).items():
            if only and name not in only:
                continue
            scores = {value: measure(search | {name: value}) for value in values}
            best = (min if protocol.is_wer else max)(scores, key=scores.__getitem__)
            search[name] = best if abs(scores[best] - scores[values[0]]) > MARGIN else values[0]
            tried = ", ".join(f"{value:g}: {score:.2f}" for value, score in sorted(scores.items()))
            say(f"{task}: {name} {search[name]:g} (dev {protocol.main_key} by {protocol.name} at {tried})")
        model.card.search[task.value] = search
