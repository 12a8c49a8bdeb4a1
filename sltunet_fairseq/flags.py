"""Options are dataclass fields, declared once and shown by fairseq's parser and by ours."""

from collections.abc import Iterable
from dataclasses import field, fields
from typing import Any

from .errors import UserError

Flags = dict[str, Any]  # values by name; True and False switch a flag on and off


def option[T](default: T, help: str, part: str | None = "") -> T:
    """Of a model's options, `part` is the prefix of the weights that this one shapes."""
    return field(default=default, metadata={"help": help, "part": part})


def training_option[T](default: T, help: str) -> T:
    """A model's option that shapes no weights, and so may change when training goes on."""
    return option(default, help, part=None)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def command_words(flags: Flags) -> list[str]:
    words = []
    for name, value in flags.items():
        if value is not False:
            words += [flag(name)] if value is True else [flag(name), str(value)]
    return words


def pick[T](kind: type[T], source: Any) -> T:
    """Build the dataclass `kind` from the attributes of the same names in `source`."""
    names = [declared.name for declared in fields(kind)]  # type: ignore[arg-type]
    return kind(**{name: getattr(source, name) for name in names})


def require_choice(name: str, value: str, choices: Iterable[str]) -> None:
    choices = list(choices)
    if value not in choices:
        raise UserError(f"{flag(name)} {value!r} is unknown; choose from {', '.join(choices)}")


def require_rates(options: object, *names: str) -> None:
    for name in names:
        if not 0 <= getattr(options, name) < 1:
            raise UserError(f"{flag(name)} must be at least 0 and below 1, not {getattr(options, name)}")


def require_at_least(least: float, options: object, *names: str) -> None:
    for name in names:
        if not getattr(options, name) >= least:
            raise UserError(f"{flag(name)} must be at least {least}, not {getattr(options, name)}")
