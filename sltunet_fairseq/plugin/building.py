"""A new model for a corpus: which tasks it learns, its card, and its first weights."""

import logging
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from ..data.prepared import Corpus
from ..errors import UserError
from ..options import flag, pick, require_choice
from ..saved.card import ARCHITECTURES, Card
from ..saved.model_files import load_model, structure
from ..saved.warm_start import warm_start
from ..task import Task
from .models import FairseqNetwork

logger = logging.getLogger(__name__)


def training_tasks(cfg: Any, corpus: Corpus) -> list[Task]:
    train = corpus.split("train")
    names = [name.strip() for name in cfg.tasks.split(",") if name.strip()]
    if not names:
        return [task for task in train.tasks if task is not Task.TEXT2GLOSS and (task is not Task.MT or cfg.mt_ratio)]
    for name in names:
        require_choice("tasks", name, Task)
        for side in ("foreign",) if name == Task.MT else (Task(name).source, Task(name).target):
            train.require(side, name)
    return [task for task in Task if task in names]


def build_new(model_cfg: Any, cfg: Any, corpus: Corpus, with_ctc: bool) -> FairseqNetwork:
    if model_cfg._name not in ARCHITECTURES:
        raise UserError(
            f"--arch {model_cfg._name} does not work with --task sltunet; choose from {', '.join(ARCHITECTURES)}"
        )
    config = asdict(pick(ARCHITECTURES[model_cfg._name][0], model_cfg))
    source = load_model(Path(cfg.init_from)) if cfg.init_from else None
    if source:
        config |= {name: value for name, value in structure(source.card).items() if name in config}
    tasks = training_tasks(cfg, corpus)
    signed = [task for task in tasks if task.signed]
    card = Card(
        model_cfg._name,
        config,
        corpus.vocabulary,
        tasks,
        ctc_task=signed[0] if signed and with_ctc and corpus.split("train").has("gloss") else None,
        feature_width=corpus.feature_width if signed else 0,
        stride=corpus.stride,
        pose=corpus.manifest["pose"],
        protocols=corpus.protocols,
        data=str(corpus.folder.resolve()),
    )
    network = card.build()
    if signed and config.get("normalize_features"):
        state = network.state_dict()
        for name, values in zip(("mean", "deviation"), corpus.statistics(), strict=True):
            state[f"front_end.{name}"].copy_(torch.from_numpy(values))
    for line in warm_start(network, card, source) if source else ():
        logger.info(line)
    return FairseqNetwork(network, card)


def require_resumable(saved: Card, card: Card, corpus: Corpus, where: Path) -> None:
    saved.open(corpus, where)
    now = structure(card)
    changed = [f"{flag(name)} {value}" for name, value in structure(saved).items() if now.get(name) != value]
    if (saved.feature_width, bool(saved.ctc_task)) != (card.feature_width, bool(card.ctc_task)):
        changed.append(f"--tasks {','.join(saved.tasks)}" + ("" if saved.ctc_task else " --ctc-weight 0"))
    if changed:
        raise UserError(f"{where} was trained with {', '.join(changed)}; use the same flags, or another --save-dir")
