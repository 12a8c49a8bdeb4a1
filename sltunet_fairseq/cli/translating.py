"""Commands that run a trained model."""

import json
from pathlib import Path
from typing import Any

import click

from ..errors import UserError
from ..files import STDIN
from ..tasks import EVAL_TASKS
from .running import runs_model
from .shared import PATH, device_option


@click.command()
@click.argument("model")
@click.argument("inputs", nargs=-1, type=click.Path(path_type=Path, allow_dash=True), metavar="INPUT...")
@click.option("--task", type=click.Choice(EVAL_TASKS), help="[default: by the kind of input]")
@click.option(
    "--json", "as_json", is_flag=True, help="Print JSON lines with ids, scores, n-best lists and gloss spans."
)
@click.option("--beam", type=int, help="[default: 8]")
@click.option("--nbest", type=int, help="Candidates in each JSON line.")
@click.option("--lenpen", type=float, help="The length penalty's exponent. [default: the model's]")
@click.option(
    "--ctc-weight", type=float, help="For Sign2Gloss: 0 is the decoder, 1 the CTC head. [default: the model's]"
)
@click.option("--allow-loops", is_flag=True, default=None, help="Let the same three words stand three times.")
@click.option("--batch-size", type=click.IntRange(1), help="Inputs at a time, if memory is short.")
@device_option
@runs_model
def translate(
    model: str, inputs: tuple[Path, ...], task: str | None, as_json: bool, device: str | None, **given: Any
) -> None:
    """Print one line for each clip or line of INPUT: feature files, folders, text files, or standard input."""
    from tqdm import tqdm

    from ..api.model import load

    if given["nbest"] not in (None, 1) and not as_json:
        raise UserError("plain output has one line for each input; add --json to see --nbest candidates")
    loaded, options = load(model, device), {name: value for name, value in given.items() if value is not None}
    with tqdm(unit=" inputs", disable=None, leave=False, delay=1) as bar:
        results = loaded.decode(list(inputs or [STDIN]), task, spans=as_json, progress=bar.update, **options)
    for result in results:
        print(json.dumps(result.to_json(), ensure_ascii=False) if as_json else result.text)


@click.command()
@click.argument("model", type=PATH)
@click.argument("data", type=PATH)
@click.option("--only", multiple=True, type=click.Choice(["lenpen", "ctc_weight", "beam"]), help="Tune just this.")
@device_option
@runs_model
def tune(model: Path, data: Path, only: tuple[str, ...], device: str | None) -> None:
    """Tune the length penalty and the CTC weight on DATA's dev split, and store them in MODEL."""
    from ..api import tuning
    from ..data.prepared import Corpus
    from ..saved.model_files import CARD, load_model, rewrite_card

    if not (model / CARD).is_file():
        raise UserError(f"{model}: not an exported model; make one with `sltunet export`")
    saved = load_model(model)
    tuning.tune(saved, Corpus(data), click.echo, device, only)
    rewrite_card(model, saved.card)


@click.command("back-translate")
@click.argument("model")
@click.argument("text", type=PATH)
@click.argument("data", type=PATH)
@click.argument("new_data", type=PATH)
@device_option
@runs_model
def back_translate(model: str, text: Path, data: Path, new_data: Path, device: str | None) -> None:
    """Write DATA again as NEW_DATA, with extra pairs that MODEL's Text2Gloss makes from the sentences in TEXT."""
    from tqdm import tqdm

    from ..api import back_translation
    from ..api.model import load

    with tqdm(unit=" sentences", disable=None, leave=False, delay=1) as bar:
        report = back_translation.back_translate(load(model, device), text, data, new_data, bar.update)
    click.echo("\n".join(report))
