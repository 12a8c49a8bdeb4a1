"""The folder beside an output, where finished clips wait.

A clip's file is named for all that it was made from. So no list is kept, and shards need no lock.
"""

import hashlib
import json
import os
import re
from contextlib import suppress
from pathlib import Path

from ..data.video import Video
from ..errors import UserError
from ..writing import SCRATCH_SUFFIX

SUFFIX = ".sltunet-clip"
MADE_BY_US = ".sltunet-made-this-folder"
_DIGEST = "[0-9a-f]{16}"
_OWN_NAME = re.compile(rf"\.?(?P<row>(?P<settings>{_DIGEST})-{_DIGEST})-{_DIGEST}{SUFFIX}({SCRATCH_SUFFIX})?")


def short_digest(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


class Parts:
    def __init__(self, output: Path, settings: object) -> None:
        self.folder, self._settings = output.with_name(f"{output.name}.parts"), short_digest(settings)
        if os.path.lexists(self.folder) and not self.folder.is_dir():
            raise UserError(f"{self.folder}: is needed as a folder for finished clips; move it away")
        if any(own["settings"] != self._settings and own[0].endswith(SUFFIX) for own in self._own_names()):
            raise UserError(
                f"{self.folder}: holds a run with another model or other options; "
                f"repeat those, or delete its {SUFFIX} files"
            )

    def paths(self, videos: dict[str, Video]) -> dict[str, Path]:
        """Where each clip belongs, given what its video holds now."""
        contents = {path: Video(path).fingerprint()[:16] for path in {video.path for video in videos.values()}}
        return {
            name: self.folder / f"{self._row(name, video)}-{contents[video.path]}{SUFFIX}"
            for name, video in videos.items()
        }

    def never_extracted(self, videos: dict[str, Video]) -> list[str]:
        """This reads no video, and so is quick."""
        rows = {own["row"] for own in self._own_names() if own[0].endswith(SUFFIX)}
        return [name for name, video in videos.items() if self._row(name, video) not in rows]

    def create(self) -> None:
        try:
            self.folder.mkdir(parents=True)
            (self.folder / MADE_BY_US).touch()
        except FileExistsError:
            return
        except OSError as error:
            raise UserError(f"{self.folder}: cannot be written ({error.strerror}); choose another path") from error

    def remove(self) -> None:
        """Only what we put there."""
        for own in self._own_names():
            (self.folder / own[0]).unlink(missing_ok=True)
        with suppress(OSError):  # the folder is the user's, or holds their files
            (self.folder / MADE_BY_US).unlink()
            self.folder.rmdir()

    def _row(self, name: str, video: Video) -> str:
        return f"{self._settings}-{short_digest([name, video.start, video.end])}"

    def _own_names(self) -> list[re.Match[str]]:
        try:
            return [own for name in os.listdir(self.folder) if (own := _OWN_NAME.fullmatch(name))]
        except FileNotFoundError:
            return []
