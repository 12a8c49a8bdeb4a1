"""A run's folder is reused only by the run that it holds, and delivers the best that it has."""

import json
import shutil

import pytest
import torch
from helpers import NO_DROPOUT, PLUGIN, logged, prepare_toy, run, sltunet, train, weights

import sltunet_fairseq
from sltunet_fairseq.api.delivery import choose_on_dev
from sltunet_fairseq.api.dev_score import Yardstick
from sltunet_fairseq.data.prepared import Corpus
from sltunet_fairseq.metrics.collapse import describe_collapse
from sltunet_fairseq.saved.model_files import load_model
from sltunet_fairseq.saved.runs import best_checkpoints

LAST = "checkpoint_last.pt"
SHORT = """--preset cpu --no-tune --embed-dim 16 --ffn-dim 16 --warmup-updates 1 --max-update 12 --lr 3e-2
    --max-tokens 400 --valid-beam 2"""


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_only_the_same_command_on_the_same_data_is_finished(toy, tmp_path):
    corpus, data, folder = shutil.copytree(toy, tmp_path / "toy"), tmp_path / "data", tmp_path / "data/run"
    prepare_toy(corpus, data)
    command = ["sltunet train", data, SHORT, "--save-dir", folder]
    assert "warning: the model gives nearly one output for all inputs" in run(command).splitlines()[-1]
    before = contents(folder)
    prepare_toy(corpus, data, "--overwrite")
    assert "is finished" in run(command)
    for flags in ("--lr 1e-4", "--seed 2", "--dropout 0.3", "--batch-size 3", "--label-smoothing 0", "--max-update 1"):
        assert flags.split()[0] in run(command, flags, fails=True)
    (corpus / "dev.tsv").write_text((corpus / "dev.tsv").read_text().replace("rain", "snow"))
    prepare_toy(corpus, data, "--overwrite")
    assert "trained on other data" in run(command, fails=True)
    assert "gone or has changed" in sltunet("report", folder, "-o", tmp_path / "report.html", fails=True)
    assert contents(folder) == before


def test_no_new_start_overwrites_a_run(data, tmp_path):
    flags = "--disable-validation --keep-best-checkpoints 2 --max-update"
    train(data, tmp_path / "first", flags, 1)
    train(data, tmp_path / "used", flags, 2)
    before, start = contents(tmp_path / "used"), tmp_path / "first" / LAST
    for new_start in (
        ["--restore-file", start],
        ["--finetune-from-model", start],
        ["--init-from", start],
        "--reset-optimizer",
    ):
        assert "would overwrite" in train(data, tmp_path / "used", flags, 3, new_start, fails=True)
    assert contents(tmp_path / "used") == before

    train(data, tmp_path / "second", flags, 2, "--restore-file", start)
    torch.testing.assert_close(weights(tmp_path / "second" / LAST), weights(tmp_path / "used" / LAST))
    assert "@ 2 updates)" in train(data, tmp_path / "second", flags, 3, "--restore-file", start)  # as a requeued job
    train(data, tmp_path / "third", flags, 2, "--restore-file", start, "--weight-decay 100")
    assert (
        weights(tmp_path / "third" / LAST)["network.embedding"].std() < 0.8 * weights(start)["network.embedding"].std()
    )


def test_a_restart_does_not_inherit_an_earlier_runs_checkpoints(data, trained, tmp_path):
    for kept in best_checkpoints(trained):
        shutil.copy(kept.path, tmp_path)
    assert "holds an earlier run" in train(data, tmp_path, "--max-update 1", fails=True)


def test_resuming_an_extractor_with_another_flip_is_refused(toy_videos, tmp_path):
    sltunet(
        "prepare",
        tmp_path / "data",
        [[f"--{name}", toy_videos / "dev.tsv"] for name in ("train", "dev")],
        "--videos",
        toy_videos,
    )
    small = "--arch smkd --weights none --resnet resnet18 --resnet-stages 1 --hidden-dim 16 --image-size 14"
    command = ["sltunet train", tmp_path / "data", "--preset cpu --no-tune --batch-size 2 --warmup-updates 0", small]
    run(command, "--max-update 1 --save-dir", tmp_path / "run")
    assert "--flip 0.5 (not 0.0)" in run(command, "--max-update 2 --flip 0 --save-dir", tmp_path / "run", fails=True)


def test_a_save_at_an_epochs_end_is_validated_by_the_chosen_score(data, tmp_path):
    flags = """--tasks gloss2text --batch-size 310 --max-update 6 --save-interval-updates 2 --validate-interval 99
        --keep-best-checkpoints 2 --best-checkpoint-metric chrf --lr 3e-2"""
    scores = {
        int(entry["valid_num_updates"]): float(entry["valid_chrf"])
        for entry in logged(train(data, tmp_path, flags), "valid")
    }
    assert list(scores) == [2, 4, 6]
    assert [kept.score for kept in best_checkpoints(tmp_path)] == sorted(scores.values(), reverse=True)[:2]


@pytest.fixture
def spoiled(trained, tmp_path):
    """A run whose second-best checkpoint is far from its best."""
    best, second = best_checkpoints(trained)
    (tmp_path / "run").mkdir()
    shutil.copy(best.path, tmp_path / "run")
    state = torch.load(second.path, weights_only=True)
    state["model"]["network.embedding"] = -state["model"]["network.embedding"]
    torch.save(state, tmp_path / "run" / second.path.name)
    return tmp_path / "run"


def test_an_average_that_is_worse_is_not_delivered(data, spoiled, tmp_path):
    assert "taking the best 1 of 2 checkpoints" in sltunet("export", spoiled, tmp_path / "chosen")
    torch.testing.assert_close(
        load_model(tmp_path / "chosen").weights, load_model(best_checkpoints(spoiled)[0].path).weights
    )
    assert "averaged" in sltunet("export", spoiled, tmp_path / "asked", "--best 2")


@pytest.mark.parametrize(("gap", "count"), [(0.4, 2), (0.6, 1)])
def test_the_papers_average_stays_unless_it_is_clearly_worse(data, spoiled, monkeypatch, gap, count):
    scores = iter([20.0, 20 + gap])
    monkeypatch.setattr(Yardstick, "score", lambda *_: next(scores))
    monkeypatch.setattr(Yardstick, "outputs", lambda *_: [])
    assert len(choose_on_dev(spoiled, Corpus(data), "cpu", print, tolerance=0.5).paths) == count


def test_the_tuned_search_survives_export_and_partial_tuning(data, trained, tmp_path):
    folder = shutil.copytree(trained, tmp_path / "run")
    card = json.loads((folder / "model/model.json").read_text())
    tuned = {"sign2gloss": {"ctc_weight": 0.7, "lenpen": 0.6}, "sign2text": {"lenpen": 1.6}}
    (folder / "model/model.json").write_text(json.dumps(card | {"search": tuned}))
    for name, flags in (("whole", ""), ("best", "--best 1")):
        sltunet("export", folder, tmp_path / name, flags)
        assert load_model(tmp_path / name).card.search == tuned
    sltunet("tune", tmp_path / "whole", data, "--only ctc_weight")
    search = load_model(tmp_path / "whole").card.search
    assert (search["sign2text"], search["sign2gloss"]["lenpen"]) == ({"lenpen": 1.6}, 0.6)


def test_an_export_is_written_through_a_link(model, tmp_path):
    (tmp_path / "disk").mkdir()
    (tmp_path / "link").symlink_to(tmp_path / "disk")
    sltunet("export", model, tmp_path / "link")
    assert (tmp_path / "link").is_symlink()
    assert sltunet_fairseq.load(tmp_path / "disk").tasks == sltunet_fairseq.load(model).tasks


@pytest.mark.parametrize(
    ("outputs", "references", "collapsed"),
    [("aaaaaaaaab", "abcdefghij", True), ("aaaabcdefg", "abcdefghij", False), ("aaaaaaaaab", "aaaaaaaabc", False)],
)
def test_one_output_for_all_is_a_collapse_unless_the_references_agree(outputs, references, collapsed):
    assert bool(describe_collapse(outputs, references)) == collapsed


def test_data_prepared_in_another_way_is_refused_by_name(toy, model, tmp_path):
    for flags, name in (("--stride 2", "--stride 1"), ("--pose-scale none", "--pose-scale shoulders")):
        prepare_toy(toy, tmp_path / "data", flags, "--overwrite --vocab-from", model)
        assert name in run("fairseq-generate", tmp_path / "data", PLUGIN, "--path", model, fails=True)


def test_fp16_scales_the_loss_and_follows_fp32(data, tmp_path):
    flags = [NO_DROPOUT, "--max-update 6 --batch-size 8 --disable-validation --no-save --precision"]
    half, full = (train(data, tmp_path, flags, precision) for precision in ("fp16", "fp32"))
    for key in ("loss", "gnorm"):
        ours, wanted = ([float(entry[key]) for entry in logged(log, "train_inner")] for log in (half, full))
        assert ours == pytest.approx(wanted, rel=0.03)
    overflowing = train(data, tmp_path, flags, "fp16 --fp16-init-scale 1000000")
    assert "overflow detected" in overflowing
    assert len(logged(overflowing, "train_inner")) == 6
