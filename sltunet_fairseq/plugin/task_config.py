"""The task's flags, and the defaults of fairseq's own flags that differ under this task."""

import logging
import math
import os
import shutil
from dataclasses import dataclass
from typing import Any

from fairseq.dataclass import FairseqDataclass
from omegaconf import MISSING, DictConfig, open_dict

from ..data.augment import AugmentConfig
from ..data.examples import SamplingConfig
from ..errors import UserError
from ..flags import option
from ..metrics.protocols import ScoringProtocol, higher_is_better
from ..nn.runtime import AUTO, default_device, fastest_precision
from ..tasks import EVAL_TASKS

logger = logging.getLogger(__name__)

UNSET = -1
FAIRSEQ_DEFAULTS = {
    "best_checkpoint_metric": AUTO,  # the dev score, not the loss
    "num_workers": UNSET,  # by device
    "beam": UNSET,  # the model's own, else 8
    "lenpen": math.nan,  # the model's own
    "max_len_b": UNSET,  # the model's own
}
HALF_FLAGS = {
    "fp16": "fp16",
    "memory_efficient_fp16": "fp16",
    "amp": "fp16",
    "bf16": "bf16",
    "memory_efficient_bf16": "bf16",
}
FAIRSEQ_MAX_TOKENS = 12000  # what fairseq-generate fills in when given no limit; the search then chooses its own
MAX_WORKERS = 10
WORKER_BYTES = 128 << 20  # a few of the paper's batches on their way to the trainer


@dataclass
class TaskConfig(FairseqDataclass, SamplingConfig, AugmentConfig):
    data: str = option(MISSING, "the folder that `sltunet prepare` wrote")
    tasks: str = option(
        "", "the tasks to train, separated by commas (default: all that the data supports but text2gloss)"
    )
    eval_task: str = option("", f"the task to validate or decode: {', '.join(EVAL_TASKS)} (default: the first trained)")
    protocol: str = option("", "how to score it (default: the prepared folder's protocol)")
    valid_beam: int = option(8, "beam size in validation")
    valid_lenpen: float = option(1.0, "length penalty in validation")
    search_ctc_weight: float = option(
        math.nan, "in Sign2Gloss search, the CTC head's share (default: the model's, else 0)"
    )
    allow_loops: bool = option(False, "let the search write the same three words three times")
    init_from: str = option(
        "", "start from these models or checkpoints, separated by colons, and take their architecture"
    )
    precision: str = option(AUTO, "bf16, fp16, fp32 or auto: train in the device's fastest, and search in fp32")
    compile: str = option(AUTO, "compile the layers for training: on, off or auto (on a GPU)")


def take_half_flags(root: DictConfig) -> str | None:
    """Clear fairseq's flags for half precision, and return the kind that they asked for.

    Its --bf16 means a TPU, and its --fp16 halves the weights, in which large feature values overflow.
    """
    asked = next((kind for name, kind in HALF_FLAGS.items() if root.common[name]), None)
    with open_dict(root):
        for name in (*HALF_FLAGS, "tpu"):
            root.common[name] = False
        root.distributed_training.tpu = root.distributed_training.fp16 = False
    return asked


def training_precision(root: DictConfig, fits_fp16: bool) -> str:
    scales_loss = root.get("optimizer") is None or getattr(root.optimizer, "_name", "") == "sltunet_adam"
    if root.task.precision == "fp16" and not scales_loss:
        raise UserError("--precision fp16 needs loss scaling, which only --optimizer adam has; choose that, or fp32")
    if root.task.precision != AUTO:
        return root.task.precision
    fastest = fastest_precision(default_device(root.common.cpu).type)
    return "fp32" if fastest == "fp16" and not (fits_fp16 and scales_loss) else fastest


def search_precision(root: DictConfig, asked_half: str | None) -> str:
    """fp32 unless told otherwise, because rounding lets a sentence's batch change its output."""
    device = default_device(root.common.cpu).type
    if root.task.precision != AUTO or not asked_half:
        return "fp32" if root.task.precision == AUTO else root.task.precision
    if device == "cuda" and asked_half == "fp16":
        return "fp16"
    if (fastest := fastest_precision(device)) != asked_half:
        logger.warning("this device is slow at %s, so the search runs in %s; --precision insists", asked_half, fastest)
    return fastest


def adapt(root: DictConfig) -> None:
    """Point fairseq's general flags at what does the job here. `root` is the whole command's configuration."""
    dataset: Any = root.dataset
    with open_dict(root):
        if getattr(root.get("optimizer"), "_name", None) == "adam":
            root.optimizer = {**root.optimizer, "_name": "sltunet_adam"}
        # torch's DDP stalls when one process's batch leaves an encoder unused.
        root.distributed_training.ddp_backend = "legacy_ddp"
        # fairseq validates a save by itself only in the middle of an epoch.
        dataset.validate_interval_updates = dataset.validate_interval_updates or root.checkpoint.save_interval_updates
        if dataset.num_workers == UNSET:
            # On a CPU, a worker would only take a core from the model.
            on_cpu = default_device(root.common.cpu).type == "cpu"
            dataset.num_workers = 0 if on_cpu else spare_workers(root.distributed_training.nprocs_per_node)


def spare_workers(processes: int) -> int:
    """For each process: what the job's cores allow, and its shared memory, of which a container may have 64 MB."""
    processes = max(1, processes)
    by_cores = len(os.sched_getaffinity(0)) // processes - 1
    by_memory = shutil.disk_usage("/dev/shm").free // (processes * WORKER_BYTES)
    # Even on a shared core, one worker builds the next batch while the trainer waits for the GPU.
    return min(MAX_WORKERS, max(1, by_cores), by_memory)


def logged_name(key: str) -> str:
    return "bleu" if key == "bleu4" else key


def choose_checkpoint_metric(root: DictConfig, protocol: ScoringProtocol) -> None:
    checkpoint, choices = root.checkpoint, [*map(logged_name, protocol.keys), "loss"]
    asked = checkpoint.best_checkpoint_metric
    metric = logged_name(protocol.main_key if asked == AUTO else asked)
    if metric not in choices:
        raise UserError(f"--best-checkpoint-metric {asked} is not measured here; choose from {', '.join(choices)}")
    if checkpoint.maximize_best_checkpoint_metric and not higher_is_better(metric):
        raise UserError(f"--maximize-best-checkpoint-metric would keep the worst {metric}; leave it out")
    checkpoint.best_checkpoint_metric, checkpoint.maximize_best_checkpoint_metric = metric, higher_is_better(metric)
    if "maximize_best_checkpoint_metric" in root.lr_scheduler:  # reduce_lr_on_plateau has its own copy
        root.lr_scheduler.maximize_best_checkpoint_metric = higher_is_better(metric)
