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
        --max-update 400 --warmup-updates 40 --save-interval-updates 100 --keep-best-checkpoints 2 --log-format json
        --precision fp32"""  # the same on every processor, and faster than bf16 at this size

    def make(folder):
        log = run("sltunet train", data, flags, "--save-dir", folder, "--tensorboard-logdir", folder / "board")
        (folder / "log.txt").write_text(log)

    return once("trained", make)


@pytest.fixture(scope="session")
def model(trained):
    return trained / "model"


@pytest.fixture(scope="session")
def translators(once, toy):
    """Small random pretrained models, with a tokenizer that also knows words outside the toy corpus."""
    transformers = pytest.importorskip("transformers")
    words = sorted({*(toy / "mt.target").read_text().split(), "unused", "words"})
    units = [(unit, -1.0) for unit in ("▁", *(f"▁{word}" for word in words))] + [
        (letter, -5.0) for letter in "abcdefghijklmnopqrstuvwxyz-,"
    ]

    def make(folder):
        torch.manual_seed(1)
        specials = [(name, 0.0) for name in ("<s>", "<pad>", "</s>", "<unk>")]
        tokenizer = transformers.MBartTokenizer(
            vocab=[*specials, *units, ("de_DE", 0.0), ("zh_CN", 0.0), ("en_XX", 0.0), ("<mask>", 0.0)]
        )
        sizes = {
            f"{side}_{name}": size
            for side in ("encoder", "decoder")
            for name, size in (("layers", 1), ("attention_heads", 2), ("ffn_dim", 32))
        }
        config = transformers.MBartConfig(
            vocab_size=len(tokenizer), d_model=32, scale_embedding=True, init_std=0.3, **sizes
        )
        models = {"mbart": (transformers.MBartForConditionalGeneration(config), tokenizer)}
        models["mbart"][0].final_logits_bias.normal_()
        tokenizer = transformers.T5Tokenizer(vocab=[*specials[1:], *units], extra_ids=0)
        for name, tied in (("t5", True), ("untied-t5", False)):
            sizes = {"d_model": 32, "d_kv": 8, "d_ff": 32, "num_layers": 1, "num_heads": 2, "initializer_factor": 3.0}
            config = transformers.T5Config(
                vocab_size=len(tokenizer), tie_word_embeddings=tied, decoder_start_token_id=0, **sizes
            )
            models[name] = transformers.T5ForConditionalGeneration(config), tokenizer
            if not tied:  # as in T5 1.1, Flan-T5 and mT5
                models[name][0].lm_head.weight = torch.nn.Parameter(torch.randn(len(tokenizer), 32))
        for name, parts in models.items():
            for part in parts:
                part.save_pretrained(folder / name)

    return once("translators", make)


@pytest.fixture(scope="session")
def toy_videos(once):
    """A toy corpus of 200 + 10 + 10 sentences, with a video for each."""
    videos = pytest.importorskip("videos")

    def make(folder):
        sltunet("demo-corpus", folder, "--sentences 200")
        for table in folder.glob("*.tsv"):
            for name, _, glosses, _ in (line.split("\t") for line in table.read_text().splitlines()[1:]):
                videos.write_video(folder / f"{name}.mp4", videos.signed(glosses, 10))

    return once("toy_videos", make)
