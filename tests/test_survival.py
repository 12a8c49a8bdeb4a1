"""A result depends on neither interruptions nor the number of processes."""

import contextlib
import os
import random
import signal
import socket
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace

import h5py
import pytest
import torch
from helpers import (
    ENVIRONMENT,
    NO_DROPOUT,
    PLUGIN,
    RunsCode,
    assert_same_weights,
    generate,
    logged,
    run,
    sltunet,
    train,
    train_command,
    words,
)
from omegaconf import OmegaConf

from sltunet_fairseq.plugin.checkpoints import _keep_if_among_best
from sltunet_fairseq.saved.model_files import load_model
from sltunet_fairseq.saved.runs import best_checkpoints

LAST = "checkpoint_last.pt"


@pytest.fixture(scope="module")
def noisy(once, toy):
    """31 rows with three feature copies each, and MT text."""

    def make(folder):
        features = folder.with_suffix(".h5")
        with h5py.File(toy / "test.h5") as source, h5py.File(features, "w") as copies:
            copies.update({f"{name}_{copy}": clip[copy:] for name, clip in source.items() for copy in range(3)})
        splits = (
            "--train",
            toy / "test.tsv",
            "--train-features",
            features,
            "--dev",
            toy / "dev.tsv",
            "--dev-features",
            toy / "dev.h5",
        )
        sltunet("prepare", folder, *splits, "--mt", toy / "mt.source", toy / "mt.target")

    return once("noisy", make)


@contextlib.contextmanager
def started(*command):
    process = subprocess.Popen(
        words(*command),
        env=ENVIRONMENT,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a shell's background job ignores Ctrl-C
    )
    try:
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()


def wait_for(process, text):
    assert any(text in line for line in process.stdout), process.stderr.read()


def running_in_group(group):
    """Whether any of its processes still runs. One that has ended may wait a while for init to collect it."""
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            state, _, its_group = path.read_text().rpartition(")")[2].split()[:3]
            if int(its_group) == group and state != "Z":
                return True
    return False


def test_a_resumed_run_repeats_bit_for_bit_with_any_number_of_workers(noisy, tmp_path):
    flags = "--cpu --disable-validation --tempo-change 0.2 --feature-shift 0.3 --layer-dropout 0.2"
    train(noisy, tmp_path / "whole", flags, "--max-update 14 --num-workers 0")
    for updates, workers in ((6, 2), (8, 1), (14, 2)):  # an epoch has four updates
        train(noisy, tmp_path / "parts", flags, f"--max-update {updates} --num-workers {workers}")
    assert_same_weights(tmp_path / "whole" / LAST, tmp_path / "parts" / LAST)
    before = (tmp_path / "parts" / LAST).read_bytes()
    assert "is finished" in train(noisy, tmp_path / "parts", flags, "--max-update 14")
    assert (tmp_path / "parts" / LAST).read_bytes() == before


def test_twenty_kills_change_nothing(noisy, tmp_path):
    flags = """--cpu --max-update 60 --save-interval-updates 2 --keep-interval-updates 1 --keep-best-checkpoints 3
        --best-checkpoint-metric loss --eval-task gloss2text --lr 0.03"""
    train(noisy, tmp_path / "whole", flags)
    rng = random.Random(0)
    for kill in range(20):
        with started(train_command(noisy, tmp_path / "killed", flags)) as process:
            # Half of the kills aim at the few milliseconds in which the files are written.
            # A quarter come after a save, so that the run gets on however slow the machine is.
            wait_for(process, ("train_inner", "Saving checkpoint", "Saved checkpoint", "Saving checkpoint")[kill % 4])
            time.sleep(rng.uniform(0, 0.03 if kill % 2 else 0.15))
        for path in (tmp_path / "killed").glob("checkpoint*.pt"):
            load_model(path)
    assert load_model(tmp_path / "killed" / LAST).card.updates >= 4
    train(noisy, tmp_path / "killed", flags)
    assert_same_weights(tmp_path / "whole" / LAST, tmp_path / "killed" / LAST)
    whole, killed = ([kept.path.name for kept in best_checkpoints(tmp_path / name)] for name in ("whole", "killed"))
    assert killed == whole
    assert len(whole) == 3


def test_a_full_disk_leaves_the_last_checkpoint_whole(noisy, tmp_path):
    train(noisy, tmp_path, "--max-update 1 --disable-validation")
    before = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    command = train_command(noisy, tmp_path, "--max-update 2 --disable-validation")
    assert "cannot be written" in run("prlimit --fsize=50000", command, fails=True)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_sltunet_train_resumes_and_never_overwrites(noisy, tmp_path):
    command = ["sltunet train", noisy, "--preset cpu --no-tune --embed-dim 16 --warmup-updates 1 --save-dir", tmp_path]
    run(command, "--max-update 2")
    first = (tmp_path / "model/model.safetensors").read_bytes()
    assert "is finished" in run(command, "--max-update 2")
    assert "Loaded checkpoint" in run(command, "--max-update 4")
    assert (tmp_path / "model-2/model.safetensors").read_bytes() == first
    assert load_model(tmp_path).card.updates == 4


@pytest.mark.parametrize(
    ("metric", "scores", "kept"),
    [("bleu", [6, 2, 4, 1, 5], [6, 5, 4]), ("wer", [2, 6, 4, 7, 3], [2, 3, 4]), ("chrf", [2, 6, 4, 7, 3], [7, 6, 4])],
)
def test_the_best_three_are_kept(tmp_path, metric, scores, kept):
    """All that is remembered is the files, so each step here is as if after a restart."""
    cfg = {"save_dir": str(tmp_path), "best_checkpoint_metric": metric, "keep_best_checkpoints": 3}
    cfg = OmegaConf.create(cfg)
    for update, score in enumerate(scores, 1):
        trainer = SimpleNamespace(
            get_num_updates=update.__int__, consolidate_optimizer=dict, state_dict=lambda: {"extra_state": {}}
        )
        _keep_if_among_best(cfg, trainer, SimpleNamespace(state_dict=dict), score)
        assert len(best_checkpoints(tmp_path)) == min(update, 3)
    assert [each.score for each in best_checkpoints(tmp_path)] == kept


@pytest.mark.parametrize("tasks", ["--mt-ratio 3 --batch-size 2", "--tasks sign2text,mt --mt-ratio 0.1 --batch-size 7"])
def test_two_processes_equal_one_with_update_freq(noisy, tmp_path, tasks):
    """In the first case every other batch has no signed row.

    In the second an epoch has five batches, so a process idles.
    """
    flags = [NO_DROPOUT, tasks, "--cpu --precision fp32 --adam-eps 1e-4 --validate-interval 9 --batch-size-valid 8"]
    one = train(noisy, tmp_path / "one", flags, "--update-freq 2 --max-update 8")
    train(noisy, tmp_path / "two", flags, "--distributed-world-size 2 --max-update 4 --disable-validation")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    launch = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "WORLD_SIZE": "2"}  # what torchrun sets
    command = train_command(noisy, tmp_path / "two", flags, "--max-update 8")
    with started("env RANK=1", [f"{name}={value}" for name, value in launch.items()], command) as second:
        two = run(command, env=launch | {"RANK": "0"})
        assert second.wait(60) == 0
    assert "Loaded checkpoint" in two
    assert_same_weights(tmp_path / "one" / LAST, tmp_path / "two" / LAST, 1e-5)
    for key in ("valid_bleu", "valid_sign2text_loss"):
        assert float(logged(two, "valid")[-1][key]) == pytest.approx(float(logged(one, "valid")[-1][key]), abs=2e-4)


def test_two_processes_score_dev_as_one_does(data, trained):
    early = min(trained.glob("checkpoint.best_*"))
    flags = [
        "fairseq-validate",
        data,
        PLUGIN,
        "--cpu --path",
        early,
        "--batch-size 5 --log-format json --valid-lenpen -9",
    ]
    one, two = (logged(run(flags, "--distributed-world-size", count), "valid")[-1] for count in (1, 2))
    assert 0 < float(one["valid_bleu"]) < 100
    assert two["valid_bleu"] == one["valid_bleu"]


def test_ctrl_c_stops_the_workers_and_a_second_run_is_refused(noisy, tmp_path):
    flags = "--num-workers 2 --disable-validation --save-interval 9999"
    with started(train_command(noisy, tmp_path, flags), "--log-interval 200") as process:
        wait_for(process, "Start iterating")
        assert "another run is writing here" in train(noisy, tmp_path, flags, fails=True)
        os.killpg(process.pid, signal.SIGINT)
        assert process.communicate(timeout=20)[1].splitlines()[-1] == "interrupted"
        deadline = time.monotonic() + 5
        while running_in_group(process.pid):
            assert time.monotonic() < deadline


def test_a_checkpoint_that_runs_code_is_refused_everywhere(data, trained, tmp_path):
    evil, unsafe = tmp_path / LAST, {"TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1"}
    torch.save(torch.load(trained / LAST, weights_only=True) | {"more": RunsCode(tmp_path / "ran")}, evil)
    for message in (
        train(data, tmp_path, fails=True, env=unsafe),
        generate(data, evil, fails=True, env=unsafe),
        run("fairseq-validate", data, PLUGIN, "--batch-size 8 --path", evil, fails=True, env=unsafe),
        sltunet("translate", evil, input="A", fails=True),
        sltunet("export", evil, tmp_path / "model", fails=True),
        sltunet("report", tmp_path, fails=True),
    ):
        assert "would run code" in message
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("flag", ["--restore-file", "--init-from"])
def test_a_missing_start_is_an_error(noisy, tmp_path, flag):
    assert "lost.pt: no such file" in train(noisy, tmp_path, "--max-update 1", flag, tmp_path / "lost.pt", fails=True)
