"""Line-aligned text files, and the SLTUNET authors' own layout."""

import glob
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from ..data.table import SAMPLE_CELLS
from ..errors import Faults, UserError
from ..files import filled_length, read_lines
from ..text.cleanup import join_subwords
from ..text.vocabulary import FOREIGN_MARK
from .annotations import Annotations, ImportOptions


def read_aligned(paths: Sequence[Path]) -> list[list[str]]:
    files = [read_lines(path) for path in paths]
    # Empty lines after the last sentence of all files shift nothing.
    filled = max(map(filled_length, files))
    if any(len(lines) < filled for lines in files):
        counts = ", ".join(f"{path} has {len(lines):,} lines" for path, lines in zip(paths, files, strict=True))
        raise UserError(f"{counts}; line-aligned files need the same number")
    files = [lines[:filled] for lines in files]
    _require_same_gaps(paths, files)
    return files


def _require_same_gaps(paths: Sequence[Path], files: list[list[str]]) -> None:
    """Files with equally many sentences, but empty lines in different places, can be paired in two ways."""
    gaps = [{number for number, line in enumerate(lines, 1) if not line.strip()} for lines in files]
    if len(set(map(len, gaps))) > 1:
        return
    for path, own in zip(paths[1:], gaps[1:], strict=True):
        if own != gaps[0]:
            raise UserError(
                f"{paths[0]}, line {min(gaps[0] - own)} and {path}, line {min(own - gaps[0])}: empty lines in "
                "different places may shift the sentences between them; delete the empty lines, or if a sentence "
                "really lacks its partner, delete that line from all files"
            )


def _with_suffix(prefix: Path, suffix: str) -> Path:
    return prefix.with_name(f"{prefix.name}.{suffix.lstrip('.')}")


def read_line_files(prefix: Path, split: str, options: ImportOptions) -> Annotations:
    """PREFIX.gloss, PREFIX.text, PREFIX.id and PREFIX.signer, whichever exist.

    Without ids, a row's id is its number.
    """
    usual = {field: field for field in ("id", "signer", "gloss", "text") if _with_suffix(prefix, field).is_file()}
    paths = {field: _with_suffix(prefix, suffix) for field, suffix in (usual | options.columns).items() if suffix}
    if not paths:
        raise UserError(
            f"{prefix}: no such file, nor {prefix}.gloss or {prefix}.text; check the path, or add --column text=SUFFIX"
        )
    annotations = Annotations(prefix, gloss_separator=options.gloss_separator, numbered="id" not in paths)
    annotations.unread = _other_languages(prefix, paths.values())
    for number, cells in enumerate(zip(*read_aligned(list(paths.values())), strict=True)):
        annotations.add(f"{prefix}.*, line {number + 1}", {"id": number, **dict(zip(paths, cells, strict=True))})
    return annotations


def _other_languages(prefix: Path, read: Collection[Path]) -> dict[str, list[str]]:
    """The first lines of files such as PREFIX.de that were not asked for."""
    found = {}
    for path in sorted(prefix.parent.glob(f"{glob.escape(prefix.name)}.[a-z][a-z]")):
        if path not in read and path.suffix not in (".pt", ".gz", ".py", ".sh", ".md", ".id"):
            with suppress(UserError):  # not text
                found[path.suffix[1:]] = [line for line in read_lines(path)[:SAMPLE_CELLS] if line.strip()]
    return found


def read_authors_layout(prefix: Path, split: str, options: ImportOptions) -> Annotations:
    """PREFIX.en has `<row> glosses` or `-1 <aug> MT source`, and PREFIX.de the text, both split by `@@ `."""
    paths = [
        _with_suffix(prefix, options.columns.get(field, suffix)) for field, suffix in (("gloss", "en"), ("text", "de"))
    ]
    annotations, faults = Annotations(prefix), Faults()
    for number, (source, target) in enumerate(zip(*read_aligned(paths), strict=True), 1):
        row, *words = join_subwords(source).split() or [""]
        place = f"{paths[0]}, line {number}"
        if row == "-1":
            annotations.mt.append((" ".join(words[words[:1] == [FOREIGN_MARK] :]), join_subwords(target)))
        elif row.isdecimal():
            annotations.add(place, {"id": int(row), "gloss": " ".join(words), "text": join_subwords(target)})
        else:
            faults.add(place, "does not begin with a row number or -1", "use --format lines for plain text")
    faults.raise_any()
    return annotations
