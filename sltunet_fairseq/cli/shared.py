"""Parts that several subcommands use."""

from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from ..flags import flag

PATH = click.Path(path_type=Path)
Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def stacked(*decorators: Decorator) -> Decorator:
    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def options_of(kind: type[Any]) -> Decorator:
    """One flag for each field of a dataclass."""
    return stacked(
        *(
            click.option(flag(each.name), default=each.default, show_default=True, help=each.metadata["help"])
            for each in fields(kind)
        )
    )


def take[T](kind: type[T], given: dict[str, Any]) -> T:
    """Build a dataclass from the flags of its fields' names, and remove those from `given`."""
    return kind(**{each.name: given.pop(each.name) for each in fields(kind)})  # type: ignore[arg-type]


def _by_field(context: click.Context, parameter: click.Parameter, entries: tuple[str, ...]) -> dict[str, str]:
    if not all("=" in entry for entry in entries):
        raise click.BadParameter("write FIELD=NAME, as in gloss=orth")
    chosen: dict[str, str] = {}
    for field, _, name in (entry.partition("=") for entry in entries):
        if chosen.setdefault(field.strip().lower(), name) != name:
            raise click.BadParameter(f"{field} is named twice; keep one, or for ELAN tiers write {field}=TIER,TIER")
    return chosen


def _only_one(context: click.Context, parameter: click.Parameter, paths: tuple[Path, ...]) -> Path | None:
    if len(set(paths)) > 1:
        raise click.BadParameter("it takes one path, but is given twice")
    return paths[0] if paths else None


def one_path(name: str, **settings: Any) -> Decorator:
    """A flag that refuses a second path, where click would drop the first."""
    return click.option(name, type=PATH, multiple=True, callback=_only_one, **settings)


import_options = stacked(
    click.option(
        "--format", default="auto", help="table, pickle, lines, authors, elan, subtitles or dgs3t. [default: by file]"
    ),
    click.option(
        "--column",
        "columns",
        multiple=True,
        metavar="FIELD=NAME",
        callback=_by_field,
        help="The column, key, tier or file suffix that holds id, gloss, text, signer, video, start, end or split. "
        "An empty NAME leaves the field out.",
    ),
    click.option("--gloss-separator", help="What stands between glosses, if not spaces."),
    one_path("--split-file", help="A table of names and splits, such as CSL-Daily's, or DGS3-T's list of documents."),
)

device_option = click.option("--device", help="Such as cpu or cuda:1. [default: a GPU, if there is one]")
