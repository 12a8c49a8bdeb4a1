"""Where a run starts. A folder that holds a run can only continue it: with the same data, model and settings."""

import fcntl
import logging
import os
from argparse import Namespace
from pathlib import Path
from typing import Any

from fairseq import checkpoint_utils
from omegaconf import OmegaConf

from ..errors import UserError
from ..flags import flag
from ..saved.card import Card
from ..saved.compatibility import require_same_signs, require_same_vocabulary
from ..saved.model_files import CARD, RUN_MODEL, read_checkpoint
from ..saved.runs import LAST_CHECKPOINT
from .checkpoints import Stock
from .task import SltunetTask

logger = logging.getLogger(__name__)
Settings = dict[str, Any]

WHOLE_GROUPS = ("model", "criterion", "optimizer", "lr_scheduler", "task")
GENERAL_GROUPS = ("common", "dataset", "distributed_training", "optimization", "checkpoint")
# Of the general groups, the flags that shape a result.
FIXED = ("seed", "lr", "clip_norm", "train_subset", "valid_subset", "best_checkpoint_metric")
# These shape it too, but a run that is moved to another machine must be able to change them.
FIXED_ONCE_FINISHED = (
    *("batch_size", "max_tokens", "update_freq", "distributed_world_size", "precision"),
    *("save_interval", "save_interval_updates", "keep_best_checkpoints"),
    *("validate_interval", "validate_interval_updates", "validate_after_updates", "disable_validation"),
)
FREE = ("data", "compile", "max_update", "total_num_update", "init_from", "tpu", "user_dir", "task", "arch")
# These say where a new run starts. Repeating the command must not start it again.
STARTS = {
    "restore_file": LAST_CHECKPOINT,
    "finetune_from_model": None,
    "continue_once": None,
    **dict.fromkeys(("reset_optimizer", "reset_lr_scheduler", "reset_dataloader", "reset_meters"), False),
}


def start(stock: Stock, cfg: Any, trainer: Any, **passthrough: Any) -> Any:
    """In the place of fairseq's `load_checkpoint`. `cfg` is the group of checkpoint flags."""
    if not isinstance(trainer.task, SltunetTask):
        return stock(cfg, trainer, **passthrough)
    run = Path(cfg.save_dir)
    if trainer.is_data_parallel_master and not cfg.no_save:
        _lock(run)
    trainer.lr_scheduler  # noqa: B018 - building it completes its flags, as they were when the run was saved
    if (run / LAST_CHECKPOINT).is_file() and not (cfg.no_save and _start_file(cfg)):
        _continue_run(run / LAST_CHECKPOINT, trainer)
        return stock(OmegaConf.merge(cfg, STARTS), trainer, **passthrough)
    if not cfg.no_save:
        _require_unused(run, trainer)
    if path := _start_file(cfg):
        _start_from(path, trainer)
    started = stock(cfg, trainer, **passthrough)
    # Another run's best score would keep this one from writing checkpoint_best.pt.
    vars(checkpoint_utils.save_checkpoint).pop("best", None)
    return started


def _start_file(cfg: Any) -> Path | None:
    name = cfg.restore_file if cfg.restore_file != LAST_CHECKPOINT else cfg.continue_once or cfg.finetune_from_model
    return Path(name) if name else None


def _continue_run(last: Path, trainer: Any) -> None:
    state, saved = read_checkpoint(last)
    task, root = trainer.task, trainer.cfg
    _require_same_model(saved, task, last)
    _require_same_origin(saved, state, task, last)
    is_finished = _is_finished(saved, state, root, last)
    # The first release let any flag change that left the weights' shapes alone.
    if is_finished or state["task_state"]["card"]["version"] > 1:
        _require_same_settings(state, root, last, FIXED_ONCE_FINISHED if is_finished else ())
    if is_finished:
        logger.info("%s is finished, at %d updates; raise --max-update to go on", last, saved.updates)
        raise SystemExit(0)
    if "last_optimizer_state" not in state:
        raise UserError(f"{last}: has no optimizer state to go on with; give it to --init-from, in another --save-dir")
    task.setup.card.history, task.setup.card.updates = saved.history, saved.updates
    task.setup.card.started_from = saved.started_from


def _start_from(path: Path, trainer: Any) -> None:
    """Another run's checkpoint, in a folder of its own."""
    state, saved = read_checkpoint(path)
    card, cfg = trainer.task.setup.card, trainer.cfg.checkpoint
    _require_same_model(saved, trainer.task, path)
    if "last_optimizer_state" in state and not (cfg.reset_optimizer or cfg.finetune_from_model):
        card.history, card.updates = saved.history, saved.updates
        if 0 < trainer.cfg.optimization.max_update <= saved.updates:
            raise UserError(f"{path} has had {saved.updates:,} updates; raise --max-update, or add --reset-optimizer")


def _require_unused(run: Path, trainer: Any) -> None:
    """A kill during the very first save leaves some checkpoints but no last one. The same run writes them again."""
    refusal = UserError(
        f"{run}: holds an earlier run, but no {LAST_CHECKPOINT} to go on from; choose another --save-dir"
    )
    if (run / RUN_MODEL / CARD).exists():
        raise refusal
    updates = set()
    for path in run.glob("checkpoint*.pt"):
        state, saved = read_checkpoint(path)
        updates.add(saved.updates)
        differs = _changed_settings(state, trainer.cfg, (*FIXED_ONCE_FINISHED, "max_update", "max_epoch"))
        if differs or len(updates) > 1 or saved.data_fingerprint != trainer.task.corpus.fingerprint:
            raise refusal


def _is_finished(saved: Card, state: dict[str, Any], root: Any, last: Path) -> bool:
    max_update, max_epoch = root.optimization.max_update, root.optimization.max_epoch
    epochs_done = state["extra_state"]["train_iterator"]["epoch"] - 1
    for name, limit, done in (("max_update", max_update, saved.updates), ("max_epoch", max_epoch, epochs_done)):
        if 0 < limit < done:
            raise UserError(f"{last} is at {done:,}, past {flag(name)} {limit}; raise that, or use another --save-dir")
    return 0 < max_update == saved.updates or 0 < max_epoch == epochs_done


def _require_same_model(saved: Card, task: SltunetTask, where: Path) -> None:
    card = task.setup.card
    require_same_vocabulary(saved, task.corpus, where)
    require_same_signs(saved, task.corpus, where)
    changed = [f"{flag(name)} {value}" for name, value in saved.structure.items() if card.structure.get(name) != value]
    if _parts(saved) != _parts(card):
        changed.append(f"--tasks {','.join(saved.tasks)}" + ("" if saved.ctc_task else " and no CTC head"))
    if saved.vocabulary.fingerprint != card.vocabulary.fingerprint:
        changed.append(f"the vocabulary {saved.vocabulary.fingerprint}, not {card.vocabulary.fingerprint}")
    if changed:
        raise UserError(f"{where} was trained with {', '.join(changed)}; use the same flags, or another --save-dir")


def _parts(card: Card) -> tuple[bool, ...]:
    return bool(card.signs.width), bool(card.ctc_task), bool(card.translator)


def _require_same_origin(saved: Card, state: dict[str, Any], task: SltunetTask, last: Path) -> None:
    if saved.data_fingerprint not in ("", task.corpus.fingerprint):
        raise UserError(
            f"{last} was trained on other data than {task.corpus.folder} holds now; choose another --save-dir, "
            "with --init-from to start from its weights"
        )
    now, before = task.root.checkpoint, state["cfg"]["checkpoint"]
    new = [name for name, default in STARTS.items() if now[name] not in (default, before[name])]
    if "restore_file" in new and os.path.realpath(now.restore_file) == os.path.realpath(last):
        new.remove("restore_file")
    recorded = state["task_state"]["card"]["version"] > 1
    if recorded and task.setup.card.started_from not in ([], saved.started_from):
        new.append("init_from")
    if new:
        raise UserError(
            f"{last.parent}: holds a run that this {flag(new[0])} would overwrite; choose another --save-dir"
        )


def _require_same_settings(state: dict[str, Any], root: Any, last: Path, also: tuple[str, ...]) -> None:
    if changed := _changed_settings(state, root, also):
        raise UserError(
            f"{last} was trained with {', '.join(changed)}; use the same flags, or another --save-dir, "
            "with --restore-file to go on from there"
        )


def _changed_settings(state: dict[str, Any], root: Any, also: tuple[str, ...]) -> list[str]:
    before = _settings(state["cfg"], also)
    now = _settings(OmegaConf.to_container(root, resolve=True, enum_to_str=True), also)
    # By their printed form, so that NaN equals itself.
    return [
        f"{flag(name)} {value} (not {now[name]})"
        for name, value in before.items()
        if name in now and value != now[name] and repr(value) != repr(now[name])
    ]


def _settings(cfg: Any, also: tuple[str, ...]) -> Settings:
    general = {name: value for group in GENERAL_GROUPS for name, value in cfg[group].items()}
    general["validate_interval_updates"] = general["validate_interval_updates"] or general["save_interval_updates"]
    own: Settings = {}
    for group in WHOLE_GROUPS:
        values = vars(cfg[group]) if isinstance(cfg[group], Namespace) else cfg[group]
        own |= {group if name == "_name" else name: value for name, value in values.items() if name not in general}
    own = {name: value for name, value in own.items() if name not in (*FREE, "model", *FIXED_ONCE_FINISHED)}
    everything = general | cfg["task"]
    return own | {name: everything[name] for name in (*FIXED, *also)}


def _lock(run: Path) -> None:
    """Held until the process ends, by whatever means."""
    try:
        fcntl.lockf(os.open(run / ".lock", os.O_CREAT | os.O_WRONLY, 0o666), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError) as error:
        raise UserError(f"{run}: another run is writing here; wait for it, or choose another --save-dir") from error
    except OSError:
        pass  # some cluster file systems have no locks
