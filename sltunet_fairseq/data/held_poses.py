"""Poses that a caller holds in memory get the treatment that their file would get."""

import tempfile
from pathlib import Path
from typing import Any

from .poses import PoseOptions, read_pose


def treat_in_memory(values: Any, settings: dict[str, Any]) -> Any:
    if not (hasattr(values, "header") and hasattr(values, "body")):
        return values
    with tempfile.TemporaryDirectory() as folder:
        with (path := Path(folder, "given.pose")).open("wb") as file:
            values.write(file)
        return read_pose(path, PoseOptions(**settings))
