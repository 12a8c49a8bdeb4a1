"""fairseq's flags as a new model."""

import logging
from dataclasses import asdict
from pathlib import Path
from typing import Any

from fairseq.criterions import CRITERION_REGISTRY

from ..data.prepared import Corpus
from ..errors import UserError
from ..flags import pick, require_choice
from ..saved.creation import choose_training_tasks, create
from ..saved.model_files import load_model
from ..tasks import Task
from .criterion import SltunetCriterion
from .models import FairseqNetwork, architecture_of

logger = logging.getLogger(__name__)


def build_new(root: Any, corpus: Corpus) -> tuple[FairseqNetwork, list[Task]]:
    """The model, and the tasks that this run trains. `root` is the whole command's configuration."""
    if not issubclass(CRITERION_REGISTRY[root.criterion._name], SltunetCriterion):
        raise UserError("--task sltunet needs --criterion sltunet_ctc, or one that is a subclass of it")
    architecture = architecture_of(root.model._name)
    tasks = choose_training_tasks(architecture, _asked_tasks(root.task.tasks), corpus)
    if not root.task.mt_ratio and tasks != [Task.MT]:
        tasks = [task for task in tasks if task is not Task.MT]
    config = asdict(pick(architecture.config, root.model))
    sources = [load_model(Path(name)) for name in root.task.init_from.split(":") if name]
    network, card, report = create(architecture, config, corpus, tasks, root.criterion.ctc_weight > 0, sources)
    for line in report:
        logger.info(line)
    return FairseqNetwork(network, card), tasks


def _asked_tasks(text: str) -> list[Task]:
    names = [name.strip() for name in text.split(",") if name.strip()]
    for name in names:
        require_choice("tasks", name, Task)
    return [task for task in Task if task in names]
