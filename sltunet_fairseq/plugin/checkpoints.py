"""Saving, resuming and loading checkpoints: the bodies of the patches that concern them."""

import fcntl
import logging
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
from ..errors import UserError
from ..saved.model_files import best_checkpoint_name, best_checkpoints, load_model, read_checkpoint
from ..writing import replacing
from .building import require_resumable
from .models import FairseqNetwork
from .task import SltunetTask

logger = logging.getLogger(__name__)
Stock = Callable[..., Any]


def save_whole(state: Any, filename: str, async_write: bool = False) -> None:
    if "card" in state.get("task_state", {}):
        # fairseq's older schedulers and optimizers keep their flags in a Namespace, which safe loading refuses.
        state["cfg"] = {
            name: vars(part) if isinstance(part, Namespace) else part for name, part in state["cfg"].items()
        }
    with replacing(Path(filename)) as scratch, scratch.open("wb") as file:
        try:
            torch.save(state, file)
        except RuntimeError as error:  # torch hides the OSError of a full disk behind its own
            raise error.__context__ if isinstance(error.__context__, OSError) else error from None
        file.flush()
        os.fsync(file.fileno())


def copy_whole(source: str, target: str, overwrite: bool = False) -> bool:
    with replacing(Path(target)) as scratch:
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
    run, metric, updates = Path(cfg.save_dir), cfg.best_checkpoint_metric, trainer.get_num_updates()
    maximize, count = cfg.maximize_best_checkpoint_metric, cfg.keep_best_checkpoints
    path = run / best_checkpoint_name(metric, score, updates)
    better = [
        other
        for _, other, _ in best_checkpoints(run, metric, maximize)
        if other != score and (other > score) == maximize
    ]
    if len(better) < count:
        trainer.consolidate_optimizer()
        state = trainer.state_dict()
        state.pop("last_optimizer_state", None)  # two thirds of the size, and of no use for averaging
        state["extra_state"] |= {"train_iterator": epoch_itr.state_dict(), "val_loss": score}
        save_whole(move_to_cpu(state), str(path))
    for other, _, other_updates in best_checkpoints(run, metric, maximize):
        if other_updates == updates and other != path and path.exists():
            other.unlink()  # the same update, from before a restart
    for other, _, _ in best_checkpoints(run, metric, maximize)[count:]:
        other.unlink()


def resume(stock: Stock, trainer: Any, filename: str, reset_optimizer: bool = False, *args: Any, **kwargs: Any) -> Any:
    task, path, cfg = trainer.task, Path(filename), trainer.cfg
    if not isinstance(task, SltunetTask):
        return stock(trainer, filename, reset_optimizer, *args, **kwargs)
    if trainer.is_data_parallel_master and not cfg.checkpoint.no_save:
        _lock(Path(cfg.checkpoint.save_dir))
    if path.exists() or cfg.checkpoint.restore_file != "checkpoint_last.pt":
        state, saved = read_checkpoint(path)
        require_resumable(saved, task.card, task.corpus, path)
        if not reset_optimizer and "last_optimizer_state" in state:
            task.card.history, task.card.updates = saved.history, saved.updates
            if 0 < cfg.optimization.max_update <= saved.updates:
                logger.info("%s is finished, at %d updates; raise --max-update to go on", path, saved.updates)
                raise SystemExit(0)
    return stock(trainer, filename, reset_optimizer, *args, **kwargs)


def _lock(run: Path) -> None:
    """Held until the process ends, by whatever means."""
    try:
        fcntl.lockf(os.open(run / ".lock", os.O_CREAT | os.O_WRONLY, 0o666), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError) as error:
        raise UserError(f"{run}: another run is writing here; wait for it, or choose another --save-dir") from error
    except OSError:
        pass  # some cluster file systems have no locks


def load_checked(stock: Stock, path: str, *args: Any, **kwargs: Any) -> Any:
    load_torch(Path(path))
    return stock(path, *args, **kwargs)


def load_for_decoding(stock: Stock, filenames: Sequence[str], *args: Any, task: Any = None, **kwargs: Any) -> Any:
    if not isinstance(task, SltunetTask):
        return stock(filenames, *args, task=task, **kwargs)
    if kwargs.get("arg_overrides"):
        raise UserError("--model-overrides is not supported by --task sltunet; leave it out")
    saved = [load_model(Path(name)) for name in filenames]
    models = [FairseqNetwork(model.network(), model.card, model.where) for model in saved]
    task.adopt(models)
    return models, task.root
