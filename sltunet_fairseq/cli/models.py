"""Commands that write exported models."""

from pathlib import Path

import click

from ..writing import require_vacant
from .running import runs_model
from .shared import PATH


@click.command()
@click.argument("sources", nargs=-1, required=True, type=PATH, metavar="RUN_OR_CHECKPOINTS...")
@click.argument("model", type=PATH)
@click.option(
    "--best", type=click.IntRange(1), help="Of a run, average this many of the best. [default: what is best on dev]"
)
@click.option(
    "--extractor", type=PATH, help="What made its features, as `extract` had it, so that MODEL can read videos."
)
@runs_model
def export(sources: tuple[Path, ...], model: Path, best: int | None, extractor: Path | None) -> None:
    """Write a run's model, or the average of some checkpoints, as the self-contained folder MODEL."""
    from ..api import exporting

    exporting.export(sources, model, best, extractor, click.echo)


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
    imported.card.protocols = default_protocols(imported.card.vocabulary.units("text"), protocol)
    imported.write(model)
    click.echo(f"wrote {model}")


@click.command("import-extractor")
@click.argument("arch", metavar="{smkd,s3d,image_encoder}")
@click.argument("model", type=PATH)
@click.option(
    "--weights",
    help="A Hub id or a path: a backbone, an SMKD checkpoint or an image encoder. [default: ImageNet's or Kinetics']",
)
@click.option(
    "--glosses", type=PATH, help="An SMKD checkpoint's gloss_dict.npy, or its glosses in order, one to a line."
)
@click.option(
    "--frame-rate", type=click.FloatRange(1), default=25.0, show_default=True, help="The rate that it reads videos at."
)
def import_extractor(arch: str, model: Path, weights: str | None, glosses: Path | None, frame_rate: float) -> None:
    """Make the extractor MODEL from a pretrained backbone, or from a checkpoint of the authors' SMKD."""
    from ..saved import backbones

    require_vacant(model)
    imported, note = backbones.import_extractor(arch, weights, glosses, frame_rate)
    imported.write(model)
    click.echo(f"wrote {model}: {note}")
