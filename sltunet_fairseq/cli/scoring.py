"""The scoring command."""

import json
from pathlib import Path

import click

from .shared import PATH


@click.command()
@click.argument("hyp", type=PATH)
@click.argument("ref", type=PATH)
@click.option(
    "--protocol", required=True, help="phoenix2014t, phoenix2014t-stop, csl-daily, sacrebleu, wer or phoenix2014t-wer."
)
@click.option("--intervals", is_flag=True, help="Add 95% bootstrap confidence intervals.")
@click.option("--baseline", type=PATH, help="Another system's output, for a paired significance test.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def score(hyp: Path, ref: Path, protocol: str, intervals: bool, baseline: Path | None, as_json: bool) -> None:
    """Score HYP against REF: plain lines, id|sentence lines, tables, or the output of our commands."""
    from ..api import scoring

    scores = scoring.score(hyp, ref, protocol, intervals=intervals, baseline=baseline)
    if as_json:
        extras = {
            name: value for name, value in (("intervals", scores.intervals), ("p_values", scores.p_values)) if value
        }
        click.echo(
            json.dumps({**scores.values, "signature": scores.signature, "sentences": scores.sentences, **extras})
        )
        return
    for key, value in scores.values.items():
        interval = "  [{:.2f}, {:.2f}]".format(*scores.intervals[key]) if intervals else ""
        click.echo(f"{key:<14}{value:7.2f}{interval}" + (f"  p = {scores.p_values[key]:.3f}" if baseline else ""))
    click.echo(f"{scores.sentences:,} sentences; {scores.signature}")
