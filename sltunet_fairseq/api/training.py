"""Running fairseq-train with a preset, then averaging its best checkpoints."""

import logging
import os
import shlex
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from ..data.prepared import Corpus
from ..errors import UserError
from ..files import read_text, write_lines
from .presets import TUNED, preset_flags

LOG_FORMAT = "%(asctime)s | %(levelname)s | %(name)s | %(message)s"
COMMAND_FILE = "finished-command.txt"


def train_command(data: Path, preset: str, run: Path, flags: Sequence[str]) -> list[str]:
    package = Path(__file__).resolve().parent.parent
    return [
        "fairseq-train",
        str(data),
        "--user-dir",
        str(package),
        *preset_flags(preset, flags),
        "--save-dir",
        str(run),
    ]


def train(
    data: Path, preset: str, run: Path, flags: Sequence[str], say: Callable[[str], object], tuning: bool = True
) -> None:
    Corpus(data)  # fails before the slow imports
    command, model = train_command(data, preset, run, flags), run / "model"
    if (
        (run / COMMAND_FILE).is_file()
        and model.is_dir()
        and read_text(run / COMMAND_FILE).strip() == shlex.join(command)
    ):
        say(f"{run} is finished; its model is {model}")
        return
    # As fairseq-train does. It must come first, because importing fairseq sets up debug logging otherwise.
    level = os.environ.get("LOGLEVEL", "INFO").upper()
    logging.basicConfig(format=LOG_FORMAT, datefmt="%Y-%m-%d %H:%M:%S", level=level, stream=sys.stdout)
    from ..plugin.commands import run_training
    from ..saved.model_files import LAST_CHECKPOINT, average_run, load_model
    from .tuning import tune

    if model.exists() and not (run / LAST_CHECKPOINT).exists():
        raise UserError(f"{run}: has a model but no {LAST_CHECKPOINT} to go on from; choose another --save-dir")
    say(shlex.join(command))
    if not run_training(command[1:]):
        return
    averaged, paths = average_run(run)
    if model.exists():
        earlier = load_model(model).card.updates
        if earlier == averaged.card.updates:
            say(f"{run} is finished; its model is {model}")
            return
        say(f"the earlier model is now {model.rename(run / f'model-{earlier}')}")
    if preset in TUNED and tuning:
        tune(averaged, Corpus(data), say, "cpu" if "--cpu" in flags else None)
    averaged.write(model)
    write_lines(run / COMMAND_FILE, [shlex.join(command)])
    say(f"averaged {', '.join(path.name for path in paths)} into {model}")
