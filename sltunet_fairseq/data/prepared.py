"""Reading the folder that `sltunet prepare` writes. docs/formats.md describes it."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from safetensors.numpy import load_file

from ..errors import UserError
from ..files import read_json, read_lines
from ..tasks import Task
from ..text.vocabulary import Vocabulary
from .manifest import MANIFEST, MT_FILES, VOCABULARY, file_digest, read_manifest, text_files
from .safe_load import reading
from .store import REMEDY, FeatureStore
from .video import Video

if TYPE_CHECKING:
    from .video_views import VideoStore


class Lines(Sequence[str]):
    """A file's lines as one block of bytes: a million strings would be copied into every loader process."""

    def __init__(self, path: Path) -> None:
        with reading(path, "text file"):
            self._content = path.read_bytes()
        self._starts = np.append(0, np.flatnonzero(np.frombuffer(self._content, np.uint8) == ord("\n")) + 1)

    def __len__(self) -> int:
        return len(self._starts) - 1

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[line] for line in range(*index.indices(len(self)))]
        return self._content[self._starts[index] : self._starts[index + 1] - 1].decode()


@dataclass
class Split:
    name: str
    where: str
    columns: dict[str, list[str]]  # those of COLUMNS that the split has
    features: "FeatureStore | VideoStore | None"
    stride: int
    mt: dict[str, Lines]  # by side; empty without MT data
    mt_sizes: np.ndarray

    def __len__(self) -> int:
        return len(self.columns["id"])

    def has(self, side: str) -> bool:
        return {"sign": self.features is not None, "foreign": bool(self.mt)}.get(side, side in self.columns)

    @property
    def tasks(self) -> list[Task]:
        return [task for task in Task if self.has(task.source) and (task is Task.MT or self.has(task.target))]

    def require(self, side: str, purpose: str) -> None:
        if not self.has(side):
            mt_flag = "--mt" if self.name == "train" else f"--mt-{self.name}"
            what, how = {
                "sign": ("features", f"--{self.name}-features"),
                "foreign": ("MT pairs", f"{mt_flag} SOURCE TARGET"),
            }.get(side, (f"{side} column", "that column"))
            raise UserError(
                f"{self.where} has no {what}, which {purpose} needs; prepare it with {how}, or choose another task"
            )

    def clip(self, row: int, rng: np.random.Generator | None = None) -> np.ndarray:
        assert self.features is not None
        return self.features.read(row, rng)[:: self.stride]

    def inputs(self, task: Task, rows: Sequence[int]) -> list[Any]:
        """Clips or lines, as a search takes them."""
        self.require(task.source, task)
        if task.signed:
            return [self.clip(row) for row in rows]
        lines = self.mt["foreign"] if task is Task.MT else self.columns[task.source]
        return [lines[row] for row in rows]

    def references(self, task: Task) -> Sequence[str] | None:
        return self.mt.get("text") if task is Task.MT else self.columns.get(task.target)


class Corpus:
    def __init__(self, folder: Path) -> None:
        self.folder, self.manifest = folder, read_manifest(folder)
        self.feature_width: int = self.manifest["feature_width"]
        self.stride: int = self.manifest["stride"]
        self.frame_rate: float = self.manifest["frame_rate"]  # 0 unless it holds videos
        self.protocols: dict[str, str] = self.manifest["protocols"]
        self.extractor: str = self.manifest.get("extractor", "")  # what made the features, if they say so
        self.step_rate: float = self.manifest.get("step_rate", 0.0)  # of the features, if they say so
        self._splits: dict[str, Split] = {}

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary.from_json(read_json(self._unedited(VOCABULARY)))

    @cached_property
    def fingerprint(self) -> str:
        """A digest of all that training depends on. It stays when the same inputs are prepared again, or moved."""
        left_out = ("version", "splits", "files", "step_rate")
        settings = {key: value for key, value in self.manifest.items() if key not in left_out}
        splits = {name: self._contents(name, entry) for name, entry in self.manifest["splits"].items()}
        everything = [settings, file_digest(self._unedited(VOCABULARY)), splits]
        return hashlib.sha256(json.dumps(everything, sort_keys=True).encode()).hexdigest()[:32]

    def statistics(self) -> tuple[np.ndarray, np.ndarray]:
        """The training features' mean and deviation in each dimension."""
        index = self._index("train")
        return index["mean"], index["deviation"]

    def split(self, name: str) -> Split:
        name = "dev" if name == "valid" else name  # fairseq's default name for it
        if name not in self.manifest["splits"]:
            raise UserError(f"{self.folder}: has no split {name!r}; choose from {', '.join(self.manifest['splits'])}")
        if name not in self._splits:
            self._splits[name] = self._read_split(name, self.manifest["splits"][name])
        return self._splits[name]

    def _read_split(self, name: str, entry: dict[str, Any]) -> Split:
        index = self._index(name)
        for file in text_files(name, entry):
            self._unedited(file)
        columns = {column: read_lines(self.folder / f"{name}.{column}") for column in entry["columns"]}
        mt = {side: Lines(self.folder / f"{name}.{suffix}") for side, suffix in MT_FILES.items() if entry["mt_pairs"]}
        rows_fit = all(len(lines) == entry["rows"] for lines in columns.values())
        if not rows_fit or any(len(lines) != entry["mt_pairs"] for lines in mt.values()):  # version 1's only check
            raise UserError(f"{self.folder}: the {name} files have been edited; prepare the data again")
        features: FeatureStore | VideoStore | None = None
        if entry["features"]:
            prepared_at = (self.folder / MANIFEST).stat().st_mtime_ns
            features = FeatureStore.open(self.folder, entry["features"], self.feature_width, index, prepared_at)
        elif self.frame_rate:
            from . import video_views  # imports torch, which `prepare` does without

            self._require_same_recordings(name)
            features = video_views.VideoStore(read_json(self._unedited(f"{name}.videos")), self.frame_rate)
        return Split(name, f"the {name} split of {self.folder}", columns, features, self.stride, mt, index["mt_sizes"])

    def _contents(self, name: str, entry: dict[str, Any]) -> dict[str, Any]:
        """Digests of a split's text and clips, without the places where they lie."""
        contents: dict[str, Any] = {file: file_digest(self._unedited(file)) for file in text_files(name, entry)}
        index = self._index(name)
        for key in index.keys() - {"offsets"}:
            contents[key] = hashlib.sha256(index[key].tobytes()).hexdigest()
        if entry["features"] and "checksums" not in index:
            contents["features"] = entry["features"]["digest"]
        if self.frame_rate:
            recordings, videos = self._recordings(name), read_json(self._unedited(f"{name}.videos"))
            contents["videos"] = [(recordings.get(path, path), span) for path, *span in videos]
        return contents

    def _recordings(self, name: str) -> dict[str, str]:
        """Each video file's fingerprint. Version 1 has none."""
        file = f"{name}.recordings"
        return read_json(self._unedited(file)) if file in self.manifest.get("files", ()) else {}

    def _require_same_recordings(self, name: str) -> None:
        for path, fingerprint in self._recordings(name).items():
            if Video(Path(path)).fingerprint() != fingerprint:
                raise UserError(f"{path}: has changed since {self.folder} was prepared; {REMEDY}")

    def _unedited(self, name: str) -> Path:
        path, recorded = self.folder / name, self.manifest.get("files", {}).get(name)
        if recorded and file_digest(path) != recorded:
            raise UserError(f"{path}: has been edited since it was prepared; edit your own files and prepare again")
        return path

    def _index(self, name: str) -> dict[str, np.ndarray]:
        path = self._unedited(f"{name}.index")
        with reading(path, "index"):
            return load_file(path)
