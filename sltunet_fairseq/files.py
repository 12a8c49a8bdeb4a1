"""Reading and writing text and JSON."""

import json
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from .errors import UserError

STDIN = Path("-")


def read_text(path: Path) -> str:
    """UTF-8 text with every kind of line end turned into a newline."""
    try:
        raw = sys.stdin.buffer.read() if path == STDIN else path.read_bytes()
        text = raw.decode("utf-8-sig")
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}; check the path") from error
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise UserError(f"{path}, line {line}: not UTF-8 text; save the file as UTF-8") from error
    if "\0" in text:
        raise UserError(f"{path}: not UTF-8 text; save the file as UTF-8")
    # A stray carriage return inside a line, which MT corpora have, is only white space.
    return text.replace("\r\n", "\n") if "\n" in text else text.replace("\r", "\n")


def read_lines(path: Path) -> list[str]:
    # str.splitlines would also break at form feeds and U+2028, and so misalign parallel files.
    text = read_text(path)
    return text.removesuffix("\n").split("\n") if text else []


def filled_length(lines: Iterable[str]) -> int:
    """How many lines there are without the empty ones at the end."""
    return max((number for number, line in enumerate(lines, 1) if line.strip()), default=0)


def write_lines(path: Path, lines: Iterable[str]) -> None:
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(line + "\n" for line in lines)


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise UserError(f"{path}, line {error.lineno}: not JSON ({error.msg}); restore the file") from error


def write_json(path: Path, content: Any) -> None:
    path.write_text(json.dumps(content, ensure_ascii=False) + "\n", encoding="utf-8")


def check_version(content: Any, kind: str, version: int, where: object) -> None:
    """`version` is the latest. All earlier ones are read too."""
    if not isinstance(content, dict) or content.get("format") != kind:
        raise UserError(f"{where}: not a {kind}; check the path")
    if content.get("version") not in range(1, version + 1):
        raise UserError(
            f"{where}: {kind} version {content.get('version')}, but this release reads up to {version}; "
            "upgrade sltunet_fairseq"
        )


def natural_order(name: str) -> list[Any]:
    """A sort key that puts clip2 before clip10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", name))]


def looks_like_hub_id(name: str) -> bool:
    """OWNER/NAME, as Hugging Face names a model. A relative path can look the same."""
    return re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name) is not None
