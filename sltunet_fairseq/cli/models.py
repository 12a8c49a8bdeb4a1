"""Commands that write exported models."""

from pathlib import Path

import click

from ..errors import UserError
from ..writing import require_vacant
from .shared import PATH


@click.command()
@click.argument("sources", nargs=-1, required=True, type=PATH, metavar="RUN_OR_CHECKPOINTS...")
@click.argument("model", type=PATH)
@click.option(
    "--best", type=click.IntRange(1), help="Of a run, average only this many of the best. [default: all it kept]"
)
@click.option("--extractor", type=PATH, help="The extractor that made its features, so that MODEL can read videos.")
def export(sources: tuple[Path, ...], model: Path, best: int | None, extractor: Path | None) -> None:
    """Average checkpoints into the self-contained folder MODEL."""
    from ..extractors.streaming import as_extractor
    from ..saved.model_files import CARD, average, average_run, load_model

    require_vacant(model)
    if len(sources) == 1 and sources[0].is_dir() and not (sources[0] / CARD).exists():
        averaged, paths = average_run(sources[0], best)
    else:
        averaged, paths = average(sources), list(sources)
    if extractor:
        averaged.extractor = load_model(extractor)
        if (width := as_extractor(averaged.extractor).width) != averaged.card.feature_width:
            raise UserError(
                f"{extractor} gives features of width {width}, but the model takes {averaged.card.feature_width}"
            )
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
    imported.card.protocols = default_protocols(imported.card.vocabulary.units("text"), protocol)
    imported.write(model)
    click.echo(f"wrote {model}")


@click.command("import-extractor")
@click.argument("arch", type=click.Choice(["smkd", "s3d"]))
@click.argument("model", type=PATH)
@click.option(
    "--weights", help="A Hub id or a file: a backbone, or an SMKD checkpoint. [default: ImageNet's or Kinetics']"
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
