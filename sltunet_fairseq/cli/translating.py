"""Commands that run a trained model."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..errors import UserError
from ..files import STDIN
from ..tasks import EVAL_TASKS
from .destination import Destination
from .running import runs_model
from .shared import PATH, device_option, one_path, take

if TYPE_CHECKING:
    from ..api.model import Model
    from ..api.results import Translation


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
@click.option("--frame-rate", type=float, help="Steps a second of features or poses that do not state them.")
@click.option("--segment", is_flag=True, help="INPUT is a whole recording: find its sentences.")
@click.option("--min-pause", type=float, help="With --segment: the seconds of rest that end a sentence. [default: 1]")
@one_path("--spans", help="INPUT is a whole recording, with its sentences' times in this ELAN, subtitle or table file.")
@click.option("--tier", help="The ELAN tier of --spans. [default: the only one]")
@click.option("--allow-long", is_flag=True, default=None, help="Take a clip far longer than any in training as one.")
@click.option("-o", "--output", type=PATH, help="Write a .srt, .vtt, .eaf, .tsv or .jsonl file, and print nothing.")
@one_path("--elan", help="The ELAN file to whose copy -o adds its tiers. [default: that of --spans]")
@one_path("--media", help="The video that a written ELAN file links. [default: INPUT]")
@click.option("--overwrite", is_flag=True, help="Replace the file of -o.")
@device_option
@runs_model
def translate(
    model: str, inputs: tuple[Path, ...], task: str | None, as_json: bool, device: str | None, **given: Any
) -> None:
    """Print one line for each clip or line of INPUT: feature files, folders, text files, or standard input.

    With --segment or --spans, INPUT is one recording, and there is a line for each of its sentences.
    """
    from ..api.model import load
    from ..timeline.outputs import json_line

    segment, spans, destination = given.pop("segment"), given.pop("spans"), take(Destination, given)
    is_recording = segment or spans is not None
    _check_recording_flags(inputs, segment, spans, given)
    destination.check(inputs, spans, as_json)
    if given["nbest"] not in (None, 1) and not (as_json or destination.suffix == ".jsonl"):
        raise UserError("plain output has one line for each input; add --json to see --nbest candidates")

    loaded, options = load(model, device), {name: value for name, value in given.items() if value is not None}
    if is_recording:
        results = _decode_recording(loaded, inputs[0], spans, task, options)
    else:
        results = _decode(loaded, inputs, task, as_json or destination.output is not None, options)
    if destination.output:
        destination.write(results, inputs, spans, is_recording)
        return
    for result in results:
        print(json_line(result) if as_json else result.text)


def _check_recording_flags(inputs: tuple[Path, ...], segment: bool, spans: Path | None, given: dict[str, Any]) -> None:
    if segment and spans:
        raise UserError("--segment finds the spans that --spans gives; keep one of them")
    if (segment or spans) and len(inputs) != 1:
        raise UserError(f"--segment and --spans take one recording, not {len(inputs)}; run the command for each")
    if given["tier"] is not None and not spans:
        raise UserError("--tier chooses among the tiers of an ELAN file; give that with --spans")
    if given["min_pause"] is not None and not segment:
        raise UserError("--min-pause is for finding sentences; add --segment")


def _decode(
    model: "Model", inputs: tuple[Path, ...], task: str | None, with_glosses: bool, options: dict[str, Any]
) -> list["Translation"]:
    from tqdm import tqdm

    with tqdm(unit=" inputs", disable=None, leave=False, delay=1) as bar:
        return model.decode(list(inputs or [STDIN]), task, spans=with_glosses, progress=bar.update, **options)


def _decode_recording(
    model: "Model", recording: Path, spans: Path | None, task: str | None, options: dict[str, Any]
) -> list["Translation"]:
    from tqdm import tqdm

    with tqdm(unit=" sentences", disable=None, leave=False, delay=1) as bar:

        def show(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        results = model.decode_recording(recording, spans, task, progress=show, **options)
    if not results:
        click.echo(f"{recording}: no signing was found", err=True)
    return results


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
