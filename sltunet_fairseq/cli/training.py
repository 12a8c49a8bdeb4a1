"""The training command."""

from pathlib import Path

import click

from ..api.presets import PRESETS
from .shared import PATH


@click.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
@click.argument("data", type=PATH)
@click.option("--preset", type=click.Choice(list(PRESETS)), required=True)
@click.option("--save-dir", type=PATH, required=True, metavar="RUN")
@click.option("--no-tune", is_flag=True, help="With quick or cpu, do not tune the search on dev afterwards.")
@click.argument("flags", nargs=-1, type=click.UNPROCESSED, metavar="[FAIRSEQ FLAGS]")
def train(data: Path, preset: str, save_dir: Path, no_tune: bool, flags: tuple[str, ...]) -> None:
    """Print and run a fairseq-train command, then write what is best on dev as RUN/model.

    Further flags go to fairseq-train and replace the preset's. Run it again to resume.
    """
    from ..api import training

    training.train(data, preset, save_dir, flags, click.echo, tuning=not no_tune)
