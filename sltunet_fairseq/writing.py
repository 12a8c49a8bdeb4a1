"""The one way in which files and folders are written: whole or not at all, and removing nothing but our own."""

import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from .errors import UserError

SCRATCH_SUFFIX = ".sltunet-partial"
MOUNT_MARK = "lost+found"  # what an empty disk holds


def remove_own(path: Path) -> None:
    """Remove a file or folder that we wrote. Of a link, only the link."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def _scratch(path: Path, output: Path) -> Iterator[Path]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        remove_own(path)  # a killed run's
        yield path
    except OSError as error:
        raise UserError(
            f"{output}: cannot be written ({error.strerror}); free some space or choose another path"
        ) from error
    finally:
        if path.parent.is_dir():
            remove_own(path)


@contextmanager
def replacing(path: Path, through_link: bool = True) -> Iterator[Path]:
    """Yield a scratch path, and move what is made there into place if all goes well.

    A path that the user named is written through a link. One that we chose is not: the link may lead to another's file.
    """
    target = Path(os.path.realpath(path) if through_link else os.path.abspath(path))
    with _scratch(target.with_name(f".{target.name}{SCRATCH_SUFFIX}"), path) as scratch:
        yield scratch
        scratch.replace(target)


@contextmanager
def writing_folder(folder: Path, last: str = "", own: Collection[str] = ()) -> Iterator[Path]:
    """Yield an empty scratch folder, and move what is made there into `folder` if all goes well.

    An existing folder stays itself, since it may be a link, a mount point or someone's working directory. `own` names
    the entries that we wrote there before: they are replaced or removed, and no others are touched. `last` names the
    file that marks the folder as whole.
    """
    if not folder.is_dir():
        with replacing(folder) as scratch:
            scratch.mkdir()
            yield scratch
        return
    with _scratch(folder / SCRATCH_SUFFIX, folder) as scratch:
        scratch.mkdir()
        yield scratch
        names = sorted(os.listdir(scratch), key=lambda name: name == last)
        if foreign := [name for name in names if name not in own and os.path.lexists(folder / name)]:
            raise UserError(f"{folder / foreign[0]}: would be replaced, but is not ours; move it away")
        for name in set(own).intersection(os.listdir(folder)).difference(names):
            remove_own(folder / name)
        for name in names:
            (scratch / name).replace(folder / name)


def require_vacant(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or set(os.listdir(folder)) - {MOUNT_MARK, SCRATCH_SUFFIX}):
        raise UserError(f"{folder}: already exists; choose another path, or delete it first")
