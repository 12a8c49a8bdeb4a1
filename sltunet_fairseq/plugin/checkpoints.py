"""Saving and loading checkpoints: the bodies of the patches that concern them."""

import os
import shutil
from argparse import Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from fairseq.utils import move_to_cpu
from omegaconf import OmegaConf

from ..data.safe_load import load_torch
from ..saved.model_files import load_model
from ..saved.runs import Kept, best_checkpoints
from ..writing import replacing
from .models import FairseqNetwork
from .task import SltunetTask
from .task_setup import Setup

Stock = Callable[..., Any]


def save_whole(state: Any, filename: str, async_write: bool = False) -> None:
    if "card" in state.get("task_state", {}):
        # fairseq's older schedulers and optimizers keep their flags in a Namespace, which safe loading refuses.
        state["cfg"] = {
            name: vars(part) if isinstance(part, Namespace) else part for name, part in state["cfg"].items()
        }
    with replacing(Path(filename), through_link=False) as scratch, scratch.open("wb") as file:
        try:
            torch.save(state, file)
        except RuntimeError as error:  # torch hides the OSError of a full disk behind its own
            raise error.__context__ if isinstance(error.__context__, OSError) else error from None
        file.flush()
        os.fsync(file.fileno())


def copy_whole(source: str, target: str, overwrite: bool = False) -> bool:
    with replacing(Path(target), through_link=False) as scratch:
        try:
            scratch.hardlink_to(source)  # safe, because no checkpoint is ever changed in place
        except OSError:
            shutil.copyfile(source, scratch)
    return True


def save_checkpoint(stock: Stock, cfg: Any, trainer: Any, epoch_itr: Any, val_loss: float | None) -> Any:
    if not isinstance(trainer.task, SltunetTask) or cfg.keep_best_checkpoints <= 0:
        return stock(cfg, trainer, epoch_itr, val_loss)
    # The best come before checkpoint_last.pt: a run killed in between does this update, and this step, again.
    if val_loss is not None and not cfg.no_save and trainer.should_save_checkpoint_on_current_rank:
        _keep_if_among_best(cfg, trainer, epoch_itr, val_loss)
    return stock(OmegaConf.merge(cfg, {"keep_best_checkpoints": -1}), trainer, epoch_itr, val_loss)


def _keep_if_among_best(cfg: Any, trainer: Any, epoch_itr: Any, score: float) -> None:
    run, count = Path(cfg.save_dir), cfg.keep_best_checkpoints
    new = Kept(run, cfg.best_checkpoint_metric, score, trainer.get_num_updates())
    before_a_restart = [kept for kept in best_checkpoints(run) if kept.updates == new.updates]
    better = [kept for kept in best_checkpoints(run) if kept.rank < new.rank and kept not in before_a_restart]
    if len(better) < count:
        trainer.consolidate_optimizer()
        state = trainer.state_dict()
        state.pop("last_optimizer_state", None)  # two thirds of the size, and of no use for averaging
        state["extra_state"] |= {"train_iterator": epoch_itr.state_dict(), "val_loss": score}
        save_whole(move_to_cpu(state), str(new.path))
        for kept in before_a_restart:
            if kept.path != new.path:
                kept.path.unlink()
    for kept in best_checkpoints(run)[count:]:
        kept.path.unlink()


def load_checked(stock: Stock, path: str, *args: Any, **kwargs: Any) -> Any:
    load_torch(Path(path))
    return stock(path, *args, **kwargs)


def load_for_decoding(stock: Stock, filenames: Sequence[str], *args: Any, task: Any = None, **kwargs: Any) -> Any:
    if not isinstance(task, SltunetTask):
        return stock(filenames, *args, task=task, **kwargs)
    saved = [load_model(Path(name)) for name in filenames]
    models = [FairseqNetwork(model.network(), model.card, model.where) for model in saved]
    task.setup = Setup.of(models, task.corpus, task.root)
    return models, task.root
