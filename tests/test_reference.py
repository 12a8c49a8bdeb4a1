"""Against the numbers and outputs of the authors' TensorFlow code."""

import importlib.util
import json

import h5py
import numpy as np
import pytest
import torch
from helpers import generate, printed, run, sltunet, train

from sltunet_fairseq.batch import Batch
from sltunet_fairseq.files import read_lines
from sltunet_fairseq.nn.objective import Objective, ObjectiveConfig
from sltunet_fairseq.saved import authors
from sltunet_fairseq.search.member import Member
from sltunet_fairseq.search.translator import Translator
from sltunet_fairseq.tasks import Task
from sltunet_fairseq.text.cleanup import join_subwords


@pytest.fixture(scope="module")
def reference(shared):
    return shared / "reference_run"


@pytest.fixture(scope="module")
def model(reference):
    vocabulary = authors.read_vocabulary(reference / "vocab.zero.drop", reference / "ende.bpe")
    parameters = json.loads((reference / "model/param.json").read_text())
    return authors.convert(dict(np.load(reference / "weights.npz")), parameters, vocabulary, "reference")


def clips(reference, count):
    with h5py.File(reference / "dev.h5") as file:
        return [file[str(row)][()] for row in range(count)]


def their_ids(reference, units):
    numbers = {unit: index for index, unit in enumerate(read_lines(reference / "vocab.zero.drop"))}
    return np.array([*(numbers.get(unit, 1) for unit in units), 2])


def test_losses(reference, model):
    sources = [their_ids(reference, line.split()[1:]) for line in read_lines(reference / "batch.bpe.en")]
    texts = [their_ids(reference, line.split()) for line in read_lines(reference / "batch.bpe.de")]
    signs, glosses = clips(reference, 12), sources[:12]
    batch = Batch.build(
        signs,
        {Task.SIGN2TEXT: range(12), Task.SIGN2GLOSS: range(12), Task.GLOSS2TEXT: glosses, Task.MT: sources[12:]},
        {Task.SIGN2TEXT: texts[:12], Task.SIGN2GLOSS: glosses, Task.GLOSS2TEXT: texts[:12], Task.MT: texts[12:]},
    )
    batch.ctc_task, batch.ctc_labels = Task.SIGN2TEXT, [model.card.vocabulary.ctc_labels(ids) for ids in glosses]
    with torch.no_grad():
        loss = Objective(ObjectiveConfig())(model.network(), batch)
    sums = {term: float(value) for term, value in loss.sums.items()}
    ours = {
        "total": float(loss.total),
        "sign2text": sums["sign2text"] / 12,
        "sign2text_with_ctc": (sums["sign2text"] + 0.3 * sums["ctc"]) / 12,
        "sign2gloss": sums["sign2gloss"] / 12,
        "gloss2text_and_mt": (sums["gloss2text"] + sums["mt"]) / 16,
    }
    theirs = json.loads((reference / "losses.json").read_text())
    assert ours == pytest.approx(theirs, abs=1e-4)


def test_subwords_equal_subword_nmt(reference, model):
    for name, skip in (("dev.bpe.de", 0), ("dev.bpe.en", 1), ("batch.bpe.de", 0)):
        lines = [line.split()[skip:] for line in read_lines(reference / name)]
        ours = model.card.vocabulary.encode([join_subwords(" ".join(units)) for units in lines], "text")
        assert [ids.tolist() for ids in ours] == [their_ids(reference, units).tolist() for units in lines]


@pytest.mark.parametrize("task", ["sign2text", "sign2gloss", "gloss2text"])
def test_beam_search(reference, model, task):
    glosses = [join_subwords(line).partition(" ")[2] for line in read_lines(reference / "dev.bpe.en")]
    inputs = glosses if task == "gloss2text" else clips(reference, 48)
    found = Translator([Member(model.network(), model.card)]).translate(task, inputs, {})
    theirs = [their_ids(reference, line.split()).tolist() for line in read_lines(reference / f"{task}.txt")]
    assert [best.tokens for best, *_ in found] == theirs


def test_their_checkpoint_imports_decodes_and_fine_tunes(reference, tmp_path):
    if not importlib.util.find_spec("tensorflow"):
        pytest.skip("needs the tensorflow extra")
    files = ["--vocab", reference / "vocab.zero.drop", "--bpe-codes", reference / "ende.bpe"]
    run("sltunet import-model", reference / "model", tmp_path / "model", files)
    splits = [
        [f"--{name}", reference / "dev.bpe", f"--{name}-features", reference / "dev.h5"] for name in ("train", "dev")
    ]
    sltunet("prepare", tmp_path / "data", "--format authors", splits, "--vocab-from", tmp_path / "model")
    theirs = {
        task: list(map(join_subwords, read_lines(reference / f"{task}.txt")))
        for task in ("sign2text", "sign2gloss", "gloss2text")
    }
    for task, lines in theirs.items():
        source = tmp_path / "data/dev.gloss" if task == "gloss2text" else reference / "dev.h5"
        assert sltunet("translate", tmp_path / "model", source, "--task", task).lower().splitlines() == lines
    train(
        tmp_path / "data",
        tmp_path / "run",
        "--max-update 1 --lr 1e-9 --disable-validation --init-from",
        tmp_path / "model",
    )
    their_search = "--max-len-a 1 --max-len-b 50 --allow-loops"  # a fine-tuned model has our bounds
    assert (
        printed(generate(tmp_path / "data", tmp_path / "run/checkpoint_last.pt", their_search)) == theirs["sign2text"]
    )
