"""A trained model, ready to translate."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..data.batching import WINDOW_ROWS, WINDOW_VALUES, BatchLimits
from ..data.prepared import Split
from ..data.video import Video
from ..errors import UserError, import_extra
from ..extractors.streaming import as_extractor, clean_features
from ..metrics.scores import Scores
from ..nn.extractor import Extractor
from ..nn.runtime import choose_device, tune_process
from ..saved.card import choose_task, possible_tasks
from ..saved.model_files import SavedModel, load_model
from ..search.options import Hypothesis
from ..search.timing import gloss_spans
from ..search.translator import Member, Translator
from ..tasks import Task, main_task, stages
from . import scoring
from .inputs import Inputs, as_items, is_signed, read_signed_items, read_text_items
from .results import Candidate, Translation

_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")


def load(model: str | PathLike[str], device: str | torch.device | None = None) -> "Model":
    """An exported folder, a run's folder, a checkpoint, or a Hugging Face Hub id.

    The default device is a GPU, if any.
    """
    path = Path(model)
    # A mistyped path inside an existing folder is not sent to the Hub.
    if isinstance(model, str) and _HUB_ID.fullmatch(model) and not path.parent.exists() and path.suffix != ".pt":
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
        tune_process()
        self.card, self._where = saved.card, saved.where
        self.translator = Translator([Member(saved.network().to(device), saved.card)])
        self._extractor = saved.extractor

    @property
    def tasks(self) -> list[str]:
        return possible_tasks([self.card])

    def translate(self, inputs: Inputs, task: str | None = None, **search: Any) -> list[str]:
        """One sentence for each input. Without `task`, the kind of input decides."""
        return [result.text for result in self.decode(inputs, task, spans=False, **search)]

    def recognize(self, inputs: Inputs, **search: Any) -> list[str]:
        """The glosses of each clip."""
        return self.translate(inputs, Task.SIGN2GLOSS, **search)

    def score(
        self,
        inputs: Inputs,
        references: scoring.Text,
        task: str | None = None,
        protocol: str | None = None,
        **search: Any,
    ) -> Scores:
        """Translate and score, by default with the protocol that the model was validated by."""
        items = as_items(inputs, self.card.feature_width, task)
        task = self._task_for(items, task)
        protocol = protocol or self.card.protocols[stages(task)[-1].target]
        wanted = scoring.read(references, "references", protocol)
        results = self.decode(items, task, spans=False, **search)
        by_id = {result.id: result.text for result in results}
        # The ids of arrays and lines are only their positions.
        named = stages(task)[0].signed and all(isinstance(item, Path) for item in items)
        matched = named and sorted(result.id for result in results) == sorted(wanted.ids or ())
        hypotheses = by_id if matched else [result.text for result in results]
        return scoring.score(hypotheses, wanted, protocol)

    def decode(
        self,
        inputs: Inputs,
        task: str | None = None,
        *,
        spans: bool = True,
        batch_size: int | None = None,
        progress: Callable[[int], object] | None = None,
        **search: Any,
    ) -> list[Translation]:
        """Like `translate`, with ids, scores, n-best lists and, for clips, each gloss's time span."""
        items = as_items(inputs, self.card.feature_width, task)
        task = self._task_for(items, task)
        limits = BatchLimits(None, batch_size) if batch_size else None
        translator = replace(self.translator, limits=limits, progress=progress)
        if not stages(task)[0].signed:
            return self._run(translator, task, read_text_items(items), 1, False, search)
        clips = read_signed_items(items, self.card, self._read_videos)
        return self._run(translator, task, clips, self.card.stride, spans, search)

    def decode_split(self, split: Split, task: str, spans: bool = False, **search: Any) -> list[Translation]:
        first = stages(task)[0]
        count = len(split.mt_sizes) if first is Task.MT else len(split)
        # A prepared split applies the stride itself.
        inputs = ((str(row), split.inputs(first, [row])[0]) for row in range(count))
        return self._run(self.translator, task, inputs, 1, spans and first.signed, search)

    def _run(
        self,
        translator: Translator,
        task: str,
        named: Iterable[tuple[str, Any]],
        stride: int,
        spans: bool,
        search: dict[str, Any],
    ) -> list[Translation]:
        results = []
        for window in _windows(named):
            sources = [source[::stride] for _, source in window]
            found = translator.translate(task, sources, search)
            decoded = [
                Translation(name, each[0].text, each[0].score, [Candidate(one.text, one.score) for one in each])
                for (name, _), each in zip(window, found, strict=True)
            ]
            if spans and self.card.ctc_task:
                glosses = self._glosses(task, found, sources)
                for index, log_probs in translator.emissions(sources):
                    steps = len(window[index][1])
                    decoded[index].glosses = gloss_spans(log_probs, glosses[index], self.card.vocabulary, steps, stride)
            results += decoded
        return results

    def _glosses(self, task: str, found: list[list[Hypothesis]], clips: list[np.ndarray]) -> list[str | None]:
        """The glosses to place in time. None leaves them to the CTC head, which recognises less well."""
        if task == Task.SIGN2TEXT and Task.SIGN2GLOSS in self.card.tasks:
            task, found = Task.SIGN2GLOSS, self.translator.translate(Task.SIGN2GLOSS, clips, {})
        return [best.text if task == Task.SIGN2GLOSS else best.glosses for best, *_ in found]

    def _read_videos(self, videos: dict[str, Video]) -> Iterator[tuple[str, np.ndarray]]:
        if self.card.reads_video:
            return ((name, self.card.view().read(video, self.card.frame_rate)) for name, video in videos.items())
        if self._extractor is None:
            raise UserError(
                f"{self._where}: reads features, not videos; export it with --extractor, or run `sltunet extract`"
            )
        return zip(
            videos, clean_features(self._extractor_network, self._extractor.card, list(videos.values())), strict=True
        )

    @cached_property
    def _extractor_network(self) -> Extractor:
        assert self._extractor is not None
        return as_extractor(self._extractor).to(self.translator.members[0].network.device)

    def _task_for(self, items: list[Any], task: str | None) -> str:
        if task is not None:
            task = choose_task(task, [self.card], self._where)
            if stages(task)[0].signed:  # a string can only be a path here
                items = [Path(item) if isinstance(item, str) else item for item in items]
        kinds = {is_signed(item) for item in items}
        if len(kinds) > 1:
            raise UserError("the inputs mix features and text; give one kind at a time")
        fitting = [trained for trained in self.card.tasks if kinds <= {trained.signed}]
        if not fitting or (task and stages(task)[0] not in fitting):
            given, needed = ("features", "text") if True in kinds else ("text", "features")
            raise UserError(
                f"{task or self._where} takes {needed}, but the input is {given}; "
                f"the model's tasks: {', '.join(self.tasks)}"
            )
        return task or main_task(fitting).value


def _windows(named: Iterable[tuple[str, Any]]) -> Iterator[list[tuple[str, Any]]]:
    """Runs of inputs that are large enough to batch well, and small enough to hold."""
    window, values = [], 0
    for name, source in named:
        window.append((name, source))
        values += source.size if isinstance(source, np.ndarray) else 0
        if len(window) == WINDOW_ROWS or values >= WINDOW_VALUES:
            yield window
            window, values = [], 0
    if window:
        yield window
