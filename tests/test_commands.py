"""The main job, through fairseq's commands."""

import json
import re
import sys
from pathlib import Path

import h5py
import pytest
import torch
from helpers import NO_DROPOUT, PLUGIN, ROOT, generate, logged, prepare_toy, printed, run, sltunet, train, train_command

import sltunet_fairseq
from sltunet_fairseq.files import read_lines


@pytest.mark.parametrize(
    ("task", "source", "references"),
    [
        ("sign2text", None, "dev.text"),
        ("sign2gloss", None, "dev.gloss"),
        ("cascade", None, "dev.text"),
        ("gloss2text", "dev.gloss", "dev.text"),
        ("text2gloss", "dev.text", "dev.gloss"),
        ("mt", "dev.mt.source", "dev.mt.target"),
    ],
)
def test_every_task_is_learned_and_generated_in_order(toy, data, model, tmp_path, task, source, references):
    output = generate(data, model, "--eval-task", task, "--batch-size 13")
    wanted = read_lines(data / references)
    assert re.findall(r"^D-(\d+)", output, re.M) == list(map(str, range(len(wanted))))
    assert printed(output, "T") == wanted
    assert sum(map(str.__eq__, printed(output), wanted)) >= 0.8 * len(wanted)
    assert (
        printed(output)
        == sltunet("translate", model, data / source if source else toy / "dev.h5", "--task", task).splitlines()
    )
    (tmp_path / "output").write_text(output)
    scores = sltunet_fairseq.score(
        tmp_path / "output", data / references, "wer" if "gloss" in references else "sacrebleu"
    )
    assert output.splitlines()[-1] == f"Generate dev with beam=8: {scores}"


def test_training_logs_each_term_and_averages_the_best(trained):
    log = (trained / "log.txt").read_text()
    assert log.startswith("fairseq-train ")
    assert {f"{term}_loss" for term in ("sign2text", "sign2gloss", "gloss2text", "text2gloss", "mt", "ctc")} < set(
        logged(log, "train_inner")[0]
    )
    best = sorted((float(entry["dev_bleu"]) for entry in logged(log, "dev")), reverse=True)[:2]
    assert sorted((float(path.name.split("_")[2]) for path in trained.glob("checkpoint.best_*")), reverse=True) == best
    assert log.splitlines()[-1].count("checkpoint.best_bleu") == 2
    assert any(b"sign2text_loss" in path.read_bytes() for path in (trained / "board").rglob("events*"))


def test_validation_and_generation_agree(data, tmp_path):
    log = train(
        data,
        tmp_path,
        "--max-update 70 --lr 1e-2 --bpe-dropout 0 --pre-norm --validate-interval 9 --valid-beam 3 --mt-ratio 0",
        NO_DROPOUT,
    )
    score, checkpoint = float(logged(log, "valid")[-1]["valid_bleu"]), tmp_path / "checkpoint_last.pt"
    assert 0 < score < 90
    assert f"bleu4 = {score:.2f}" in generate(data, checkpoint, "--beam 3 --fp16 --precision fp32")
    again = run("fairseq-validate", data, PLUGIN, "--path", checkpoint, "--batch-size 7 --log-format json")
    assert float(logged(again, "valid")[-1]["valid_bleu"]) == score


@pytest.mark.parametrize(
    ("columns", "features", "tasks", "metric"),
    [
        ("text", True, ["sign2text"], "bleu"),
        ("gloss", True, ["sign2gloss"], "wer"),
        ("gloss text", False, ["gloss2text"], "bleu"),
    ],
)
def test_any_two_kinds_of_data_train(toy, tmp_path, columns, features, tasks, metric):
    rows = [line.split("\t") for line in read_lines(toy / "dev.tsv")]
    kept = [rows[0].index(name) for name in ("id", *columns.split())]
    (tmp_path / "table").write_text("".join("\t".join(row[index] for index in kept) + "\n" for row in rows))
    splits = [
        [f"--{name}", tmp_path / "table", [f"--{name}-features", toy / "dev.h5"] * features]
        for name in ("train", "dev")
    ]
    sltunet("prepare", tmp_path / "data", splits)
    log = train(tmp_path / "data", tmp_path / "run", "--max-update 1 --keep-best-checkpoints 1 --lr-scheduler manual")
    assert f"valid_{metric}" in logged(log, "valid")[0]
    (best,) = (tmp_path / "run").glob(f"checkpoint.best_{metric}_*")
    assert sltunet_fairseq.load(best).tasks == tasks
    assert "was never trained on mt" in sltunet("translate", best, "--task mt", input="a", fails=True)


def test_ensembles_nbest_and_sampling(data, trained):
    paths = ":".join(map(str, trained.glob("checkpoint.best_*")))
    output = generate(data, paths, "--nbest 3")
    scores = [float(score) for score in re.findall(r"^H-0\t(\S+)", output, re.M)]
    assert len(printed(output)) == 3 * 31
    assert scores == sorted(set(scores), reverse=True)
    assert sum(map(str.__eq__, printed(output)[::3], read_lines(data / "dev.text"))) > 24
    samples = printed(generate(data, trained, "--sampling --beam 4 --nbest 4 --temperature 1.5"))
    assert len(samples) == 4 * 31
    assert len(set(samples)) > 70


def test_fairseq_interactive_reads_glosses(data, model):
    lines = "TODAY NORTH RAIN\n\nNIGHT COAST FOG neg-HAVE\n"
    output = run("fairseq-interactive", data, PLUGIN, "--path", model, "--buffer-size 3", input=lines)
    assert printed(output) == [
        "there will be some rain in the north today",
        "",
        "there will be no fog on the coast at night",
    ]


def test_fairseq_hydra_train(data, tmp_path):
    overrides = f"""task.data={data} common.user_dir={ROOT / "sltunet_fairseq"} checkpoint.save_dir={tmp_path}/run
        optimization.max_update=2 dataset.batch_size=8 +model.embed_dim=16 +model.ffn_dim=16 +task.valid_beam=1"""
    run(
        "fairseq-hydra-train --config-dir",
        ROOT / "examples/hydra",
        "--config-name paper",
        overrides,
        cwd=tmp_path,
        env={},
    )
    assert sltunet_fairseq.load(next((tmp_path / "run").glob("checkpoint.best_bleu*"))).card.updates == 2


def test_the_package_may_be_imported_before_fairseq(data, model, tmp_path):
    (tmp_path / "mine.py").write_text("import sltunet_fairseq\nfrom fairseq_cli.generate import cli_main\ncli_main()")
    flags = "--user-dir sltunet_fairseq --task sltunet --gen-subset test --path"
    assert len(printed(run(sys.executable, "-W ignore mine.py", data, flags, model, cwd=tmp_path))) == 31


def test_other_data_is_refused(toy, data, trained, tmp_path):
    size = len(json.loads((data / "vocabulary.json").read_text())["pieces"])
    (tmp_path / "en").write_text((toy / "mt.source").read_text().replace("o", "q"))
    prepare_toy(toy, tmp_path / "other", "--mt", tmp_path / "en", toy / "mt.target", "--vocab-size", size - 20)
    prepare_toy(toy, tmp_path / "mine", "--mt", toy / "mt.source", toy / "mt.target", "--vocab-size", size - 20)
    train(tmp_path / "mine", tmp_path / "run", "--max-update 1 --disable-validation")
    checkpoint = tmp_path / "run/checkpoint_last.pt"
    for message in (
        generate(tmp_path / "other", checkpoint, fails=True),
        train(tmp_path / "other", tmp_path / "run", fails=True),
    ):
        assert len(set(re.findall(rf"(\w+) \({size - 20} units\)", message))) == 2
        assert str(checkpoint) in message
        assert str(tmp_path / "other") in message
    assert "trained with --heads 2" in train(tmp_path / "mine", tmp_path / "run", "--heads 4", fails=True)


def test_bf16_follows_fp32(data, tmp_path):
    flags = "--max-update 30 --disable-validation --no-save --precision"
    half, full = (
        [float(entry["loss"]) for entry in logged(train(data, tmp_path, NO_DROPOUT, flags, precision), "train_inner")]
        for precision in ("bf16", "fp32")
    )
    assert half != full
    assert half == pytest.approx(full, rel=0.02)
    assert full[-1] < 0.8 * full[0]


def odd_corpus(tmp_path, scale):
    (tmp_path / "table").write_text("id,gloss,text\nshort,A B C,a b\nfine,A,a\nodd,B,b\n")
    with h5py.File(tmp_path / "f.h5", "w") as file:
        file.update(
            {"short": torch.randn(2, 4), "fine": torch.randn(9, 4), "odd": torch.tensor([[scale, -scale] * 2] * 9)}
        )
    sltunet(
        "prepare",
        tmp_path / "data",
        [[f"--{name}", tmp_path / "table", f"--{name}-features", tmp_path / "f.h5"] for name in ("train", "dev")],
    )
    return tmp_path / "data"


def test_short_clips_and_large_values_in_half_precision(tmp_path):
    """Also without a compiler, and with a model that has learned nothing."""
    log = train(
        odd_corpus(tmp_path, 1e5),
        tmp_path / "run",
        "--max-update 2 --fp16 --precision bf16 --compile on",
        env={"CXX": "/no/compiler"},
    )
    assert "training runs uncompiled" in log
    assert [(float(entry["loss"]) < 100, entry["ctc_too_short"]) for entry in logged(log, "train_inner")] == [
        (True, "1")
    ] * 2
    assert [float(entry["valid_bleu"]) for entry in logged(log, "valid")] == [0, 0]


def test_a_loss_that_is_not_finite_names_its_example(tmp_path):
    assert "not finite for odd;" in train(
        odd_corpus(tmp_path, 3e38), tmp_path / "run", "--max-update 1 --bf16", fails=True
    )


def test_a_batch_that_does_not_fit_names_the_flag(data, tmp_path):
    assert "raise --max-tokens from 9" in train(data, tmp_path, "--max-tokens 9", fails=True)
    if not torch.cuda.is_available() and Path("/usr/bin/prlimit").exists():
        flags = "--batch-size 2000 --ffn-dim 200000 --modality-layers 0 --max-update 1"
        assert "lower --batch-size" in run(
            f"prlimit --data={6 << 30}", train_command(data, tmp_path, flags), fails=True
        )


@pytest.mark.gpu
def test_the_paper_preset_on_a_gpu(data, tmp_path):
    flags = "--preset paper --max-update 60 --warmup-updates 60 --batch-size 256 --log-format json --log-interval 20"
    losses = [
        float(entry["loss"])
        for entry in logged(run("sltunet train", data, flags, "--save-dir", tmp_path), "train_inner")
    ]
    assert losses[-1] < losses[0]
    assert len(printed(generate(data, tmp_path / "model"))) == 31
