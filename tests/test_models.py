"""Exported models and the Python API."""

import json
import os
import re
import shutil
import sys
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import h5py
import numpy as np
import pytest
import torch
from helpers import NO_DROPOUT, generate, printed, sltunet, train

import sltunet_fairseq
from sltunet_fairseq import UserError
from sltunet_fairseq.data.prepared import Corpus
from sltunet_fairseq.files import read_lines
from sltunet_fairseq.nn.network import Clock
from sltunet_fairseq.nn.sltunet import Sltunet
from sltunet_fairseq.saved.bounds import loops
from sltunet_fairseq.saved.model_files import load_model
from sltunet_fairseq.saved.runs import average
from sltunet_fairseq.search.options import Hypothesis, SearchOptions
from sltunet_fairseq.search.timing import GlossSpan, gloss_spans
from sltunet_fairseq.search.translator import Request, _as_text
from sltunet_fairseq.tasks import Task
from sltunet_fairseq.text.learn import learn_vocabulary

STORED = Path(__file__).parent / "stored"


@pytest.fixture(scope="module")
def clips(toy):
    with h5py.File(toy / "dev.h5") as file:
        return [file[f"dev-{row}"][()] for row in range(len(file))]


def test_averaging(trained):
    paths = [*trained.glob("checkpoint.best_*"), trained / "model"]
    exactly = {"atol": 0, "rtol": 0}
    torch.testing.assert_close(average(paths).weights, average(paths[::-1]).weights, **exactly)
    torch.testing.assert_close(average(paths[:1] * 3).weights, load_model(paths[0]).weights, **exactly)
    first, second, mean = (load_model(path).weights["embedding"] for path in paths)
    torch.testing.assert_close(mean, (first + second) / 2)
    with pytest.raises(UserError, match="differ in architecture"):
        average([paths[0], STORED / "v1/model"])


def test_an_exported_model_needs_nothing_else(trained, tmp_path):
    sltunet("export", trained, tmp_path / "first")
    moved = (tmp_path / "first").rename(tmp_path / "moved")
    card = json.loads((moved / "model.json").read_text())
    (moved / "model.json").write_text(json.dumps(card | {"data": "/gone"}))
    assert (
        sltunet("translate", moved, "-", input="today north rain\r\n\r\n")
        == "there will be some rain in the north today\n\n"
    )
    assert "already exists" in sltunet("export", trained, moved, fails=True)
    (moved / "model.json").write_text(json.dumps(card | {"version": card["version"] + 1}))
    assert "upgrade sltunet_fairseq" in sltunet("translate", moved, input="A", fails=True)


def test_every_kind_of_input_gives_the_same_output(toy, data, model, clips, tmp_path):
    loaded = sltunet_fairseq.load(model)
    expected = loaded.translate(toy / "dev.h5")
    with h5py.File(tmp_path / "rows.h5", "w") as file:
        file.update({str(row): clip for row, clip in enumerate(clips)})
    (tmp_path / "folder").mkdir()
    for row, clip in enumerate(clips):
        np.save(tmp_path / f"folder/{row}.npy", clip)
    for inputs in (clips, list(map(torch.tensor, clips)), str(tmp_path / "rows.h5"), tmp_path / "folder"):
        assert loaded.translate(inputs) == expected
    assert loaded.translate(clips[3]) == loaded.translate([str(tmp_path / "folder/3.npy")]) == [expected[3]]
    assert loaded.translate([clips[3], clips[3]], batch_size=1) == loaded.translate([clips[3], clips[3]])
    assert loaded.translate([]) == []
    assert (
        loaded.score(clips, data / "dev.text").values
        == sltunet_fairseq.score(expected, data / "dev.text", "sacrebleu").values
    )


def test_a_table_in_another_order_than_its_features_gets_the_same_score(toy, data, model, tmp_path):
    header, *rows = read_lines(toy / "dev.tsv")
    (tmp_path / "dev.tsv").write_text("\n".join([header, *rows[::-1]]))
    splits = [[f"--{name}", tmp_path / "dev.tsv", f"--{name}-features", toy / "dev.h5"] for name in ("train", "dev")]
    sltunet("prepare", tmp_path / "data", splits)
    for name, flags in (("plain", ""), ("json", "--json")):
        (tmp_path / name).write_text(sltunet("translate", model, toy / "dev.h5", flags))
    expected = sltunet_fairseq.score(tmp_path / "plain", data / "dev.text", "sacrebleu")
    for references in (tmp_path / "dev.tsv", tmp_path / "data/dev.text"):
        assert sltunet_fairseq.load(model).score(toy / "dev.h5", references).values == pytest.approx(expected.values)
        assert sltunet_fairseq.score(tmp_path / "json", references, "sacrebleu").values == pytest.approx(
            expected.values
        )
        assert "with --json" in sltunet("score", tmp_path / "plain", references, "--protocol sacrebleu", fails=True)


@pytest.mark.parametrize("options", [{}, {"ctc_weight": 0.4}, {"ctc_weight": 1}, {"ctc_weight": 1, "beam": 1}])
def test_every_search_recognises(data, model, clips, options):
    assert sltunet_fairseq.load(model).score(clips, data / "dev.gloss", "sign2gloss", **options)["wer"] < 8


def test_json_lines_have_ids_candidates_and_spans(toy, model, clips):
    for task in ("sign2gloss", "sign2text", "cascade"):
        rows = [
            json.loads(line)
            for line in sltunet("translate", model, toy / "dev.h5", "--json --nbest 2 --task", task).splitlines()
        ]
        assert [row["id"] for row in rows] == [f"dev-{number}" for number in range(31)]
        for row, clip in zip(rows, clips, strict=True):
            assert row["nbest"][0] == {"text": row["text"], "score": row["score"]}
            assert row["nbest"][1]["score"] < row["score"] < 0
            assert task != "sign2gloss" or [span["gloss"] for span in row["glosses"]] == row["text"].split()
            assert (row["glosses"][0]["start"], row["glosses"][-1]["end"]) == (0, len(clip))
            assert all(first["end"] == second["start"] for first, second in pairwise(row["glosses"]))


def test_spans_follow_the_signing():
    vocabulary = learn_vocabulary(["RAIN SUN"] * 3, [])
    rain, sun, end = vocabulary.encode(["RAIN SUN"], "gloss")[0]
    blank = len(vocabulary)
    log_probs = np.log(np.eye(blank + 1)[[blank, rain, blank, blank, sun, blank, end]] + 1e-3)  # the first is the tag's
    assert gloss_spans(log_probs, Clock(offset=1), None, vocabulary, 11, 2) == [
        GlossSpan("RAIN", 0, 4),
        GlossSpan("SUN", 4, 11),
    ]


@pytest.mark.parametrize(
    ("inputs", "task", "message"),
    [
        (np.ones((9, 7)), None, "is 7 wide, but the model takes 24"),
        (np.ones((24, 9)), None, "is transposed"),
        (np.full((9, 24), np.nan), None, "NaN"),
        (np.ones((9, 24)), "gloss2text", "takes text, but the input is features"),
        ("lost.h5", None, "lost.h5: no such file"),
        (["A" * 4001], None, "the limit is 4,000"),
        ("clip.mp4", None, "reads features, not videos"),
    ],
)
def test_bad_input(model, inputs, task, message):
    with pytest.raises(UserError, match=message):
        sltunet_fairseq.load(model).translate(inputs, task)


def test_a_hub_id_is_downloaded(model, monkeypatch):
    hub = SimpleNamespace(snapshot_download=lambda name, allow_patterns: {"someone/signs": model}[name])
    monkeypatch.setitem(sys.modules, "huggingface_hub", hub)
    assert "cascade" in sltunet_fairseq.load("someone/signs").tasks
    with pytest.raises(UserError, match="the Hub does not serve it"):
        sltunet_fairseq.load("someone/else")


def test_tuning_is_stored_and_used(data, model, tmp_path):
    shutil.copytree(model, tmp_path / "model")
    assert "sign2gloss: ctc_weight" in sltunet("tune", tmp_path / "model", data)
    card = json.loads((tmp_path / "model/model.json").read_text())
    assert set(card["search"]["sign2gloss"]) == {"lenpen", "ctc_weight"}
    card["search"]["sign2text"]["lenpen"] = -9
    (tmp_path / "model/model.json").write_text(json.dumps(card))
    short = printed(generate(data, tmp_path / "model"))
    assert short == sltunet_fairseq.load(model).translate(Corpus(data).split("dev").features.path, lenpen=-9)
    assert short != read_lines(data / "dev.text")


def test_a_warm_start_on_another_vocabulary_and_width(toy, model, clips, tmp_path):
    (tmp_path / "table").write_text((toy / "dev.tsv").read_text().replace("rain", "drizzle"))
    with h5py.File(tmp_path / "f.h5", "w") as file:
        file.update({str(row): clip[:, :10] for row, clip in enumerate(clips)})
    sltunet(
        "prepare",
        tmp_path / "data",
        [[f"--{name}", tmp_path / "table", f"--{name}-features", tmp_path / "f.h5"] for name in ("train", "dev")],
    )
    log = train(tmp_path / "data", tmp_path / "run", "--max-update 1 --lr 1e-9 --init-from", model)
    assert re.search(r"kept \d+ of \d+ units in embedding", log)
    assert "not taken from there: front_end.mean, front_end.deviation, front_end.project.weight\n" in log
    tuned = sltunet_fairseq.load(tmp_path / "run/checkpoint_last.pt")
    assert tuned.translate("TODAY NORTH SNOW") == ["there will be some snow in the north today"]


def test_back_translation(data, model, tmp_path):
    held_out = read_lines(data / "dev.text")[0].capitalize()
    pairs = zip(read_lines(data / "train.gloss"), read_lines(data / "train.text"), strict=True)
    gloss, text = next(pair for pair in pairs if pair[1] not in read_lines(data / "dev.mt.target"))
    (tmp_path / "text").write_text(f"{text}\n\n{held_out}.\n")
    assert "left out 1 lines" in sltunet("back-translate", model, tmp_path / "text", data, tmp_path / "more")
    split = Corpus(tmp_path / "more").split("train")
    assert (len(split.mt_sizes), split.mt["foreign"][620]) == (621, gloss.lower())
    assert split.clip(0).shape == Corpus(data).split("train").clip(0).shape


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_what_each_version_stored_still_opens(version, tmp_path):
    stored = STORED / version
    expected = read_lines(stored / "dev.output")
    assert printed(generate(stored / "data", stored / "run/checkpoint_last.pt")) == expected
    assert [
        each.text
        for each in sltunet_fairseq.load(stored / "model").decode_split(
            Corpus(stored / "data").split("dev"), "sign2text"
        )
    ] == expected
    shutil.copytree(stored / "run", tmp_path / "run")
    flags = {"v1": "", "v2": NO_DROPOUT}[version]
    assert "@ 150 updates)" in train(stored / "data", tmp_path / "run", flags, "--max-update 151")


def test_a_stored_model_of_poses_still_reads_them():
    (result,) = sltunet_fairseq.load(STORED / "v2/poses/model").decode(STORED / "v2/poses/clip.pose")
    assert (result.text, result.score) == ("go in down", pytest.approx(-0.30697, abs=1e-4))


def test_outputs_are_bounded_by_what_training_saw_and_never_loop(data, model, clips):
    loaded, longest = sltunet_fairseq.load(model), max(len(line.split()) for line in read_lines(data / "train.text"))
    rambling = loaded.translate(clips[:6], lenpen=9, max_len_a=1, max_len_b=50, allow_loops=True)
    assert any(map(loops, rambling))
    assert not any(map(loops, loaded.translate(clips[:6], lenpen=9, max_len_a=1, max_len_b=50)))
    assert (
        max(len(line.split()) for line in loaded.translate(clips[:6], lenpen=9)) < 3 * longest < max(map(len, rambling))
    )


def test_an_nbest_list_holds_each_sentence_once():
    loaded = sltunet_fairseq.load(STORED / "v1/model")
    vocabulary = loaded.card.vocabulary
    spellings = [
        vocabulary.encode([line], "text", np.array([rate]), np.random.default_rng(0))[0].tolist()
        for line, rate in (("rain", 0), ("rain", 0.9), ("snow", 0))
    ]
    assert spellings[0] != spellings[1]
    request = Request(loaded.translator.members, Task.SIGN2TEXT, SearchOptions(nbest=2), [], [])
    assert [each.text for each in _as_text([Hypothesis(units, 0, []) for units in spellings], request)] == [
        "rain",
        "snow",
    ]


def test_ids_are_matched_or_refused_and_line_numbers_are_none(toy, data, model, tmp_path):
    loaded = sltunet_fairseq.load(model)
    with pytest.raises(UserError, match="lacks the id"):
        loaded.score(toy / "test.h5", toy / "dev.tsv")
    rows = [line.split("\t") for line in read_lines(toy / "dev.tsv")[1:]]
    (tmp_path / "t.tsv").write_text(
        "id\ttext\n" + "".join(f"{30 - number}\t{row[3]}\n" for number, row in enumerate(rows))
    )
    (tmp_path / "out").write_text(sltunet("translate", model, data / "dev.gloss", "--json"))
    assert sltunet_fairseq.score(tmp_path / "out", tmp_path / "t.tsv", "sacrebleu")["bleu4"] > 90


def test_translate_knows_a_table_and_refuses_other_files(toy, data, model, tmp_path):
    rows = [json.loads(line) for line in sltunet("translate", model, toy / "dev.tsv", "--json").splitlines()]
    assert [row["id"] for row in rows] == read_lines(data / "dev.id")
    assert [row["text"] for row in rows] == sltunet("translate", model, data / "dev.gloss").splitlines()
    elan = Path(__file__).parent / "cases/elan-time-origin/talk.eaf"
    assert "talk.eaf" in sltunet("translate", model, elan, fails=True)


def test_typed_text_opens_no_file(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "RAIN").write_text("TODAY NORTH SNOW\nTODAY NORTH FOG\n")
    loaded = sltunet_fairseq.load(model)
    assert [len(loaded.translate(inputs)) for inputs in ("RAIN", sltunet_fairseq.Line("RAIN"), ["RAIN"])] == [2, 1, 1]


def test_loading_leaves_the_process_as_it_was(model, monkeypatch):
    monkeypatch.delenv("LRU_CACHE_CAPACITY", raising=False)
    torch.backends.cuda.enable_cudnn_sdp(True)
    sltunet_fairseq.load(model).translate("TODAY NORTH RAIN")
    assert "LRU_CACHE_CAPACITY" not in os.environ
    assert torch.backends.cuda.cudnn_sdp_enabled()
    assert "choose cpu, or cuda" in sltunet("translate", model, "--device mps", input="A", fails=True)


def test_a_search_keeps_to_its_batch_size_and_halves_what_does_not_fit(model, clips, monkeypatch):
    loaded, sizes, encode = sltunet_fairseq.load(model), [], Sltunet.encode
    expected = loaded.translate(clips)

    def short_of_memory(network, batch):
        sizes.append(len(batch))
        if len(batch) > 5:
            raise torch.OutOfMemoryError
        return encode(network, batch)

    monkeypatch.setattr(Sltunet, "encode", short_of_memory)
    assert loaded.translate(clips) == expected
    sizes.clear()
    loaded.decode(clips, batch_size=3)
    assert max(sizes) == 3
    sizes.clear()
    loaded.translate(clips, max_len_b=4000, lenpen=0)  # the cache of a longer search leaves room for fewer sentences
    assert max(sizes) == 4
