"""What the commands that run a model have in common."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from .shared import PATH


def runs_model(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds --user-dir, and tunes the process, which a command has to itself."""

    @click.option("--user-dir", type=PATH, help="A package that registers the model's architecture.")
    @wraps(command)
    def prepared(user_dir: Path | None, **given: Any) -> Any:
        from ..api.extensions import import_user_dir
        from ..nn.runtime import tune_process

        tune_process()
        if user_dir:
            import_user_dir(user_dir)
        return command(**given)

    return prepared
