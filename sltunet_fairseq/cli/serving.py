"""The command that opens a local page."""

import click

from .running import runs_model
from .shared import device_option

LOOPBACK = "127.0.0.1"


@click.command()
@click.argument("model")
@click.option("--host", default=LOOPBACK, show_default=True, help="Any other address lets other machines use the page.")
@click.option("--port", type=click.IntRange(1, 65535), default=7860, show_default=True, help="To listen on.")
@click.option("--max-upload", type=click.IntRange(1), default=500, show_default=True, help="Megabytes for each file.")
@device_option
@runs_model
def serve(model: str, host: str, port: int, max_upload: int, device: str | None) -> None:
    """Serve a page on which MODEL translates videos, poses, features or typed glosses."""
    from ..api.model import load
    from ..page import app

    app.serve(load(model, device), model, host or LOOPBACK, port, max_upload, click.echo)
