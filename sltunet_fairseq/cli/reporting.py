"""The report command."""

from pathlib import Path

import click

from .running import runs_model
from .shared import PATH, device_option


@click.command()
@click.argument("runs", nargs=-1, required=True, type=PATH)
@click.option("-o", "--output", type=PATH, default="report.html", show_default=True)
@click.option("--data", type=PATH, help="A prepared folder. [default: the first run's]")
@click.option("--split", default="dev", show_default=True)
@click.option("--title", help="The page's heading; say here if the features are simulated.")
@device_option
@runs_model
def report(
    runs: tuple[Path, ...], output: Path, data: Path | None, split: str, title: str | None, device: str | None
) -> None:
    """Decode a split with RUNS (run folders, models or checkpoints), and write one self-contained HTML page."""
    from ..api.reporting import write_report

    write_report(runs, output, data, split, title, device)
    click.echo(f"wrote {output}")
