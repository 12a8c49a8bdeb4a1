"""Every recipe, at a tiny size, on files laid out as its corpus is distributed."""

import gzip
import json
import pickle
import shutil

import h5py
import pytest
import torch
from helpers import ROOT, run
from test_tables import write_eaf

from sltunet_fairseq.files import read_lines

TINY = "--max-update 2 --batch-size 8 --valid-beam 1 --embed-dim 16 --ffn-dim 16 --shared-layers 1 --decoder-layers 1"


@pytest.fixture(scope="module")
def splits(toy):
    """Four rows of (id, signer, gloss, text) for each split."""
    return {
        name: [line.split("\t") for line in read_lines(toy / f"{name}.tsv")[1:5]] for name in ("train", "dev", "test")
    }


def start(name, tmp_path, *arguments, fails=False, **variables):
    usual = {"WORK": tmp_path / "my work", "CORPUS": tmp_path, "TRAIN_FLAGS": TINY, "SPLITS": "train dev"}
    environment = {key: str(value) for key, value in (usual | variables).items()}
    return run(ROOT / f"examples/{name}/run.sh", *arguments, env=environment, cwd=tmp_path, fails=fails)


def recipe(name, tmp_path, *arguments, **variables):
    table = start(name, tmp_path, *arguments, **variables)
    results = read_lines(tmp_path / "my work/results.txt")
    assert all(" = " in line for line in results)
    assert start(name, tmp_path, *arguments, **variables).splitlines() == results  # a second run only prints the table
    assert table.endswith("\n".join(results) + "\n")
    return results


def features_by_row(toy, splits, tmp_path):
    for name, rows in splits.items():
        with h5py.File(toy / f"{name}.h5") as source, h5py.File(tmp_path / f"{name}.h5", "w") as target:
            target.update({str(number): source[row[0]][()] for number, row in enumerate(rows)})
    return tmp_path / "SPLIT.h5"


def test_phoenix(toy, splits, tmp_path):
    (tmp_path / "annotations/manual").mkdir(parents=True)
    for name, rows in splits.items():
        lines = [f"{clip}|{clip}/1/*.png|-1|-1|{signer}|{gloss}|{text}\n" for clip, signer, gloss, text in rows]
        (tmp_path / f"annotations/manual/PHOENIX-2014-T.{name}.corpus.csv").write_text(
            "".join(["name|video|start|end|speaker|orth|translation\n", *lines])
        )
    mt = {"MT_SOURCE": toy / "mt.source", "MT_TARGET": toy / "mt.target"}
    results = recipe("phoenix2014t", tmp_path, FEATURES=features_by_row(toy, splits, tmp_path), **mt)
    assert [line.split()[1] for line in results] == ["sign2gloss", "gloss2text", "sign2text", "cascade"]
    assert "(phoenix2014t-wer|" in results[0]
    assert "(phoenix2014t|" in results[3]


def test_csl_daily(toy, splits, tmp_path):
    (tmp_path / "sentence_label").mkdir()
    info = [
        {"name": row[0], "label_gloss": ["他", "今天"], "label_char": list("他今年四岁。")}
        for rows in splits.values()
        for row in rows
    ]
    (tmp_path / "sentence_label/csl2020ct_v2.pkl").write_bytes(pickle.dumps({"info": info}))
    (tmp_path / "sentence_label/split_1.txt").write_text(
        "name|split\n" + "".join(f"{row[0]}|{name}\n" for name, rows in splits.items() for row in rows)
    )
    results = recipe(
        "csl_daily",
        tmp_path,
        FEATURES=features_by_row(toy, splits, tmp_path),
        SPLITS="train dev test",
        TASKS="sign2text",
    )
    assert [(line.split()[0], "(csl-daily|" in line) for line in results] == [("dev", True), ("test", True)]


def test_dgs3t_from_its_videos(splits, tmp_path):
    pytest.importorskip("torchvision")
    videos = pytest.importorskip("videos")
    for name, rows in splits.items():
        sentences = [(1000 * number, 1000 * number + 900, row[3]) for number, row in enumerate(rows)]
        signs = [(start + 100, start + 300, "REGEN1A") for start, _, _ in sentences]
        write_eaf(tmp_path / f"{name}.eaf", {"Deutsche_Übersetzung_B": sentences, "Lexem_Gebärde_r_B": signs})
        videos.write_video(tmp_path / f"{name}_1b1.mp4", videos.signed("A B C D", 50), rate=50)
    (tmp_path / "split.json").write_text(json.dumps({name: [name] for name in splits}))
    small = "--weights none --resnet resnet18 --resnet-stages 1 --hidden-dim 16 --image-size 14 --max-epoch 1"
    recipe("dgs3t", tmp_path, SPLIT_FILE=tmp_path / "split.json", EXTRACTOR_FLAGS=small, COPIES=1, TASKS="cascade")
    assert (tmp_path / "my work/model/extractor/model.json").is_file()


def test_custom_reuses_only_what_still_fits(toy, tmp_path):
    corpus = shutil.copytree(toy, tmp_path / "corpus")
    variables = {"CORPUS": corpus, "FEATURES": toy / "SPLIT.h5", "TASKS": "sign2text"}
    (result,) = recipe("custom", tmp_path, **variables)
    assert "(sacrebleu|" in result
    other_flags = start("custom", tmp_path, **variables, TRAIN_FLAGS=f"{TINY} --lr 1", fails=True)
    assert "was trained with --lr" in other_flags
    (corpus / "dev.tsv").write_text((corpus / "dev.tsv").read_text().replace("rain", "snow"))
    assert "was trained on other data" in start("custom", tmp_path, **variables, fails=True)


def test_vl_transfer(toy, splits, translators, tmp_path):
    for name, rows in splits.items():
        records = [
            {"name": f"{name}/{clip}", "gloss": gloss, "text": f"{text} .", "sign": torch.randn(9, 832)}
            for clip, _, gloss, text in rows
        ]
        (tmp_path / f"{name}.pkl").write_bytes(gzip.compress(pickle.dumps(records)))
    small = {
        "TRANSLATOR": translators / "mbart",
        "TRAIN_FLAGS": "--max-update 2 --head-dim 16 --head-ffn-dim 16",
        "TASKS": "sign2text",
    }
    (result,) = recipe("vl_transfer", tmp_path, "phoenix2014t", FEATURES=tmp_path / "SPLIT.pkl", **small)
    assert "(phoenix2014t-stop|" in result
