"""What the page does with an upload or with typed text. Nothing here knows the library that shows it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import mkdtemp

from ..api.inputs import FEATURE_SUFFIXES, Line
from ..api.model import Model
from ..api.recordings import StoredRecording
from ..api.results import Translation
from ..data.video import VIDEO_SUFFIXES
from ..errors import UserError
from ..tasks import Task
from ..timeline.outputs import OUTPUT_SUFFIXES, TIMED_SUFFIXES, write_results
from .figure import Figure, figure_of

ALTERNATIVES = 4
MOST_LINES = 200


@dataclass
class Answer:
    results: list[Translation]
    files: list[Path] = field(default_factory=list)
    duration: float = 0.0  # of the recording; 0 for text
    video: Path | None = None
    figure: Figure | None = None


@dataclass
class Upload:
    recording: Path
    spans: Path | None
    tier: str | None
    frame_rate: float | None
    is_one_sentence: bool


def answer_text(model: Model, text: str, folder: Path) -> Answer:
    lines = [Line(line) for line in text.splitlines() if line.strip()]
    if not lines:
        raise UserError("Type some glosses first, one sentence to a line.")
    if len(lines) > MOST_LINES:
        raise UserError(f"That is {len(lines):,} lines, and the page takes {MOST_LINES}; use `sltunet translate`.")
    results = model.decode(lines, Task.GLOSS2TEXT, nbest=_alternatives(model, Task.GLOSS2TEXT))
    untimed = [suffix for suffix in OUTPUT_SUFFIXES if suffix not in TIMED_SUFFIXES]
    return Answer(results, _written(results, folder, "translation", untimed))


def answer_upload(model: Model, upload: Upload, folder: Path, progress: Callable[[int, int], object]) -> Answer:
    path = upload.recording
    if path.suffix.lower() not in (*VIDEO_SUFFIXES, *FEATURE_SUFFIXES):
        raise UserError(f"{path}: is no video, pose file or feature file.")
    if upload.spans and upload.is_one_sentence:
        raise UserError("Either give the sentences' times, or take the recording as one sentence.")
    with model.open_recording(path, upload.frame_rate) as (task, whole):
        duration = whole.duration
        figure = figure_of(whole) if isinstance(whole, StoredRecording) else None
    results = model.decode_recording(
        path,
        [(0, duration)] if upload.is_one_sentence else upload.spans,
        task,
        tier=upload.tier,
        frame_rate=upload.frame_rate,
        progress=progress,
        nbest=_alternatives(model, Task(task)),
    )
    elan = upload.spans if upload.spans and upload.spans.suffix.lower() == ".eaf" else None
    files = _written(results, folder, path.stem, list(OUTPUT_SUFFIXES), path.name, elan)
    return Answer(results, files, duration, None if isinstance(whole, StoredRecording) else path, figure)


def _alternatives(model: Model, task: Task) -> int:
    return min(ALTERNATIVES, model.translator.options(task, {}).beam)


def _written(
    results: list[Translation], root: Path, name: str, suffixes: list[str], media: str = "", elan: Path | None = None
) -> list[Path]:
    """The ELAN file looks for its video beside itself, which is where the user will keep it."""
    folder = Path(mkdtemp(dir=root))
    files = [folder / f"{name}{suffix}" for suffix in suffixes]
    for file in files:
        write_results(results, file, folder / media if media else None, elan)
    return files
