"""The scoring command."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .shared import PATH

if TYPE_CHECKING:
    from ..metrics.scores import Scores

FILE = click.Path(path_type=Path, allow_dash=True)
PROTOCOL_HELP = (
    "For text: phoenix2014t, phoenix2014t-stop, csl-daily, sacrebleu, sacrebleu-zh or sacrebleu-char. "
    "For glosses: wer, phoenix2014t-wer, phoenix2014-wer or accuracy."
)


@click.command()
@click.argument("hyp", type=FILE)
@click.argument("ref", type=FILE)
@click.option("--protocol", required=True, help=PROTOCOL_HELP)
@click.option("--split", help="The rows to score, if REF has a split column. [default: the split that HYP is for]")
@click.option("--intervals", is_flag=True, help="Add 95% bootstrap confidence intervals.")
@click.option("--baseline", type=PATH, help="Another system's output, for a paired significance test.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def score(hyp: Path, ref: Path, protocol: str, as_json: bool, **options: Any) -> None:
    """Score HYP against REF: plain lines, lines with ids, tables, or what our commands and other toolkits write."""
    from ..api import scoring

    scores = scoring.score(hyp, ref, protocol, **options)
    click.echo(_as_json(scores) if as_json else _as_table(scores))


def _as_json(scores: "Scores") -> str:
    fields: dict[str, object] = {**scores.values, "signature": scores.signature, "sentences": scores.sentences}
    if scores.intervals:
        fields["intervals"] = scores.intervals
    if scores.p_values:
        fields["p_values"] = scores.p_values
    return json.dumps(fields)


def _as_table(scores: "Scores") -> str:
    lines = []
    for key, value in scores.values.items():
        line = f"{key:<14}{value:7.2f}"
        if key in scores.intervals:
            line += "  [{:.2f}, {:.2f}]".format(*scores.intervals[key])
        if key in scores.p_values:
            line += f"  p = {scores.p_values[key]:.3f}"
        lines.append(line)
    return "\n".join([*lines, f"{scores.sentences:,} sentences; {scores.signature}"])
