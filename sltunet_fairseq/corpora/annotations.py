"""What every importer returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..data.clip import Clip
from ..text.cleanup import squeeze

FIELDS = ("id", "signer", "gloss", "text", "video", "start", "end", "split")
NAMES = ("id", "video")
SENTENCES = ("gloss", "text")
# What pandas and spreadsheets write where a value is missing.
NO_VALUE = frozenset({"nan", "NaN", "<NA>", "#N/A", "#NAME?", "#REF!", "#VALUE!"})


@dataclass
class ImportOptions:
    columns: dict[str, str] = field(default_factory=dict)  # a field's header name, suffix, tier or key; "" for none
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
    unread: dict[str, list[str]] = field(default_factory=dict)  # the first filled cells of the file's other columns
    valueless: int = 0  # sentences that were one of NO_VALUE

    def __len__(self) -> int:
        return len(self.places)

    def add(self, place: str, row: Mapping[str, object]) -> None:
        """All rows have the same fields."""
        self.places.append(place)
        for name, value in row.items():
            text = "" if value is None else str(value)
            if name in SENTENCES and text.strip() in NO_VALUE:
                text, self.valueless = "", self.valueless + 1
            if name == "gloss" and self.gloss_separator and self.gloss_separator.strip():
                # A gloss of several words stays one gloss.
                text = " ".join("_".join(gloss.split()) for gloss in text.split(self.gloss_separator))
            # A name keeps its code points, because keys and files are found by them.
            self.columns.setdefault(name, []).append(" ".join(text.split()) if name in NAMES else squeeze(text))

    def select(self, rows: Sequence[int]) -> "Annotations":
        """Those rows, without the columns that are empty in all of them."""
        columns = {name: [cells[row] for row in rows] for name, cells in self.columns.items()}
        filled = {name: cells for name, cells in columns.items() if name == "id" or any(cells)}
        return replace(self, places=[self.places[row] for row in rows], columns=filled, notes=list(self.notes))


def join_annotations(parts: Sequence[Annotations]) -> Annotations:
    """One after the other. A column that a part lacks is empty in its rows."""
    protocols = {part.protocol for part in parts}
    joined = Annotations(parts[0].path, protocol=protocols.pop() if len(protocols) == 1 else None)
    joined.numbered = all(part.numbered for part in parts)
    joined.columns = {name: [] for part in parts for name in part.columns}
    for part in parts:
        own = part.columns
        if part.numbered:
            own = own | {"id": [str(len(joined) + row) for row in range(len(part))]}
        for name, cells in joined.columns.items():
            cells += own.get(name) or [""] * len(part)
        joined.places += part.places
        joined.notes += part.notes
    return joined
