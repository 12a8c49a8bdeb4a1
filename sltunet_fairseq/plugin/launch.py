"""Starting the processes of a run: alone, one for each GPU, or as torchrun or Slurm's srun has started them."""

import logging
import os
import pickle
import subprocess
import sys
import tempfile
from argparse import Namespace
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch
from fairseq import utils
from fairseq.distributed import utils as distributed

from ..errors import UserError
from .task_config import UNSET

TORCHRUN_VARIABLES = ("MASTER_ADDR", "MASTER_PORT", "WORLD_SIZE", "RANK")
SRUN_VARIABLES = ("SLURM_STEP_ID", "SLURM_STEPID", "SLURM_STEP_NODELIST", "SLURM_STEP_NUM_TASKS")  # sbatch sets none
FIRST_PORT, PORTS = 20_000, 10_000  # below the range that the system hands out


@dataclass(frozen=True)
class Launch:
    """What this command is in the whole run."""

    world_size: int = 1
    rank: int = 0  # of its first process
    processes: int = 1  # that it runs; more than one are spawned
    device: int = 0  # of its one process
    sharing: int = 1  # how many processes share its cores
    address: str | None = None  # where they all meet; None for a file on this machine

    @property
    def writes(self) -> bool:
        return self.rank == 0


def log_as_fairseq_does() -> None:
    """Its commands set this up before they import fairseq, which otherwise sets up debug logging."""
    form, level = "%(asctime)s | %(levelname)s | %(name)s | %(message)s", os.environ.get("LOGLEVEL", "INFO").upper()
    logging.basicConfig(format=form, datefmt="%Y-%m-%d %H:%M:%S", level=level, stream=sys.stdout, force=True)


def visible_gpus(cpu: bool) -> int:
    return 0 if cpu else torch.cuda.device_count()


def plan(flags: Any, environment: Mapping[str, str], gpus: int) -> Launch:
    """`flags` are fairseq's, with a world size of UNSET unless the user gave one."""
    asked = flags.distributed_world_size
    if asked == 1:
        return Launch(device=flags.device_id)
    if flags.distributed_init_method:
        return _as_told(flags, gpus)
    if all(name in environment for name in TORCHRUN_VARIABLES):
        launch = _under_torchrun(environment, gpus)
    elif _srun_tasks(environment) > 1:
        launch = _under_srun(environment, gpus, flags.distributed_port)
    else:
        processes = max(1, gpus) if asked == UNSET else asked
        if processes < 1 or processes > gpus > 0:
            raise UserError(f"--distributed-world-size {asked} does not fit this machine's {gpus} GPUs; leave it out")
        address = f"tcp://127.0.0.1:{flags.distributed_port}" if flags.distributed_port > 0 else None
        return Launch(processes, 0, processes, flags.device_id, processes, address)
    if asked not in (UNSET, launch.world_size):
        raise UserError(f"--distributed-world-size is {asked}, but {launch.world_size} were launched; leave it out")
    return launch


def _as_told(flags: Any, gpus: int) -> Launch:
    world_size = max(1, gpus) if flags.distributed_world_size == UNSET else flags.distributed_world_size
    processes = 1 if flags.distributed_no_spawn or not gpus else min(gpus, world_size)
    return Launch(
        world_size, flags.distributed_rank, processes, flags.device_id, processes, flags.distributed_init_method
    )


def _under_torchrun(environment: Mapping[str, str], gpus: int) -> Launch:
    rank = int(environment["RANK"])
    device = int(environment.get("LOCAL_RANK", rank)) % max(1, gpus)
    sharing = int(environment.get("LOCAL_WORLD_SIZE", max(1, gpus)))
    return Launch(int(environment["WORLD_SIZE"]), rank, 1, device, sharing, "env://")


def _srun_tasks(environment: Mapping[str, str]) -> int:
    if not any(name in environment for name in SRUN_VARIABLES):
        return 1
    return int(environment.get("SLURM_STEP_NUM_TASKS") or environment.get("SLURM_NTASKS", "1"))


def _under_srun(environment: Mapping[str, str], gpus: int, port: int) -> Launch:
    tasks, task = _srun_tasks(environment), int(environment["SLURM_PROCID"])
    nodes = int(environment.get("SLURM_STEP_NUM_NODES") or environment.get("SLURM_NNODES", "1"))
    if port <= 0:
        job, step = (int(environment.get(name, 0)) for name in ("SLURM_JOB_ID", "SLURM_STEP_ID"))
        port = int(environment.get("MASTER_PORT", FIRST_PORT + (16 * job + step) % PORTS))
    host = environment.get("MASTER_ADDR") or ("127.0.0.1" if nodes == 1 else _first_host(environment))
    launch = Launch(tasks, task, address=f"tcp://{host}:{port}")  # srun gives each task its own cores
    if tasks == nodes and gpus > 1:  # a task for each machine, which starts a process for each GPU
        return replace(launch, world_size=tasks * gpus, rank=task * gpus, processes=gpus, sharing=gpus)
    return replace(launch, device=int(environment.get("SLURM_LOCALID", 0)) % max(1, gpus))


def _first_host(environment: Mapping[str, str]) -> str:
    nodes = environment.get("SLURM_STEP_NODELIST") or environment.get("SLURM_JOB_NODELIST", "")
    try:
        return subprocess.check_output(["scontrol", "show", "hostnames", nodes], text=True).split()[0]
    except (OSError, subprocess.CalledProcessError, IndexError) as error:
        raise UserError(f"scontrol does not name the first of {nodes}; set MASTER_ADDR to that machine") from error


def run(cfg: Any, main: Callable[..., Any], kwargs: dict[str, Any]) -> None:
    flags, gpus = cfg.distributed_training, visible_gpus(cfg.common.cpu)
    launch = plan(flags, os.environ, gpus)
    cfg.common.tpu = flags.tpu = False  # fairseq takes --bf16 for a TPU
    flags.distributed_world_size, flags.nprocs_per_node = launch.world_size, launch.sharing
    if launch.world_size == 1:
        flags.distributed_rank, flags.device_id = 0, launch.device
        if gpus:
            torch.cuda.set_device(launch.device)
        main(cfg, **kwargs)
        return
    if not gpus:
        flags.distributed_backend = "gloo"
    with tempfile.TemporaryDirectory() as meeting_place:
        flags.distributed_init_method = launch.address or f"file://{meeting_place}/store"
        if launch.processes == 1:
            flags.distributed_rank = launch.rank
            distributed.distributed_main(launch.device, main, cfg, kwargs)
        else:
            # The configuration may be of an extension's classes, so it is unpickled once that is imported.
            arguments = launch, cfg.common.user_dir, main, pickle.dumps((cfg, kwargs))
            torch.multiprocessing.spawn(_spawned, arguments, launch.processes)


def _spawned(index: int, launch: Launch, user_dir: str | None, main: Callable[..., Any], pickled: bytes) -> None:
    log_as_fairseq_does()
    utils.import_user_module(Namespace(user_dir=user_dir))
    cfg, kwargs = pickle.loads(pickled)
    cfg.distributed_training.distributed_rank = launch.rank + index
    torch.set_num_threads(max(1, torch.get_num_threads() // launch.processes))
    distributed.distributed_main(index, main, cfg, kwargs)
