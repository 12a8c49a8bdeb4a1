"""Subtitles beside a recording: each cue is a sentence."""

import re
from dataclasses import dataclass
from pathlib import Path

from ..data.feature_files import files_in
from ..data.video import VIDEO_SUFFIXES
from ..errors import UserError
from .annotations import Annotations, ImportOptions
from .cues import read_cues

SUBTITLE_SUFFIXES = (".srt", ".vtt")
_LANGUAGE = re.compile(r"(\.([a-z]{2,3}([-_][A-Za-z0-9]{2,8})*|forced|default))+$")  # .en, .pt-BR, .deu.sdh
_TURN = re.compile(r"^(>>+|[-\u2013](?![\d-]))\s*")
_SPEAKER = re.compile(r"^([^\W\d][\w .'-]{1,30}):\s+(.+)")


@dataclass
class _Track:
    file: Path
    recording: str
    language: str


def read_subtitles(path: Path, split: str, options: ImportOptions) -> Annotations:
    annotations, empty = Annotations(path), 0
    speakers: set[str] = set()
    for track in _tracks(path, options.columns.get("text")):
        for number, cue in enumerate(read_cues(track.file)):
            text = " ".join(_without_speaker(line, speakers) for line in cue.text)
            if not text.strip():
                empty += 1
                continue
            row = {"id": f"{track.recording}.{number:05}", "text": text, "video": track.recording}
            annotations.add(f"{track.file}, line {cue.line}", {**row, "start": cue.start / 1000, "end": cue.end / 1000})
    if empty:
        annotations.notes.append(f"{empty:,} cues without text of their own are left out")
    if speakers:
        examples = ", ".join(sorted(speakers)[:5])
        annotations.notes.append(f"{len(speakers):,} names of speakers are left out of the text, such as {examples}")
    return annotations


def _without_speaker(line: str, speakers: set[str]) -> str:
    """Subtitlers mark a new speaker with a dash, with >>, or with a name in capitals before ordinary text."""
    line = _TURN.sub("", line)
    labelled = _SPEAKER.match(line)
    if labelled and labelled[1].isupper() and not labelled[2].isupper():
        speakers.add(labelled[1])
        return labelled[2]
    return line


def _tracks(path: Path, language: str | None) -> list[_Track]:
    """One for each recording."""
    if not path.is_dir():
        return [_track(path, path.parent)]
    found = [_track(file, path) for file in files_in(path, SUBTITLE_SUFFIXES)]
    chosen: dict[str, _Track] = {}
    for track in found:
        if language not in (None, track.language):
            continue
        if other := chosen.get(track.recording):
            remedy = "keep one" if other.language == track.language else "choose with --column text=LANGUAGE"
            raise UserError(f"{track.file}: subtitles the same recording as {other.file.name}; {remedy}")
        chosen[track.recording] = track
    if found and not chosen:
        raise UserError(f"{path}: has no subtitles named like NAME.{language}.srt; correct --column text={language}")
    return list(chosen.values())


def _track(file: Path, root: Path) -> _Track:
    stem = _recording_beside(file) or _LANGUAGE.sub("", file.stem)
    recording = file.with_name(stem).relative_to(root).as_posix()
    return _Track(file, recording, language=file.stem.removeprefix(stem).removeprefix("."))


def _recording_beside(file: Path) -> str | None:
    """The longest dotted beginning of the file's name that is also a video's."""
    stem = file.stem
    suffixes = [spelling for suffix in VIDEO_SUFFIXES for spelling in (suffix, suffix.upper())]
    while stem:
        if any(file.with_name(stem + suffix).is_file() for suffix in suffixes):
            return stem
        stem = stem.rpartition(".")[0]
    return None
