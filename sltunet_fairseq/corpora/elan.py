"""ELAN files: each annotation on the text tier is a sentence, and its glosses are those within its time span."""

from bisect import bisect_left
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from urllib.parse import unquote

from ..data.feature_files import files_in
from ..data.safe_load import reading
from ..errors import UserError, import_extra
from .annotations import Annotations, ImportOptions


@dataclass(frozen=True)
class Span:
    start: int  # milliseconds
    end: int
    value: str


class Document:
    def __init__(self, path: Path) -> None:
        pympi = import_extra("pympi", "elan")
        with reading(path, "ELAN file"):
            self.path, self.eaf = path, pympi.Eaf(str(path), suppress_version_warning=True)

    def has(self, tier: str) -> bool:
        return tier in self.eaf.tiers

    def spans(self, tier: str) -> list[Span]:
        """In the file's order."""
        if not self.has(tier):
            raise UserError(f"{self.path}: has no tier {tier!r}; choose from {', '.join(self.eaf.tiers)}")
        with reading(self.path, "ELAN file"):
            found = self.eaf.get_annotation_data_for_tier(tier)
        if any(start is None or end is None for start, end, *_ in found):
            raise UserError(f"{self.path}: the tier {tier} has annotations without times; align them in ELAN")
        return [Span(start, end, value or "") for start, end, value, *_ in found]

    def signer(self, tier: str) -> str:
        return self.eaf.get_parameters_for_tier(tier).get("PARTICIPANT") or ""

    @property
    def video(self) -> str:
        urls = [
            media["MEDIA_URL"] for media in self.eaf.media_descriptors if media.get("MIME_TYPE", "").startswith("video")
        ]
        return PureWindowsPath(unquote(urls[0])).name if urls else self.path.stem


def read_elan(path: Path, split: str, options: ImportOptions) -> Annotations:
    annotations, outside = Annotations(path), 0
    for file in files_in(path, (".eaf",)) if path.is_dir() else [path]:
        document = Document(file)
        if "text" not in options.columns:
            raise UserError(
                f"{file}: name the tiers with --column text=TIER and --column gloss=TIER[,TIER]; "
                f"it has {', '.join(document.eaf.tiers)}"
            )
        tiers = [tier for tier in options.columns.get("gloss", "").split(",") if tier]
        # A two-handed sign is written on both hands' tiers, but is one gloss.
        glosses = sorted(
            dict.fromkeys(span for tier in tiers for span in document.spans(tier) if span.value.strip()), key=_middle
        )
        name = file.relative_to(path).with_suffix("").as_posix() if path.is_dir() else file.stem
        middles = [_middle(gloss) for gloss in glosses]
        used: set[Span] = set()
        for number, sentence in enumerate(sorted(document.spans(options.columns["text"]), key=lambda span: span.start)):
            # By its middle, because glosses often overhang a sentence's edge by a few frames.
            own = glosses[bisect_left(middles, sentence.start) : bisect_left(middles, sentence.end)]
            used.update(own)
            row = {
                "id": f"{name}.{number:05}",
                "signer": document.signer(options.columns["text"]),
                "text": sentence.value,
            }
            row |= {"gloss": " ".join("_".join(gloss.value.split()) for gloss in own)} if tiers else {}
            times = {"video": document.video, "start": sentence.start / 1000, "end": sentence.end / 1000}
            annotations.add(f"{file}, at {sentence.start / 1000:.2f} s", {**row, **times})
        outside += len(glosses) - len(used)
    if outside:
        annotations.notes.append(f"{outside:,} glosses lie outside every sentence and are left out")
    return annotations


def _middle(span: Span) -> float:
    return (span.start + span.end) / 2
