"""Every change that this package makes to fairseq itself, each with its reason.

Other faults are avoided rather than patched: the task's own batching drops no last batch and keeps input order, and
`task_config.adapt` redirects the half-precision flags.
"""

import logging
import os
import sys
import tempfile
import warnings
from collections.abc import Callable
from functools import wraps
from types import TracebackType
from typing import Any

import torch
from fairseq import checkpoint_utils, scoring, utils
from fairseq.distributed import utils as distributed
from fairseq.file_io import PathManager
from fairseq.trainer import Trainer

from ..errors import UserError
from ..nn.runtime import default_device
from . import checkpoints
from .checkpoints import Stock
from .dictionary import TextDictionary
from .generator import ProtocolScorer

TORCHRUN_VARIABLES = ("MASTER_ADDR", "MASTER_PORT", "WORLD_SIZE", "RANK")


def apply() -> None:
    # --keep-best-checkpoints keeps only scores that beat all those already kept, even while there is room.
    _wrap(checkpoint_utils, "save_checkpoint", checkpoints.save_checkpoint)
    # A failed write is retried into the same file, and checkpoint_last.pt is copied over in place, so a kill ruins it.
    checkpoint_utils.torch_persistent_save = checkpoints.save_whole
    PathManager.copy = staticmethod(checkpoints.copy_whole)
    # Resuming ignores the vocabulary, starts afresh if --restore-file is missing, and trains on past --max-update.
    _wrap(Trainer, "load_checkpoint", checkpoints.resume)
    # Whether loading may run code depends on the distribution, torch's version and the environment.
    _wrap(checkpoint_utils, "load_checkpoint_to_cpu", checkpoints.load_checked)
    # --path takes exported models too, and a model's errors name its file.
    _wrap(checkpoint_utils, "load_model_ensemble", checkpoints.load_for_decoding)
    # The default scorer computes BLEU on subword ids.
    _wrap(scoring, "build_scorer", _build_scorer)
    # Resuming several processes fails, because the state is sent through torch.load, which refuses a DictConfig.
    distributed._broadcast_object_slow = _broadcast_object
    # fairseq-validate gathers through a small buffer on a GPU.
    distributed.all_gather_list = _gather_objects
    # Launching assumes GPUs: it divides by their number and asks for NCCL.
    _wrap(distributed, "call_main", _call_main)
    # A user's mistake needs no traceback. Hydra would print its own before the hook is reached.
    _wrap(sys, "excepthook", _report)
    os.environ.setdefault("HYDRA_FULL_ERROR", "1")
    # One of fairseq's models switches on debug logging for the whole process when it is imported.
    if logging.root.level == logging.DEBUG:
        logging.root.setLevel(os.environ.get("LOGLEVEL", "INFO").upper())
    # fairseq calls Hydra and torch in ways that they have deprecated, which users can do nothing about.
    warnings.filterwarnings("ignore", module=r"(fairseq|fairseq_cli|hydra)(\.|$)")


def _wrap(owner: object, name: str, patch: Callable[..., Any]) -> None:
    stock = getattr(owner, name)

    @wraps(stock)
    def patched(*args: Any, **kwargs: Any) -> Any:
        return patch(stock, *args, **kwargs)

    setattr(owner, name, patched)


def _build_scorer(stock: Stock, choice: Any, dictionary: Any) -> Any:
    if isinstance(dictionary, TextDictionary) and getattr(choice, "_name", choice) == "bleu":
        return ProtocolScorer(dictionary.protocol)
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
    launch = cfg.distributed_training
    if cfg.common.bf16:
        cfg.common.tpu = launch.tpu = False
    on_cpu = default_device(cfg.common.cpu).type == "cpu"
    if launch.distributed_init_method is None and on_cpu and all(name in os.environ for name in TORCHRUN_VARIABLES):
        launch.distributed_world_size, launch.distributed_rank = int(os.environ["WORLD_SIZE"]), int(os.environ["RANK"])
        launch.distributed_init_method, launch.distributed_no_spawn = "env://", True
    if not on_cpu or launch.distributed_world_size == 1:
        return stock(cfg, main, **kwargs)
    launch.distributed_backend = "gloo"
    if launch.distributed_no_spawn:
        return stock(cfg, main, **kwargs)
    with tempfile.TemporaryDirectory() as meeting_place:
        launch.distributed_init_method, launch.distributed_rank = f"file://{meeting_place}/store", None
        return torch.multiprocessing.spawn(_spawned, (main, cfg, kwargs), launch.distributed_world_size)


def _spawned(index: int, main: Callable[..., Any], cfg: Any, kwargs: dict[str, Any]) -> None:
    torch.set_num_threads(max(1, torch.get_num_threads() // cfg.distributed_training.distributed_world_size))
    distributed.distributed_main(index, main, cfg, kwargs)


def _report(stock: Stock, kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
    if isinstance(error, UserError):
        print(f"error: {error}", file=sys.stderr)
    elif isinstance(error, KeyboardInterrupt):
        print("interrupted", file=sys.stderr)
    elif isinstance(error, torch.multiprocessing.ProcessRaisedException) and "errors.UserError: " in str(error):
        print("error:", str(error).rpartition("errors.UserError: ")[2].strip(), file=sys.stderr)
    elif isinstance(error, torch.multiprocessing.ProcessExitedException):  # it has printed its own reason
        print(f"error: {error}", file=sys.stderr)
    elif not isinstance(error, BrokenPipeError):  # as after `| head`
        stock(kind, error, traceback)
