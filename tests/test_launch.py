"""Ranks, writers and workers under each way of launching."""

import os
import socket
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import torch
from helpers import PLUGIN, logged, run, sltunet, weights

from sltunet_fairseq.errors import UserError
from sltunet_fairseq.plugin.launch import Launch, plan
from sltunet_fairseq.plugin.task_config import UNSET

TORCHRUN = {"MASTER_ADDR": "first", "MASTER_PORT": "1", "WORLD_SIZE": "8", "RANK": "6"}
SBATCH = {"SLURM_JOB_ID": "0", "SLURM_JOB_NODELIST": "n[1-2]", "SLURM_NNODES": "1", "SLURM_PROCID": "0"}


def srun(tasks, nodes, task, local):
    numbers = {
        "STEP_ID": 0,
        "NTASKS": tasks,
        "STEP_NUM_TASKS": tasks,
        "STEP_NUM_NODES": nodes,
        "PROCID": task,
        "LOCALID": local,
    }
    return (
        SBATCH | {f"SLURM_{name}": str(number) for name, number in numbers.items()} | {"SLURM_STEP_NODELIST": "n[1-2]"}
    )


def planned(environment, gpus, **given):
    usual = {"world_size": UNSET, "init_method": None, "rank": 0, "port": -1, "no_spawn": False}
    flags = {f"distributed_{name}": value for name, value in (usual | given).items()}
    return plan(SimpleNamespace(**flags, device_id=0), environment, gpus)


@pytest.fixture
def scontrol(tmp_path, monkeypatch):
    (tmp_path / "scontrol").write_text('#!/bin/sh\n[ "$*" = "show hostnames n[1-2]" ] && printf "n1\\nn2\\n"')
    (tmp_path / "scontrol").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")


@pytest.mark.parametrize(
    ("environment", "gpus", "given", "expected"),
    [
        ({}, 0, {}, Launch()),
        ({}, 4, {}, Launch(4, 0, 4, sharing=4)),
        ({}, 4, {"world_size": 1}, Launch()),
        ({}, 0, {"world_size": 2}, Launch(2, 0, 2, sharing=2)),
        ({}, 4, {"world_size": 8, "rank": 4, "init_method": "tcp://a:1"}, Launch(8, 4, 4, 0, 4, "tcp://a:1")),
        (TORCHRUN | {"LOCAL_RANK": "2", "LOCAL_WORLD_SIZE": "4"}, 8, {}, Launch(8, 6, 1, 2, 4, "env://")),
        (TORCHRUN | {"LOCAL_RANK": "2", "LOCAL_WORLD_SIZE": "4"}, 1, {}, Launch(8, 6, 1, 0, 4, "env://")),
        (srun(2, 2, 1, 0) | TORCHRUN | {"LOCAL_RANK": "2"}, 4, {}, Launch(8, 6, 1, 2, 4, "env://")),
        (SBATCH, 2, {}, Launch(2, 0, 2, sharing=2)),  # without --ntasks
        (SBATCH | {"SLURM_NTASKS": "4"}, 1, {}, Launch()),  # only srun starts those tasks
        (srun(1, 1, 0, 0), 4, {}, Launch(4, 0, 4, sharing=4)),
        (srun(4, 1, 3, 3), 1, {}, Launch(4, 3, address="tcp://127.0.0.1:20000")),  # --gpus-per-task 1
        (srun(8, 2, 5, 1), 4, {"port": 77}, Launch(8, 5, device=1, address="tcp://n1:77")),
        (srun(2, 2, 1, 0), 4, {}, Launch(8, 4, 4, sharing=4, address="tcp://n1:20000")),
        (srun(4, 1, 3, 3), 1, {"world_size": 1}, Launch()),  # four runs of their own
    ],
)
def test_each_launcher_gives_the_right_place(scontrol, environment, gpus, given, expected):
    assert planned(environment, gpus, **given) == expected


def test_one_task_of_many_writes(scontrol):
    assert [planned(srun(8, 2, task, task % 4), 1).writes for task in range(8)] == [True] + [False] * 7


@pytest.mark.parametrize(("environment", "gpus"), [({}, 2), (TORCHRUN, 4)])
def test_a_world_size_that_does_not_fit_is_refused(environment, gpus):
    with pytest.raises(UserError, match="--distributed-world-size"):
        planned(environment, gpus, world_size=3)


def test_two_tasks_of_srun_train_one_model_and_one_delivers_it(data, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = {"MASTER_PORT": str(free.getsockname()[1])}
    flags = "--preset cpu --no-tune --cpu --embed-dim 16 --ffn-dim 16 --max-update 2 --warmup-updates 1 --num-workers 1"

    def task(number):
        return run("sltunet train", data, flags, "--save-dir", tmp_path, env=srun(2, 1, number, number) | port)

    with ThreadPoolExecutor(2) as threads:
        first, second = threads.map(task, range(2))
    assert "training on 2 devices" in first
    assert [str(tmp_path / "model") in log for log in (first, second)] == [True, False]


@pytest.mark.parametrize("arch", ["smkd", "s3d", "vl_transfer"])
def test_two_processes_train_every_architecture(arch, data, toy_videos, translators, tmp_path):
    """test_survival.py compares two processes of --arch sltunet with one."""
    flags = {
        "smkd": "--weights none --resnet resnet18 --resnet-stages 1 --hidden-dim 16 --image-size 14",
        "s3d": "--weights none --image-size 32 --head-dim 16 --head-ffn-dim 16 --frozen-blocks 3",
        "vl_transfer": f"--translator {translators / 'mbart'} --head-dim 16 --head-ffn-dim 16 --valid-beam 1",
    }[arch]
    if arch != "vl_transfer":
        data, table = tmp_path / "videos", toy_videos / "dev.tsv"
        sltunet("prepare", data, "--train", table, "--dev", table, "--videos", toy_videos)
    fixed = "--criterion sltunet_ctc --optimizer adam --lr 1e-3 --batch-size 2 --max-update 2 --cpu --log-format json"
    log = run(
        "fairseq-train", data, PLUGIN, "--arch", arch, flags, fixed, "--distributed-world-size 2 --save-dir", tmp_path
    )
    assert [float(entry["train_bsz"]) for entry in logged(log, "train")] == [4]
    assert all(torch.isfinite(weight).all() for weight in weights(tmp_path / "checkpoint_last.pt").values())
