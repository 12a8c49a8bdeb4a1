"""What every importer returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ..data.feature_files import Clip
from ..text.cleanup import squeeze

FIELDS = ("id", "signer", "gloss", "text", "video", "start", "end")
NAMES = ("id", "video")


@dataclass
class ImportOptions:
    columns: dict[str, str] = field(default_factory=dict)  # a field's header name, file suffix, tier or key
    gloss_separator: str | None = None
    split_file: Path | None = None


@dataclass
class Annotations:
    path: Path
    places: list[str] = field(default_factory=list)  # where each row stands in the user's files
    columns: dict[str, list[str]] = field(default_factory=dict)
    clips: dict[str, Clip] | None = None  # features that came in the same file
    mt: list[tuple[str, str]] = field(default_factory=list)
    protocol: str | None = None  # if the format tells which corpus this is
    notes: list[str] = field(default_factory=list)  # what the importer left out or changed
    gloss_separator: str | None = None
    numbered: bool = False  # the ids are nothing but row numbers

    def __len__(self) -> int:
        return len(self.places)

    def add(self, place: str, row: Mapping[str, object]) -> None:
        """All rows have the same fields."""
        self.places.append(place)
        for name, value in row.items():
            text = "" if value is None else str(value)
            if name == "gloss" and self.gloss_separator and self.gloss_separator.strip():
                # A gloss of several words stays one gloss.
                text = " ".join("_".join(gloss.split()) for gloss in text.split(self.gloss_separator))
            # A name keeps its code points, because keys and files are found by them.
            self.columns.setdefault(name, []).append(" ".join(text.split()) if name in NAMES else squeeze(text))
