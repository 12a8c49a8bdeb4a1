"""The `sltunet` command. Each subcommand imports what it needs when it runs, so that help and scoring start at once."""

import io
import sys
from typing import Any

import click

from .. import __version__
from ..errors import UserError
from . import corpus, extracting, models, reporting, scoring, serving, training, translating


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except UserError as error:
            click.echo(f"error: {error}", err=True)
            sys.exit(1)
        except KeyboardInterrupt:
            click.echo("interrupted", err=True)
            sys.exit(130)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(__version__)
def main() -> None:
    """Sign language translation: prepare a corpus, train on it with fairseq, translate and score."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # as all our files are, whatever the locale


for _command in (
    corpus.prepare,
    corpus.tokenize,
    corpus.demo_corpus,
    training.train,
    models.export,
    models.import_model,
    models.import_extractor,
    extracting.extract,
    reporting.report,
    translating.back_translate,
    translating.translate,
    translating.tune,
    scoring.score,
    serving.serve,
):
    main.add_command(_command)
