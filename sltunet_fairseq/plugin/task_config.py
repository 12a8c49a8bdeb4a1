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
from ..flags import flag, option
from ..nn.runtime import default_device, has_fast_bf16
from ..tasks import EVAL_TASKS

logger = logging.getLogger(__name__)

AUTO, UNSET = "auto", -1
FAIRSEQ_DEFAULTS = {
    "best_checkpoint_metric": AUTO,  # the dev score, not the loss
    "num_workers": UNSET,  # by device
    "beam": UNSET,  # the model's own, else 8
    "lenpen": math.nan,  # the model's own
    "max_len_b": UNSET,  # source length + 50
}
MAX_WORKERS = 10
WORKER_BYTES = 128 << 20  # a few of the paper's batches on their way to the trainer
GENERATE_MAX_TOKENS = 12000  # what fairseq-generate fills in when given no limit; the search then chooses its own
# Flags that would drop examples, break this task's data-parallel arithmetic, or be ignored by its export.
REFUSED = {
    "optimization": ("skip_remainder_batch", "use_bmuf"),
    "dataset": ("max_valid_steps", "grouped_shuffling", "curriculum"),
    "checkpoint": ("write_checkpoints_asynchronously",),
    "ema": ("store_ema",),
}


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
    init_from: str = option(
        "", "start from these models or checkpoints, separated by colons, and take their architecture"
    )
    precision: str = option(
        AUTO, "bf16, fp32 or auto: train in bf16 where the device is fast at it, and search in fp32"
    )
    compile: str = option(AUTO, "compile the layers for training: on, off or auto (on a GPU)")


def adapt(root: DictConfig, task: DictConfig) -> None:
    """Point fairseq's general flags at what does the job here. `root` is the whole command's configuration."""
    for group, names in REFUSED.items():
        for name in names:
            if root[group][name]:
                raise UserError(f"{flag(name)} is not supported by --task sltunet; leave it out")
    common: Any = root.common
    with open_dict(root):
        # fairseq's --bf16 means TPU, and its --fp16 overflows on large feature values.
        halves = ("fp16", "bf16", "amp", "memory_efficient_fp16", "memory_efficient_bf16")
        if any(common[name] for name in halves):
            logger.info("half precision here is bf16 with fp32 weights, where the device is fast at it")
            if task.precision == AUTO and has_fast_bf16(default_device(common.cpu).type):
                task.precision = "bf16"
            for name in (*halves, "tpu"):
                common[name] = False
            root.distributed_training.tpu = root.distributed_training.fp16 = False
        if root.get("optimizer") is not None and root.optimizer._name == "adam":
            root.optimizer = {**root.optimizer, "_name": "sltunet_adam"}
        # torch's DDP stalls when one process's batch leaves an encoder unused.
        if root.distributed_training.ddp_backend in ("pytorch_ddp", "c10d"):
            root.distributed_training.ddp_backend = "legacy_ddp"
        if root.dataset.num_workers == UNSET:
            # On a CPU, a worker would only take a core from the model.
            on_cpu = default_device(common.cpu).type == "cpu"
            root.dataset.num_workers = 0 if on_cpu else spare_workers(root.distributed_training.nprocs_per_node)


def spare_workers(processes: int) -> int:
    """For each process: what the job's cores allow, and its shared memory, of which a container may have 64 MB."""
    processes = max(1, processes)
    cores = len(os.sched_getaffinity(0)) // processes - 1
    return max(0, min(MAX_WORKERS, cores, shutil.disk_usage("/dev/shm").free // (processes * WORKER_BYTES)))


def choose_checkpoint_metric(root: DictConfig, score: str) -> None:
    """`score` is what validation measures: bleu or wer."""
    checkpoint = root.checkpoint
    if checkpoint.best_checkpoint_metric in (AUTO, score):
        checkpoint.best_checkpoint_metric, checkpoint.maximize_best_checkpoint_metric = score, score == "bleu"
    elif checkpoint.best_checkpoint_metric != "loss":
        raise UserError(
            f"--best-checkpoint-metric {checkpoint.best_checkpoint_metric} is not measured here; choose {score} or loss"
        )
