import os

os.environ.setdefault("OMP_NUM_THREADS", "1")  # tests run side by side

import fcntl
from pathlib import Path

import pytest
import torch
from helpers import prepare_toy, run, sltunet
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a GPU")


@pytest.fixture(scope="session")
def shared():
    if not os.environ.get("SLTUNET_TEST_DATA"):
        pytest.skip("SLTUNET_TEST_DATA is not set")
    return Path(os.environ["SLTUNET_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def once(tmp_path_factory):
    """Make a folder once for all test processes."""
    base = tmp_path_factory.getbasetemp()
    base = base.parent if os.environ.get("PYTEST_XDIST_WORKER") else base

    def made(name, make):
        with (base / f"{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (base / name).exists():
                make(base / name)
        return base / name

    return made


@pytest.fixture(scope="session")
def toy(once):
    return once("toy", lambda folder: sltunet("demo-corpus", folder, "--sentences 620"))  # 31 dev rows, a prime


@pytest.fixture(scope="session")
def data(once, toy):
    mt = toy / "mt.source", toy / "mt.target"
    return once("data", lambda folder: prepare_toy(toy, folder, "--mt", *mt, "--mt-dev", *mt))


@pytest.fixture(scope="session")
def trained(once, data):
    """A run that has learned all five tasks."""
    flags = """--preset cpu --no-tune --embed-dim 48 --ffn-dim 96 --shared-layers 1 --decoder-layers 2 --lr 6e-3
        --tasks sign2text,sign2gloss,gloss2text,text2gloss,mt --mt-ratio 1 --bpe-dropout 0 --batch-size 32 --dropout 0
        --max-update 400 --warmup-updates 40 --save-interval-updates 100 --keep-best-checkpoints 2 --log-format json"""

    def make(folder):
        log = run("sltunet train", data, flags, "--save-dir", folder, "--tensorboard-logdir", folder / "board")
        (folder / "log.txt").write_text(log)

    return once("trained", make)


@pytest.fixture(scope="session")
def model(trained):
    return trained / "model"
