"""A new model for a corpus: its card and its first weights."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import torch

from ..data.prepared import Corpus
from ..errors import UserError
from ..nn.extractor import Extractor
from ..nn.front_end import Projection
from ..nn.network import Network
from ..nn.vl_transfer import VlTransfer
from ..tasks import Task
from ..text.words import WordVocabulary
from .card import ARCHITECTURES, Card
from .model_files import SavedModel
from .pretrained import load_backbone, prune_translator, read_weights
from .warm_start import warm_start

# The other architectures train one task at a time: the first of these that the data supports, unless told which.
ONE_OF = {
    "vl_transfer": (Task.SIGN2TEXT, Task.GLOSS2TEXT, Task.SIGN2GLOSS),
    "smkd": (Task.SIGN2GLOSS,),
    "s3d": (Task.SIGN2GLOSS,),
}


def choose_training_tasks(arch: str, asked: list[Task], corpus: Corpus) -> list[Task]:
    train = corpus.split("train")
    tasks = asked or [task for task in train.tasks if task is not Task.TEXT2GLOSS]
    if arch in ONE_OF:
        if asked and (len(asked) > 1 or asked[0] not in ONE_OF[arch]):
            raise UserError(f"--arch {arch} trains one task at a time; give --tasks one of {', '.join(ONE_OF[arch])}")
        tasks = [next((task for task in ONE_OF[arch] if task in tasks), ONE_OF[arch][0])]
    for task in tasks:
        for side in (task.source,) if task is Task.MT else (task.source, task.target):
            train.require(side, task)
    return tasks


def create(
    arch: str, config: dict[str, Any], corpus: Corpus, tasks: list[Task], with_ctc: bool, sources: list[SavedModel]
) -> tuple[Network, Card, list[str]]:
    """Returns also a report on what came from `sources`."""
    train, signed = corpus.split("train"), [task for task in tasks if task.signed]
    card = Card(
        arch,
        config | _inherited(arch, sources),
        corpus.vocabulary if arch == "sltunet" else WordVocabulary.of_glosses(train.columns.get("gloss", ())),
        list(tasks),
        ctc_task=signed[0] if signed and with_ctc and train.has("gloss") else None,
        feature_width=corpus.feature_width if signed else 0,
        stride=corpus.stride,
        frame_rate=corpus.frame_rate,
        pose=corpus.manifest["pose"],
        protocols=corpus.protocols,
        data=str(corpus.folder.resolve()),
    )
    card.require_same_signs(corpus, f"--arch {arch}")
    if arch != "sltunet" and tasks == [Task.SIGN2GLOSS] and not with_ctc:
        raise UserError(f"--arch {arch} learns Sign2Gloss by CTC alone; give a --ctc-weight above 0")
    network = (
        _with_translator(card, train.columns["text"], sources)
        if arch == "vl_transfer" and tasks != [Task.SIGN2GLOSS]
        else card.build()
    )
    if isinstance(network, Extractor) and not sources:
        load_first_weights(network, card)
    report = warm_start(network, card, sources) if sources else []
    if signed and card.config.get("normalize_features"):  # after the warm start: these are the new corpus's
        (projection,) = (module for module in network.modules() if isinstance(module, Projection))
        projection.mean[:], projection.deviation[:] = map(torch.from_numpy, corpus.statistics())
    return network, card, report


def load_first_weights(extractor: Extractor, card: Card) -> None:
    name = card.config["weights"]
    name = f"timm/{card.config.get('resnet')}.a1_in1k" if name == "imagenet" else name
    if name != "none":
        load_backbone(extractor.get_submodule("backbone"), read_weights(name), name)


def _inherited(arch: str, sources: Sequence[SavedModel]) -> dict[str, Any]:
    """The options that describe the parts that `sources` bring."""
    return {
        declared.name: source.card.config[declared.name]
        for source in sources
        for declared in fields(ARCHITECTURES[arch][0])
        if (part := declared.metadata["part"]) is not None
        and declared.name in source.card.config
        and any(name.startswith(part) for name in source.weights)
    }


def _with_translator(card: Card, texts: Sequence[str], sources: Sequence[SavedModel]) -> Network:
    assert isinstance(card.vocabulary, WordVocabulary)
    pruned = prune_translator(card.config["translator"], card.config["language"], card.vocabulary, texts)
    card.vocabulary, card.translator = pruned.vocabulary, pruned.description
    # Stage 3 can still do what its CTC loss and its earlier stages taught it.
    inherited = {Task.GLOSS2TEXT} & {task for source in sources for task in source.card.tasks}
    card.tasks = [
        task for task in Task if task in {*card.tasks, *inherited} or (task is Task.SIGN2GLOSS and card.ctc_task)
    ]
    network = card.build()
    assert isinstance(network, VlTransfer)
    pruned.load_into(network)
    return network
