"""examples/extension, as a researcher's own package."""

import json
import re
import sys
from itertools import pairwise

import h5py
import numpy as np
import pytest
from helpers import ROOT, logged, printed, run, sltunet

from sltunet_fairseq.files import read_lines

EXTENSION = ROOT / "examples/extension"
USER = ["--user-dir", EXTENSION]


@pytest.fixture(scope="module")
def slow(once, toy):
    """The toy corpus with each step four times, prepared."""

    def make(folder):
        folder.mkdir()
        for name in ("train", "dev"):
            with h5py.File(toy / f"{name}.h5") as source, h5py.File(folder / f"{name}.h5", "w") as target:
                target.update({key: clip[()].repeat(4, 0) for key, clip in source.items()})
        splits = [
            [f"--{name}", toy / f"{name}.tsv", f"--{name}-features", folder / f"{name}.h5"] for name in ("train", "dev")
        ]
        sltunet("prepare", folder / "data", splits)

    return once("slow", make)


@pytest.fixture(scope="module")
def pooled(once, slow):
    flags = """--task sltunet --arch pooled_sltunet_tiny --criterion smooth_ctc --roughness-weight 0.05 --pre-norm
        --dropout 0 --input-dropout 0 --attention-dropout 0 --activation-dropout 0 --bpe-dropout 0 --optimizer adam
        --lr 6e-3 --lr-scheduler cosine --warmup-updates 30 --max-update 300 --batch-size 24 --validate-interval 99
        --no-epoch-checkpoints --save-interval 99 --log-format json"""

    def make(folder):
        (folder.parent / "pooled.log").write_text(
            run("fairseq-train", slow / "data", USER, flags, "--save-dir", folder)
        )
        run("sltunet export", folder, folder / "exported", USER)

    return once("pooled", make)


def test_it_is_short_and_uses_documented_names_alone():
    source = "".join(path.read_text() for path in EXTENSION.glob("*.py"))
    assert source.count("\n") < 100
    assert set(re.findall(r"^from sltunet_fairseq\S* import .*", source, re.M)) <= {
        "from sltunet_fairseq import extend",
        "from sltunet_fairseq import extend, plugin",
    }
    guide = (ROOT / "docs/extending.md").read_text()
    assert [name for name in re.findall(r"(?:extend|plugin)\.(\w+)", source) if f"`{name}`" not in guide] == []


def test_it_trains_decodes_and_exports(slow, pooled):
    first, *_, last = logged((pooled.parent / "pooled.log").read_text(), "train_inner")
    assert 0 < float(last["roughness_loss"]) != float(first["roughness_loss"])
    card = json.loads((pooled / "exported/model.json").read_text())
    assert (card["arch"], card["config"]["embed_dim"]) == ("pooled_sltunet", 48)
    output = run(
        "fairseq-generate", slow / "data", USER, "--task sltunet --gen-subset dev --path", pooled / "checkpoint_last.pt"
    )
    assert sum(map(str.__eq__, printed(output), read_lines(slow / "data/dev.text"))) > 24
    assert run("sltunet translate", pooled / "exported", slow / "dev.h5", USER).splitlines() == printed(output)


def test_its_gloss_spans_are_in_the_inputs_steps_alone_or_batched(slow, pooled):
    command = ["sltunet translate", pooled / "exported", slow / "dev.h5", USER, "--json --task sign2gloss"]
    together, alone = (
        [json.loads(line)["glosses"] for line in run(command, flags).splitlines()] for flags in ("", "--batch-size 1")
    )
    assert together == alone
    with h5py.File(slow / "dev.h5") as clips:
        assert [spans[-1]["end"] for spans in together] == [len(clips[f"dev-{row}"]) for row in range(31)]
    assert all(first["end"] == second["start"] for spans in together for first, second in pairwise(spans))
    # Each toy sign lasts 3 to 6 steps, and here four times as many.
    lengths = np.array([span["end"] - span["start"] for spans in together for span in spans])
    assert np.mean((lengths >= 6) & (lengths <= 36)) > 0.8


def test_without_the_package_the_error_names_what_is_missing(slow, pooled):
    message = run("sltunet translate", pooled / "exported", slow / "dev.h5", fails=True)
    assert "the architecture 'pooled_sltunet'" in message
    assert "--user-dir" in message


def test_once_installed_it_is_found_by_its_entry_point(slow, pooled, tmp_path):
    (tmp_path / "extension").symlink_to(EXTENSION)
    (tmp_path / "example-1.dist-info").mkdir()
    (tmp_path / "example-1.dist-info/METADATA").write_text("Name: example\nVersion: 1\n")
    declared = re.search(r'\[project.entry-points."(.*)"\]\n(.*)', (EXTENSION / "pyproject.toml").read_text())
    (tmp_path / "example-1.dist-info/entry_points.txt").write_text(f"[{declared[1]}]\n{declared[2].replace('"', '')}\n")
    program = f"from sltunet_fairseq import load; print(*load('{pooled}/exported').translate('TODAY NORTH RAIN'))"
    (tmp_path / "program.py").write_text(program)
    assert run(sys.executable, tmp_path / "program.py") == "there will be some rain in the north today\n"


def test_a_preset_leaves_a_named_size_alone_in_two_processes(slow, tmp_path):
    flags = """--preset cpu --no-tune --arch pooled_sltunet_tiny --criterion smooth_ctc --max-update 2
        --warmup-updates 1 --valid-beam 1 --cpu --distributed-world-size 2"""
    run("sltunet train", slow / "data", USER, flags, "--save-dir", tmp_path)
    config = json.loads((tmp_path / "model/model.json").read_text())["config"]
    assert (config["embed_dim"], config["pre_norm"]) == (48, True)
