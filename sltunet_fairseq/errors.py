"""Errors that the user can mend. Every command prints them without a traceback."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

SHOWN_FAULTS = 40


class UserError(Exception):
    """Bad input. The message names the file, the row and the remedy."""


class Faults:
    """Collects faults, so that one run reports them all."""

    def __init__(self) -> None:
        self._by_kind: dict[str, list[str]] = {}

    def add(self, where: object, problem: str, remedy: str) -> None:
        self._by_kind.setdefault(remedy, []).append(f"{where}: {problem}; {remedy}")

    @contextmanager
    def collecting(self) -> Iterator[None]:
        try:
            yield
        except UserError as error:
            self._by_kind[str(error)] = [str(error)]

    def raise_any(self) -> None:
        """Raise what was collected. A flood of one kind of fault does not hide the other kinds."""
        if not self._by_kind:
            return
        each = max(3, SHOWN_FAULTS // len(self._by_kind))
        lines = []
        for messages in self._by_kind.values():
            lines += messages[:each]
            if len(messages) > each:
                lines.append(f"... and {len(messages) - each:,} more of that kind")
        raise UserError("\n".join(lines))


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a library that only an optional extra installs."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UserError(f"{error}; in the project's folder, run: pip install '.[{extra}]'") from error
