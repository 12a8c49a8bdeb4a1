"""fairseq's flags as a new model, and whether a checkpoint can resume that model."""

import logging
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..data.prepared import Corpus
from ..errors import UserError
from ..flags import flag, pick, require_choice
from ..saved.card import ARCHITECTURES, Card
from ..saved.creation import choose_training_tasks, create
from ..saved.model_files import load_model
from ..tasks import Task
from .models import FairseqNetwork

logger = logging.getLogger(__name__)


def training_tasks(arch: str, cfg: Any, corpus: Corpus) -> list[Task]:
    require_choice("arch", arch, ARCHITECTURES)
    names = [name.strip() for name in cfg.tasks.split(",") if name.strip()]
    for name in names:
        require_choice("tasks", name, Task)
    tasks = choose_training_tasks(arch, [task for task in Task if task in names], corpus)
    return [task for task in tasks if task is not Task.MT or cfg.mt_ratio] or tasks


def build_new(model_cfg: Any, cfg: Any, corpus: Corpus, tasks: list[Task], with_ctc: bool) -> FairseqNetwork:
    config = asdict(pick(ARCHITECTURES[model_cfg._name][0], model_cfg))
    sources = [load_model(Path(name)) for name in cfg.init_from.split(":") if name]
    network, card, report = create(model_cfg._name, config, corpus, tasks, with_ctc, sources)
    for line in report:
        logger.info(line)
    return FairseqNetwork(network, card)


def require_resumable(saved: Card, card: Card, corpus: Corpus, where: Path) -> None:
    saved.open(corpus, where)
    changed = [f"{flag(name)} {value}" for name, value in saved.structure.items() if card.structure.get(name) != value]
    if (saved.feature_width, bool(saved.ctc_task), bool(saved.translator)) != (
        card.feature_width,
        bool(card.ctc_task),
        bool(card.translator),
    ):
        changed.append(f"--tasks {','.join(saved.tasks)}" + ("" if saved.ctc_task else " and no CTC head"))
    if saved.vocabulary.fingerprint != card.vocabulary.fingerprint:
        changed.append(f"the vocabulary {saved.vocabulary.fingerprint}, not {card.vocabulary.fingerprint}")
    if changed:
        raise UserError(f"{where} was trained with {', '.join(changed)}; use the same flags, or another --save-dir")
