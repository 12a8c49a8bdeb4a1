"""A trained model, ready to translate."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import repeat
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..data.batching import WINDOW_ROWS, WINDOW_VALUES, BatchLimits
from ..data.prepared import Split
from ..errors import UserError, import_extra
from ..files import looks_like_hub_id
from ..metrics.protocols import ScoringProtocol, find_protocol
from ..metrics.scores import Scores
from ..metrics.sentences import Sentences
from ..nn.runtime import choose_device
from ..saved.compatibility import choose_task, possible_tasks
from ..saved.model_files import SavedModel, load_model
from ..search.member import Member
from ..search.options import Hypothesis
from ..search.sources import row_count, sources_of
from ..search.timing import gloss_spans
from ..search.translator import Translator
from ..tasks import Task, stages
from . import scoring
from .clips import Source
from .inputs import Inputs, Parsed, parse_inputs
from .lengths import checked_length
from .rates import timed_clips
from .recordings import WholeRecording, open_whole
from .results import Candidate, Translation
from .sentence_spans import GivenSpans, found_spans, given_spans, within
from .video_reading import VideoReader

SPANS_AT_ONCE = 16  # of a recording: few enough that an hour takes no more memory than some minutes


def load(model: str | PathLike[str], device: str | torch.device | None = None) -> "Model":
    """An exported folder, a run's folder, a checkpoint, or a Hugging Face Hub id.

    The default device is a GPU, if any.
    """
    path = Path(model)
    # A mistyped path inside an existing folder is not sent to the Hub.
    if isinstance(model, str) and looks_like_hub_id(model) and not path.parent.exists() and path.suffix != ".pt":
        hub = import_extra("huggingface_hub", "hub")
        try:
            path = Path(hub.snapshot_download(model, allow_patterns=["*model.json", "*model.safetensors"]))
        except Exception as error:
            raise UserError(
                f"{model}: no such folder, and the Hub does not serve it ({type(error).__name__}); check the name"
            ) from error
    return Model(load_model(path), choose_device(device))


class Model:
    """`search` takes the fields of SearchOptions, such as beam, lenpen and nbest."""

    def __init__(self, saved: SavedModel, device: torch.device) -> None:
        self.card, self._where = saved.card, saved.where
        self.translator = Translator([Member(saved.network().to(device), saved.card)])
        self._videos = VideoReader(saved, device)

    @property
    def tasks(self) -> list[str]:
        return possible_tasks([self.card])

    def translate(self, inputs: Inputs, task: str | None = None, **search: Any) -> list[str]:
        """One sentence for each input. Without `task`, the kind of input decides."""
        return [result.text for result in self.decode(inputs, task, spans=False, **search)]

    def recognize(self, inputs: Inputs, **search: Any) -> list[str]:
        """The glosses of each clip."""
        return self.translate(inputs, Task.SIGN2GLOSS, **search)

    def decode(self, inputs: Inputs, task: str | None = None, **options: Any) -> list[Translation]:
        """Like `translate`, with ids, scores, n-best lists and, for clips, each gloss's time span."""
        return self._decode_parsed(self._parse(inputs, task), **options)

    def decode_recording(
        self,
        recording: str | PathLike[str],
        spans: GivenSpans | None = None,
        task: str | None = None,
        *,
        tier: str | None = None,
        frame_rate: float | None = None,
        min_pause: float | None = None,
        allow_long: bool = False,
        batch_size: int | None = None,
        progress: Callable[[int, int], object] | None = None,
        **search: Any,
    ) -> list[Translation]:
        """A result for each sentence of a video, or of a file of poses or features.

        `spans` is an ELAN file, subtitles, a table, or pairs of seconds. Without it, the sentences are found.
        `progress` is told how many are done, and how many there are.
        """
        path = Path(recording)
        if tier is not None and not isinstance(spans, str | PathLike):
            raise UserError("--tier chooses among the tiers of an ELAN file; give that with --spans")
        if min_pause is not None and spans is not None:
            raise UserError("--min-pause is for finding spans, but these are given; leave it out")
        translator = replace(self.translator, limits=BatchLimits(None, batch_size))
        results: list[Translation] = []
        with self.open_recording(path, frame_rate, task) as (task, whole):
            chosen = found_spans(whole, self.card, min_pause) if spans is None else given_spans(spans, path, tier)
            sources: Iterable[Source] = whole.sources(chosen)
            if spans is not None and not allow_long:
                sources = map(checked_length, sources, repeat(self.card), (span.place for span in chosen))
            for window in _windows(sources, SPANS_AT_ONCE):
                results += self._run(translator, task, window, self.card.signs.stride, True, search)
                if progress:
                    progress(len(results), len(chosen))
        timed = map(within, chosen, results)
        return [result for result in timed if spans is not None or result.text.strip()]

    @contextmanager
    def open_recording(
        self, path: Path, frame_rate: float | None, task: str | None = None
    ) -> Iterator[tuple[str, WholeRecording]]:
        """Yields also the task that it is for."""
        task = self._parse(path, task).task
        if not stages(task)[0].signed:
            raise UserError(f"{path}: is text, which has no times; give a video, poses or features")
        with open_whole(path, task, self.card, self._videos, frame_rate) as whole:
            yield task, whole

    def score(
        self,
        inputs: Inputs,
        references: scoring.Text,
        task: str | None = None,
        protocol: str | None = None,
        split: str | None = None,
        **search: Any,
    ) -> Scores:
        """Translate and score, by default with the protocol that the model was validated by."""
        parsed = self._parse(inputs, task)
        own = self.card.protocols[stages(parsed.task)[-1].target]
        wanted = scoring.read(references, "references", protocol or own)
        rules = find_protocol(protocol) if protocol else find_protocol(own).fitted_to(wanted.lines)
        search["nbest"] = nbest = self.candidates_for(parsed.task, rules, wanted.lines, search)
        search.setdefault("allow_long", True)  # each input has one sentence as its reference
        results = self._decode_parsed(parsed, spans=False, **search)
        candidates = [[each.text for each in result.nbest] for result in results] if nbest > 1 else None
        return scoring.score(_as_sentences(results, wanted), wanted, rules.name, candidates=candidates, split=split)

    def candidates_for(
        self, task: str, protocol: ScoringProtocol, references: list[str], search: dict[str, Any]
    ) -> int:
        """How long an n-best list these references' scores need, if the beam is that wide."""
        wanted = protocol.wants_candidates(references)
        beam = search.get("beam") or self.translator.options(stages(task)[-1], {}).beam
        return wanted if wanted <= beam else 1

    def decode_split(self, split: Split, task: str, spans: bool = False, **search: Any) -> list[Translation]:
        first = stages(task)[0]
        ids = None if first is Task.MT else split.columns["id"]
        rows = range(row_count(split, first))
        sources = (Source(ids[row] if ids else None, sources_of(split, first, [row])[0]) for row in rows)
        return self._run(self.translator, task, sources, 1, spans and first.signed, search)  # the split has strided

    def _parse(self, inputs: Inputs, task: str | None) -> Parsed:
        chosen = choose_task(task, [self.card], self._where)  # refuses a model without any task, too
        return parse_inputs(inputs, task and chosen, self.card)

    def _decode_parsed(
        self,
        parsed: Parsed,
        spans: bool = True,
        batch_size: int | None = None,
        progress: Callable[[int], object] | None = None,
        frame_rate: float | None = None,
        allow_long: bool = False,
        **search: Any,
    ) -> list[Translation]:
        translator = replace(self.translator, limits=BatchLimits(None, batch_size), progress=progress)
        if not stages(parsed.task)[0].signed:
            if frame_rate is not None:
                raise UserError("--frame-rate is for features and poses, but the input is text; leave it out")
            lines = (Source(line.id, line.text) for line in parsed.lines)
            return self._run(translator, parsed.task, lines, 1, False, search)
        clips = timed_clips(parsed.signed, self.card.signs, self._videos, frame_rate)
        if not allow_long:
            clips = (checked_length(clip, self.card, clip.id or f"input {n}") for n, clip in enumerate(clips, 1))
        return self._run(translator, parsed.task, clips, self.card.signs.stride, spans, search)

    def _run(
        self,
        translator: Translator,
        task: str,
        sources: Iterable[Source],
        stride: int,
        spans: bool,
        search: dict[str, Any],
    ) -> list[Translation]:
        results: list[Translation] = []
        for window in _windows(sources):
            contents = [source.content[::stride] if stride > 1 else source.content for source in window]
            found = translator.translate(task, contents, search)
            decoded = list(map(_as_translation, window, found))
            if spans and self.card.ctc_task:
                glosses = self._glosses(replace(translator, progress=None), task, found, contents)
                for index, log_probs, clock in translator.emissions(contents):
                    steps = len(window[index].content)
                    decoded[index].glosses = gloss_spans(
                        log_probs, clock, glosses[index], self.card.vocabulary, steps, stride
                    )
            results += map(_with_seconds, window, decoded)
        return results

    def _glosses(
        self, translator: Translator, task: str, found: list[list[Hypothesis]], clips: list[Any]
    ) -> list[str | None]:
        """The glosses to place in time. None leaves them to the CTC head, which recognises less well."""
        if task == Task.SIGN2TEXT and Task.SIGN2GLOSS in self.card.tasks:
            task, found = Task.SIGN2GLOSS, translator.translate(Task.SIGN2GLOSS, clips, {})
        return [best.text if task == Task.SIGN2GLOSS else best.glosses for best, *_ in found]


def _as_translation(source: Source, found: list[Hypothesis]) -> Translation:
    return Translation(source.id, found[0].text, found[0].score, [Candidate(each.text, each.score) for each in found])


def _with_seconds(source: Source, result: Translation) -> Translation:
    if (step := source.step_seconds) is None:
        return result

    def seconds(steps: int) -> float:
        return round(source.start + steps * step, 3)

    glosses = [
        replace(span, start_seconds=seconds(span.start), end_seconds=seconds(span.end)) for span in result.glosses
    ]
    return replace(result, glosses=glosses, start_seconds=seconds(0), end_seconds=seconds(len(source.content)))


def _as_sentences(results: list[Translation], references: Sentences) -> Sentences:
    texts, ids = [result.text for result in results], [result.id for result in results if result.id is not None]
    if not ids or references.ids is None:
        return Sentences(Path("the input"), texts)
    if len(set(ids)) < len(results):
        raise UserError(
            f"not every input has an id of its own, to find it in {references.path}; score one file at a time"
        )
    return Sentences(Path("the input"), texts, ids, named_by_model=True)


def _windows(sources: Iterable[Source], rows: int = WINDOW_ROWS) -> Iterator[list[Source]]:
    """Runs of inputs that are large enough to batch well, and small enough to hold."""
    window, values = [], 0
    for source in sources:
        window.append(source)
        values += source.content.size if isinstance(source.content, np.ndarray) else 0
        if len(window) == rows or values >= WINDOW_VALUES:
            yield window
            window, values = [], 0
    if window:
        yield window
