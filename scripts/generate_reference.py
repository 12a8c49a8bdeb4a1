#!/usr/bin/env python
"""Write the files that follow from the code: docs/flags.md and examples/hydra/paper.yaml. A test checks them."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import Field, fields
from pathlib import Path
from typing import Any

import click
import yaml
from fairseq import options
from fairseq.dataclass.configs import FairseqConfig
from fairseq.optim.adam import FairseqAdamConfig

from sltunet_fairseq.api.presets import preset_settings
from sltunet_fairseq.cli import main as sltunet
from sltunet_fairseq.flags import flag
from sltunet_fairseq.plugin import CriterionFlags, flag_support
from sltunet_fairseq.plugin.optimizer import AdamFlags
from sltunet_fairseq.plugin.task_config import FAIRSEQ_DEFAULTS, TaskConfig
from sltunet_fairseq.saved.architectures import Architecture, watch_architectures
from sltunet_fairseq.saved.builtin.extractors import ImageEncoderArchitecture

ROOT = Path(__file__).resolve().parent.parent
PARSERS = {
    flag_support.TRAIN: options.get_training_parser,
    flag_support.GENERATE: options.get_generation_parser,
    flag_support.VALIDATE: options.get_validation_parser,
    flag_support.INTERACTIVE: options.get_interactive_generation_parser,
}
HYDRA_HEADER = """# The paper preset for fairseq-hydra-train, written by scripts/generate_reference.py:
#   fairseq-hydra-train --config-dir examples/hydra --config-name paper \\
#       task.data=/absolute/DATA checkpoint.save_dir=/absolute/RUN
"""


def table(header: list[str], rows: Iterable[Iterable[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def shown(default: Any) -> str:
    is_none = (
        default is None or default is False or default == "" or (isinstance(default, float) and math.isnan(default))
    )
    return "" if is_none else f"`{default}`"


def field_table(declared: Iterable[Field[Any]]) -> str:
    own = [each for each in declared if "part" in each.metadata and each.name != "data"]
    return table(
        ["Flag", "Default", "Meaning"],
        ([f"`{flag(each.name)}`", shown(each.default), each.metadata["help"]] for each in own),
    )


def plugin_sections() -> Iterator[str]:
    yield from ("## --task sltunet", field_table(fields(TaskConfig)))
    yield from ("## --criterion sltunet_ctc", field_table(fields(CriterionFlags)))
    yield from ("## --optimizer sltunet_adam", "It has the flags of `adam`, and:", field_table(fields(AdamFlags)))
    architectures: list[Architecture] = []
    watch_architectures(architectures.append)
    for architecture in sorted(architectures, key=lambda each: each.name):
        is_ours = type(architecture).__module__.startswith("sltunet_fairseq.")
        if is_ours and not isinstance(architecture, ImageEncoderArchitecture):  # which is never trained
            yield from (f"## --arch {architecture.name}", field_table(fields(architecture.config)))


def fairseq_sections() -> Iterator[str]:
    offered = {command: {action.dest for action in parser()._actions} - {"help"} for command, parser in PARSERS.items()}
    by_commands: dict[str, list[str]] = {}
    by_remedy: dict[str, list[str]] = {}
    for name in sorted(set().union(*offered.values())):
        commands = [command for command in offered if name in offered[command] & flag_support.WORKING[command]]
        if commands:
            by_commands.setdefault(", ".join(commands), []).append(f"`{flag(name)}`")
        elif flag_support.ALWAYS_SO.get(name) != (True,):
            by_remedy.setdefault(flag_support.instead_of(name, flag_support.TRAIN), []).append(f"`{flag(name)}`")
    always = [
        flag(name) + ("" if values[0] is True else f" {values[0]}") for name, values in flag_support.ALWAYS_SO.items()
    ]
    yield "## fairseq's own flags"
    yield "These work as fairseq's `--help` describes them, except where [Commands](commands.md#search) says otherwise."
    yield table(["Commands", "Flags"], ([commands, " ".join(names)] for commands, names in by_commands.items()))
    yield f"These ask for what always happens, and are accepted: {', '.join(f'`{each}`' for each in sorted(always))}."
    yield "Any other is refused in one line."
    yield table(["Flags", "Instead"], ([" ".join(names), remedy] for remedy, names in by_remedy.items()))


def command_sections() -> Iterator[str]:
    for name, command in sorted(sltunet.commands.items()):
        rows = []
        for parameter in command.params:
            if isinstance(parameter, click.Option):
                default = parameter.default if isinstance(parameter.default, str | int | float) else None
                names = ", ".join(f"`{each}`" for each in (*parameter.opts, *parameter.secondary_opts))
                rows.append([names, shown(default), parameter.help or ""])
        yield from (f"## sltunet {name}", command.get_short_help_str(300), table(["Flag", "Default", "Meaning"], rows))


def flags_page() -> str:
    introduction = "`scripts/generate_reference.py` writes this page from the code."
    return "\n\n".join(["# Flags", introduction, *plugin_sections(), *fairseq_sections(), *command_sections()]) + "\n"


def hydra_config() -> str:
    """A flag goes to the first group that declares it."""
    settings = preset_settings("paper", {}) | {
        name: FAIRSEQ_DEFAULTS[name] for name in ("num_workers", "best_checkpoint_metric")
    }
    config: dict[str, dict[str, Any]] = {
        "common": {"user_dir": "sltunet_fairseq"},
        "task": {"_name": settings.pop("task"), "data": "???"},
        "model": {"_name": settings.pop("arch")},
        "criterion": {"_name": settings.pop("criterion")},
        "optimizer": {"_name": f"sltunet_{settings.pop('optimizer')}"},
        "lr_scheduler": {"_name": settings.pop("lr_scheduler")},
    }
    groups = {name: getattr(FairseqConfig(), name) for name in ("optimization", "dataset", "checkpoint")}
    for name, value in settings.items():
        declaring = (
            group
            for group, kind in (groups | {"optimizer": FairseqAdamConfig()}).items()
            if name in kind.__dataclass_fields__
        )
        config.setdefault(next(declaring, "lr_scheduler"), {})[name] = [value] if name == "lr" else value
    return HYDRA_HEADER + yaml.safe_dump(config, sort_keys=False)


def generated() -> dict[Path, str]:
    return {ROOT / "docs/flags.md": flags_page(), ROOT / "examples/hydra/paper.yaml": hydra_config()}


if __name__ == "__main__":
    for path, content in generated().items():
        path.write_text(content, encoding="utf-8")
