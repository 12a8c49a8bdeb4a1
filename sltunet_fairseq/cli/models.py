"""Commands that write exported models."""

from pathlib import Path

import click

from ..files import require_vacant
from .shared import PATH


@click.command()
@click.argument("sources", nargs=-1, required=True, type=PATH, metavar="RUN_OR_CHECKPOINTS...")
@click.argument("model", type=PATH)
@click.option(
    "--best", type=click.IntRange(1), help="Of a run, average only this many of the best. [default: all it kept]"
)
def export(sources: tuple[Path, ...], model: Path, best: int | None) -> None:
    """Average checkpoints into the self-contained folder MODEL."""
    from ..saved.model_files import CARD, average, average_run

    require_vacant(model)
    if len(sources) == 1 and sources[0].is_dir() and not (sources[0] / CARD).exists():
        averaged, paths = average_run(sources[0], best)
    else:
        averaged, paths = average(sources), list(sources)
    averaged.write(model)
    click.echo(f"averaged {', '.join(path.name for path in paths)} into {model}")


@click.command("import-model")
@click.argument("tf_dir", type=PATH)
@click.argument("model", type=PATH)
@click.option("--vocab", type=PATH, required=True, help="Their vocabulary file.")
@click.option("--bpe-codes", type=PATH, required=True, help="Their subword-nmt codes.")
@click.option("--protocol", help="How its text is to be scored. [default: by script]")
def import_model(tf_dir: Path, model: Path, vocab: Path, bpe_codes: Path, protocol: str | None) -> None:
    """Convert a TensorFlow checkpoint of the SLTUNET authors into the folder MODEL."""
    from ..metrics.protocols import default_protocols
    from ..saved.authors import import_checkpoint

    require_vacant(model)
    imported = import_checkpoint(tf_dir, vocab, bpe_codes)
    imported.card.protocols = default_protocols(imported.card.vocabulary.pieces, protocol)
    imported.write(model)
    click.echo(f"wrote {model}")
