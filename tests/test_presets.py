"""What each preset means for plain features, and the files that follow from the code."""

import importlib

import pytest
from fairseq import options
from helpers import ROOT, logged, run

from sltunet_fairseq.api.training import train_command
from sltunet_fairseq.data.prepared import Corpus
from sltunet_fairseq.saved.architectures import find_architecture

EXPECTED = {
    "paper": """embed_dim=256 ffn_dim=4096 shared_layers=5 decoder_layers=6 pre_norm=False dropout=0.4 lr=[0.0009882]
        warmup_updates=4000 batch_size=1024 max_update=30000 keep_best_checkpoints=10 consistency_weight=0.0
        tempo_change=0.0""",
    "quick": """embed_dim=256 ffn_dim=1024 shared_layers=2 decoder_layers=3 pre_norm=True dropout=0.3
        attention_dropout=0.2 lr=[0.002] weight_decay=0.05 lr_scheduler=cosine warmup_updates=400 batch_size=256
        max_update=5000 consistency_weight=1.0""",
    "cpu": """embed_dim=128 ffn_dim=512 shared_layers=2 decoder_layers=3 pre_norm=True dropout=0.15 lr=[0.003]
        max_tokens=2000 max_update=3000 consistency_weight=0.0""",
}


def parsed(data, preset, *flags):
    args = options.parse_args_and_arch(
        options.get_training_parser(), train_command(Corpus(data), preset, data, flags)[1:]
    )
    return vars(find_architecture(args.arch).config()) | vars(args)


@pytest.mark.parametrize("preset", EXPECTED)
def test_a_presets_values(data, preset):
    values, expected = parsed(data, preset), dict(entry.split("=") for entry in EXPECTED[preset].split())
    assert {name: str(values[name]) for name in expected} == expected


@pytest.mark.parametrize("arch", ["vl_transfer", "smkd", "s3d"])
@pytest.mark.parametrize("preset", EXPECTED)
def test_a_preset_holds_no_flag_of_another_architecture(data, preset, arch):
    assert "shared_layers" not in parsed(data, preset, "--arch", arch)


def test_the_quick_preset_trains_with_r_drop_and_tunes(data, tmp_path):
    small = "--embed-dim 32 --ffn-dim 64 --decoder-layers 1 --shared-layers 0 --tasks gloss2text --batch-size 32"
    command = ["sltunet train", data, small, "--preset quick --max-update 30 --warmup-updates 5 --lr 1e-2"]
    command += ["--log-format json --log-interval 1 --save-dir"]
    log, plain = run(command, tmp_path / "quick"), run(command, tmp_path / "plain", "--consistency-weight 0 --no-tune")
    losses, plain_losses = ([float(entry["loss"]) for entry in logged(each, "train_inner")] for each in (log, plain))
    assert losses[0] > plain_losses[0] + 0.05  # the two passes' disagreement
    assert losses[-1] < 0.7 * losses[0]
    assert "gloss2text: lenpen" in log


def test_the_generated_files_are_current(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    generated = importlib.import_module("generate_reference").generated()
    assert [path.name for path, text in generated.items() if path.read_text() != text] == [], (
        "run scripts/generate_reference.py"
    )
