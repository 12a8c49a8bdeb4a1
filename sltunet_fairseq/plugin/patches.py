"""Every change that the plugin makes to fairseq, each with its reason.

The few that fairseq needs just to be imported are in `sltunet_fairseq_startup.py`. Other faults are avoided rather than
patched: the task's own batching drops no last batch and keeps input order, and `task_config` redirects some flags.
"""

import os
import sys
import warnings
from collections.abc import Callable
from functools import wraps
from types import TracebackType
from typing import Any

import torch
from fairseq import checkpoint_utils, options, scoring, utils
from fairseq.distributed import utils as distributed
from fairseq.file_io import PathManager
from fairseq.trainer import Trainer

from ..errors import UserError
from . import checkpoints, flag_checks, launch, resuming
from .checkpoints import Stock
from .dictionary import TextDictionary
from .task import SltunetTask


def apply() -> None:
    # Many flags would be ignored, or end in a traceback.
    _wrap(options, "parse_args_and_arch", flag_checks.parse)
    _wrap(Trainer, "_build_optimizer", _build_optimizer)
    # --keep-best-checkpoints keeps only scores that beat all those already kept, even while there is room.
    _wrap(checkpoint_utils, "save_checkpoint", checkpoints.save_checkpoint)
    # A failed write is retried into the same file, and checkpoint_last.pt is copied over in place, so a kill ruins it.
    checkpoint_utils.torch_persistent_save = checkpoints.save_whole
    PathManager.copy = staticmethod(checkpoints.copy_whole)
    # Resuming compares nothing, overwrites a used folder, and starts afresh if --restore-file is missing.
    _wrap(checkpoint_utils, "load_checkpoint", resuming.start)
    # Whether loading may run code depends on the distribution, torch's version and the environment.
    _wrap(checkpoint_utils, "load_checkpoint_to_cpu", checkpoints.load_checked)
    # --path takes exported models too, and a model's errors name its file.
    _wrap(checkpoint_utils, "load_model_ensemble", checkpoints.load_for_decoding)
    # The default scorer computes BLEU on subword ids, and the others know no protocol.
    _wrap(scoring, "build_scorer", _build_scorer)
    # Resuming several processes fails, because the state is sent through torch.load, which refuses a DictConfig.
    distributed._broadcast_object_slow = _broadcast_object
    # fairseq-validate gathers through a small buffer on a GPU.
    distributed.all_gather_list = _gather_objects
    # Launching assumes GPUs, and a process that sees only one takes itself for the whole run.
    _wrap(distributed, "call_main", _call_main)
    # A user's mistake needs no traceback. Hydra would print its own before the hook is reached.
    _wrap(sys, "excepthook", _report)
    os.environ.setdefault("HYDRA_FULL_ERROR", "1")
    # fairseq calls Hydra and torch in ways that they have deprecated, which users can do nothing about.
    warnings.filterwarnings("ignore", module=r"(fairseq|fairseq_cli|hydra)(\.|$)")
    warnings.filterwarnings("ignore", message=r"(?s).*hydra\.cc")


def _wrap(owner: object, name: str, patch: Callable[..., Any]) -> None:
    stock = getattr(owner, name)

    @wraps(stock)
    def patched(*args: Any, **kwargs: Any) -> Any:
        return patch(stock, *args, **kwargs)

    setattr(owner, name, patched)


def _build_optimizer(stock: Stock, trainer: Any) -> None:
    try:
        stock(trainer)
    except (AssertionError, ValueError, TypeError, SyntaxError, ZeroDivisionError) as error:
        if not isinstance(trainer.task, SltunetTask):
            raise
        reason = str(error).strip().partition("\n")[0] or "one is missing"
        raise UserError(f"the flags of --optimizer and --lr-scheduler do not fit ({reason}); see --help") from error


def _build_scorer(stock: Stock, choice: Any, dictionary: Any) -> Any:
    if isinstance(dictionary, TextDictionary):
        return dictionary.task.build_scorer(getattr(choice, "_name", choice))
    return stock(choice, dictionary)


def _broadcast_object(obj: Any, src_rank: int, group: Any, dist_device: torch.device) -> Any:
    objects = [obj]
    torch.distributed.broadcast_object_list(objects, src_rank, group, dist_device)
    return objects[0]


def _gather_objects(data: Any, group: Any = None, max_size: int = 0) -> list[Any]:
    gathered = [None] * torch.distributed.get_world_size(group)
    torch.distributed.all_gather_object(gathered, utils.move_to_cpu(data), group)
    return gathered


def _call_main(stock: Stock, cfg: Any, main: Callable[..., Any], **kwargs: Any) -> Any:
    if getattr(cfg.task, "_name", None) != "sltunet":
        return stock(cfg, main, **kwargs)
    if "fairseq_cli.hydra_train" in sys.modules:
        flag_checks.check_hydra(cfg)
    return launch.run(cfg, main, kwargs)


def _report(stock: Stock, kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
    if isinstance(error, UserError):
        print(f"error: {error}", file=sys.stderr)
    elif isinstance(error, KeyboardInterrupt):
        print("interrupted", file=sys.stderr)
    elif isinstance(error, OSError) and error.filename:  # such as a --log-file that cannot be written
        print(f"error: {error.filename}: {error.strerror}; check the path", file=sys.stderr)
    elif isinstance(error, torch.multiprocessing.ProcessRaisedException) and "errors.UserError: " in str(error):
        print("error:", str(error).rpartition("errors.UserError: ")[2].strip(), file=sys.stderr)
    elif isinstance(error, torch.multiprocessing.ProcessExitedException):  # it has printed its own reason
        print(f"error: {error}", file=sys.stderr)
    elif not isinstance(error, BrokenPipeError):  # as after `| head`
        stock(kind, error, traceback)
