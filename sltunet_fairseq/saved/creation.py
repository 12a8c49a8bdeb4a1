"""A new model for a corpus: its card and its first weights."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

import torch

from ..data.prepared import Corpus
from ..data.sign_format import SignFormat
from ..errors import UserError
from ..nn.front_end import Projection
from ..nn.network import Network
from ..nn.pose_front_end import PoseFrontEnd
from ..tasks import Task
from .architectures import Architecture
from .bounds import learn_bounds
from .card import Card
from .compatibility import require_same_signs
from .model_files import SavedModel
from .warm_start import warm_start


def choose_training_tasks(architecture: Architecture, asked: list[Task], corpus: Corpus) -> list[Task]:
    train = corpus.split("train")
    tasks = architecture.training_tasks(asked, train.tasks)
    for task in tasks:
        for side in (task.source,) if task is Task.MT else (task.source, task.target):
            train.require(side, task)
    return tasks


def create(
    architecture: Architecture,
    config: dict[str, Any],
    corpus: Corpus,
    tasks: list[Task],
    with_ctc: bool,
    sources: list[SavedModel],
) -> tuple[Network, Card, list[str]]:
    """Returns also a report on what came from `sources`."""
    train, signed, signs = corpus.split("train"), [task for task in tasks if task.signed], SignFormat.of(corpus)
    card = Card(
        architecture.name,
        config | _inherited(architecture, sources),
        architecture.vocabulary(corpus),
        list(tasks),
        ctc_task=signed[0] if signed and with_ctc and train.has("gloss") else None,
        signs=signs if signed else replace(signs, width=0),
        protocols=corpus.protocols,
        data=str(corpus.folder.resolve()),
        data_fingerprint=corpus.fingerprint,
        started_from=[source.digest for source in sources],
    )
    require_same_signs(card, corpus, f"--arch {card.arch}")
    if Task.SIGN2GLOSS in tasks and not (with_ctc or architecture.network.decodes_glosses):
        raise UserError(f"--arch {card.arch} learns Sign2Gloss by CTC alone; give a --ctc-weight above 0")
    network = architecture.new_network(card, corpus, sources)
    card.bounds = learn_bounds(train, card.vocabulary, card.tasks)
    report = warm_start(network, card, sources) if sources else []
    _standardise(network, corpus, card)  # after the warm start: these statistics are the new corpus's
    return network, card, report


def _standardise(network: Network, corpus: Corpus, card: Card) -> None:
    """A pose front end always needs the statistics, and then it alone sees the stored values."""
    readers: list[PoseFrontEnd | Projection] = [each for each in network.modules() if isinstance(each, PoseFrontEnd)]
    if not readers and card.config.get("normalize_features"):
        readers = [each for each in network.modules() if isinstance(each, Projection)]
    for reader in readers:
        reader.mean[:], reader.deviation[:] = map(torch.from_numpy, corpus.statistics())


def _inherited(architecture: Architecture, sources: Sequence[SavedModel]) -> dict[str, Any]:
    """The options that describe the parts that `sources` bring."""
    inherited = {}
    for source in sources:
        for declared in fields(architecture.config):
            part = declared.metadata.get("part", "")
            brings_part = part is not None and any(name.startswith(part) for name in source.weights)
            if brings_part and declared.name in source.card.config:
                inherited[declared.name] = source.card.config[declared.name]
    return inherited
