"""The docs' examples and flags."""

import re
import shlex

import pytest
import torch
from fairseq import options
from helpers import PLUGIN, ROOT, words

from sltunet_fairseq.api.presets import preset_settings, with_overrides
from sltunet_fairseq.data.sign_format import SignFormat
from sltunet_fairseq.nn.config import SltunetConfig
from sltunet_fairseq.nn.network import Sizes
from sltunet_fairseq.nn.sltunet import Sltunet


def ablations():
    """Each row of docs/ablations.md, with its base system's flags before its own, and its millions of parameters."""
    flags, rows = {"": []}, []
    for line in (ROOT / "docs/ablations.md").read_text().splitlines():
        if line.startswith("|") and "`--" in line:
            name, _, base, own, units, size = (cell.strip(" `") for cell in line.strip("|").split("|"))
            flags[name] = flags[base] + shlex.split(own)
            rows.append(pytest.param(flags[name], units, size, id=name))
    return rows


@pytest.mark.parametrize(("flags", "units", "size"), ablations())
def test_ablations_parse_and_have_the_papers_size(flags, units, size):
    args = options.parse_args_and_arch(
        options.get_training_parser(), words("data", PLUGIN) + with_overrides(preset_settings("paper", {}), flags)
    )
    config = SltunetConfig(**{name: value for name, value in vars(args).items() if name in vars(SltunetConfig())})
    vocabulary = {"1K": 1050, "8K": 8100}[units]  # the merges and the characters
    with torch.device("meta"):
        network = Sltunet(config, Sizes(vocabulary, vocabulary, SignFormat(1024), args.ctc_weight > 0))
    millions = sum(weight.numel() for weight in network.parameters()) / 1e6
    assert millions == pytest.approx(float(size), abs=0.15) if size else 10 < millions < 60


def test_the_api_examples_run(toy, data, model, tmp_path, monkeypatch):
    (tmp_path / "run").mkdir()
    for name, target in (("corpus", toy), ("data", data), ("run/model", model)):
        (tmp_path / name).symlink_to(target)
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/api.md").read_text(), re.S)
    names = {}
    exec("\n".join(blocks), names)
    assert names["sentences"] == ["there will be some rain in the north today"]
    assert names["scores"]["bleu4"] > 80


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
