"""The prepared folder: what replacing it touches, what it notices, and what is too large for it."""

import os
import shutil
import tracemalloc
from pathlib import Path
from types import SimpleNamespace

import h5py
import numpy as np
import pytest
import torch
from helpers import ROOT, sltunet

from sltunet_fairseq.api.back_translation import back_translate
from sltunet_fairseq.data.prepared import Corpus
from sltunet_fairseq.errors import UserError
from sltunet_fairseq.limits import MAX_UNITS
from sltunet_fairseq.text.learn import learn_vocabulary

DATA, VERSION_1 = Path("data"), ROOT / "tests/stored/v1/data"
CLIPS = np.random.default_rng(0).standard_normal((3, 1000, 256), np.float32)  # too large for samples to cover


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("t.csv").write_text("id,gloss,text\na,A,one\nb,B,two\nc,C,three\n")
    write_features("f.h5")


def write_features(name, **attributes):
    with h5py.File(name, "w") as file:
        file.update(zip("abc", CLIPS, strict=True))
        file.attrs.update(attributes)


def prepare(*flags, folder="data", table="t.csv", train="f.h5", dev=None, fails=False):
    files = f"--train {table} --dev {table} --train-features {train} --dev-features {dev or train}"
    return sltunet("prepare", folder, files, *flags, fails=fails)


def change_one_value():
    with h5py.File("f.h5", "r+") as file:
        file["b"][510, 7] += 1


def trim_one_clip():
    with h5py.File("f.h5", "r+") as file:
        del file["b"]
        file["b"] = CLIPS[1][:-5]


@pytest.mark.parametrize("version", [1, 2])
def test_overwrite_replaces_only_our_own_files(version):
    shutil.copytree(VERSION_1, DATA) if version == 1 else prepare("--copy-features --test t.csv --mt t.csv t.csv")
    (DATA / "run").mkdir()
    for name in ("run/checkpoint_last.pt", "notes.txt", "train.tsv", "train.clips.tsv"):
        shutil.copy("t.csv", DATA / name)
    shutil.copy("f.h5", DATA / "train.h5")
    assert "add --overwrite" in prepare(fails=True)
    prepare("--overwrite", table="data/train.tsv", train="data/train.h5")
    ours = {f"{split}.{suffix}" for split in ("train", "dev") for suffix in ("id", "gloss", "text", "index")}
    theirs = {"run", "notes.txt", "train.tsv", "train.clips.tsv", "train.h5"}
    assert set(os.listdir(DATA)) == ours | theirs | {"corpus.json", "vocabulary.json"}
    assert (DATA / "run/checkpoint_last.pt").exists()
    np.testing.assert_array_equal(Corpus(DATA.rename("moved")).split("dev").clip(1), CLIPS[1])


def test_foreign_files_are_never_replaced():
    DATA.mkdir()
    (DATA / "corpus.json").write_text('{"name": "mine"}')
    assert "not a sltunet prepared folder" in prepare("--overwrite", fails=True)
    assert (DATA / "corpus.json").read_text() == '{"name": "mine"}'
    prepare(folder="ours")
    Path("ours/test.text").write_text("mine")
    assert "is not ours" in prepare("--overwrite --test t.csv", folder="ours", fails=True)
    assert Path("ours/test.text").read_text() == "mine"


def test_folders_are_written_through_links():
    for name in ("data", "toy"):
        Path("disk", name).mkdir(parents=True)
        Path(name).symlink_to(f"disk/{name}")
    prepare()
    prepare("--overwrite --stride 2")
    sltunet("demo-corpus toy --sentences 20")
    assert DATA.is_symlink() and Path("toy").is_symlink() and Path("disk/toy/train.tsv").exists()
    assert len(Corpus(Path("disk/data")).split("dev").clip(0)) == 500


@pytest.mark.parametrize("version", [1, 2])
def test_back_translation_copies_only_our_own_files(version):
    shutil.copytree(VERSION_1, DATA) if version == 1 else prepare()
    (DATA / "notes.txt").write_text("mine")
    Path("more").write_text("four\n")
    Path("disk").mkdir()
    Path("new").symlink_to("disk")
    model = SimpleNamespace(decode=lambda lines, *_, **__: [SimpleNamespace(text="D") for _ in lines])
    back_translate(model, Path("more"), DATA, Path("new"), print)
    old, new = Corpus(DATA).split("train"), Corpus(Path("disk")).split("train")
    assert (new.mt["foreign"][:][-1], new.mt["text"][:][-1]) == ("d", "four")
    np.testing.assert_array_equal(new.clip(1), old.clip(1))
    assert not Path("disk/notes.txt").exists()


@pytest.mark.parametrize("change", [change_one_value, trim_one_clip])
def test_a_changed_clip_is_noticed_on_opening_and_while_reading(change):
    prepare()
    in_training = Corpus(DATA).split("train")
    os.utime("f.h5", (1, 1))  # as copying does; the content is the same
    np.testing.assert_array_equal(in_training.clip(1), Corpus(DATA).split("dev").clip(1))
    change()
    with pytest.raises(UserError, match="has changed since it was prepared"):
        in_training.clip(1)
    with pytest.raises(UserError, match="has changed since it was prepared"):
        Corpus(DATA).split("train")


def test_version_1_notices_features_that_are_replaced_while_reading():
    shutil.copytree(VERSION_1, DATA)
    in_training = Corpus(DATA).split("train")
    (DATA / "train.features").write_bytes((DATA / "train.features").read_bytes()[::-1])
    with pytest.raises(UserError, match="has changed"):
        in_training.clip(0)


def test_edited_text_is_noticed():
    prepare()
    (DATA / "dev.text").write_text("one\nthree\ntwo\n")
    with pytest.raises(UserError, match=r"dev\.text: has been edited"):
        Corpus(DATA).split("dev")


def test_a_replaced_video_is_noticed():
    pytest.importorskip("av")
    case = ROOT / "tests/cases/ids-with-suffix-or-folder"
    shutil.copytree(case / "videos", "videos")
    Path("t.csv").write_text("id,gloss\nclip1,A\n")
    sltunet("prepare data --train t.csv --dev t.csv --videos videos")
    assert len(Corpus(DATA).split("train")) == 1
    shutil.copy("videos/clip2.mp4", "videos/clip1.mp4")
    with pytest.raises(UserError, match=r"clip1\.mp4: has changed"):
        Corpus(DATA).split("train")


def test_the_fingerprint_follows_the_content_alone():
    def prepared(*flags):
        prepare("--overwrite", *flags)
        return Corpus(DATA).fingerprint

    first = prepared()
    write_features("f.h5")
    assert prepared() == prepared("--copy-features") == Corpus(DATA.rename("moved")).fingerprint == first
    others = [prepared("--stride 2"), prepared("--vocab-size 18"), prepared("--mt-dev t.csv t.csv")]
    change_one_value()
    others.append(prepared())
    assert len({first, *others}) == 5

    shutil.copytree(VERSION_1, "old")
    assert Corpus(Path("old")).fingerprint == Corpus(VERSION_1).fingerprint
    Path("old/dev.text").write_text(Path("old/dev.text").read_text().upper())
    assert Corpus(Path("old")).fingerprint != Corpus(VERSION_1).fingerprint


def test_the_features_extractor_is_recorded_and_must_be_one():
    write_features("one.h5", extractor="1"), write_features("two.h5", extractor="2")
    assert "was made by another extractor" in prepare(train="one.h5", dev="two.h5", fails=True)
    prepare(train="one.h5")
    assert (Corpus(DATA).extractor, Corpus(VERSION_1).extractor) == ("1", "")


@pytest.mark.parametrize("name", ["long.h5", "a.npy", "long.npz", "folder", "folder/a.pt"])
def test_a_clip_of_a_million_steps_is_refused_unloaded(name):
    shape = (1_000_000, 8)
    Path("t.csv").write_text("id,gloss\na,A\n")
    Path("folder").mkdir()
    with h5py.File("long.h5", "w") as file:
        file.create_dataset("a", shape, "f4", chunks=True)
    np.lib.format.open_memmap("a.npy", "w+", "f4", shape)
    np.savez("long.npz", a=np.zeros(shape, "f4")) if name == "long.npz" else torch.save(
        torch.zeros(shape), "folder/a.pt"
    )
    tracemalloc.start()
    message = prepare(train=name, fails=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "line 2): has 1,000,000 steps; the limit is 4,096" in message
    assert peak < 16e6  # half of the clip


def test_a_sentence_of_too_many_units_is_refused():
    text = "".join(chr(0x4E00 + number % 900) for number in range(3000))
    Path("t.csv").write_text(f"id,gloss,text\na,A,{text}\n", encoding="utf-8")
    assert "t.csv, line 2: 6,001 subword units; the limit is 4,096" in prepare("--vocab-size 906", fails=True)


def test_bpe_dropout_cannot_pass_the_limit():
    line = "你好" * 1500
    vocabulary = learn_vocabulary(["A"], [line])
    [ids] = vocabulary.encode([line], "text", np.array([0.9]), np.random.default_rng(0))
    assert len(ids) <= MAX_UNITS and vocabulary.decode(ids, "text") == line
    with pytest.raises(UserError, match="6,001 subword units"):
        vocabulary.encode(["再" * 3000], "text")
