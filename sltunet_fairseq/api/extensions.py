"""Importing the package that a user names with --user-dir."""

import importlib
import sys
from pathlib import Path

from ..errors import UserError


def import_user_dir(folder: Path) -> None:
    """As fairseq does: the folder is a package, and importing it registers what it has."""
    folder = folder.resolve()
    if not (folder / "__init__.py").is_file():
        raise UserError(f"{folder}: is no Python package; give --user-dir the folder that holds __init__.py")
    sys.path.insert(0, str(folder.parent))
    importlib.import_module(folder.name)
