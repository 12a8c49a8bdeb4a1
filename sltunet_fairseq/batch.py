"""All tasks' sentences, packed for one pass through a model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from itertools import accumulate, pairwise
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from .layout import Layout, pack
from .tasks import Task

Arrays = Sequence[np.ndarray]
OutputLengths = Callable[[np.ndarray], np.ndarray]  # from clips' steps to the steps that a front end makes of them
TAGS = {"text": 0, "gloss": 1}


@dataclass
class Batch:
    spans: dict[Task, slice]  # the sentences of each task
    frames: Tensor  # [steps, ...]: each clip once, however many tasks read it
    clip_lengths: np.ndarray  # [clips], before the front end
    tokens: Tensor  # [tokens] of the written sources
    # [source tokens]: each sentence's tag, then its content, as indices into tags + the front end's output + tokens
    source_index: Tensor
    source: Layout
    target_tokens: Tensor | None = None  # [target tokens]
    target: Layout | None = None
    ctc_task: Task | None = None  # the task whose encoder pass carries the CTC loss
    ctc_labels: Arrays = ()  # one for each of its sentences; empty where the glosses are missing
    rows: np.ndarray | None = None  # [sentences], in training: each one's row of the split, or its number as an MT pair

    @classmethod
    def build(
        cls,
        clips: Arrays,
        sources: Mapping[Task, Sequence[Any]],
        targets: Mapping[Task, Arrays] | None = None,
        min_slots: int = 0,
        output_lengths: OutputLengths = np.asarray,
    ) -> Self:
        """`sources` holds numbers of `clips` for the signed tasks, and token ids for the others."""
        tasks = [task for task in Task if len(sources.get(task, ()))]
        bounds = accumulate((len(sources[task]) for task in tasks), initial=0)
        spans = {task: slice(*bound) for task, bound in zip(tasks, pairwise(bounds), strict=True)}
        clip_numbers = [number for task in tasks if task.signed for number in sources[task]]
        written = [tokens for task in tasks if not task.signed for tokens in sources[task]]
        outputs = [target for task in tasks for target in targets[task]] if targets else []
        tags = np.array([TAGS[task.target] for task in tasks for _ in sources[task]])

        clip_lengths = _lengths(clips)
        starts, lengths = _place_sources(output_lengths(clip_lengths), clip_numbers, _lengths(written))
        sides = [lengths + 1, _lengths(outputs)] if outputs else [lengths + 1]  # a source begins with its tag
        source, *target = pack(np.array(sides), list(spans.values()), min_slots)
        return cls(
            spans,
            frames=_joined(clips),
            clip_lengths=clip_lengths,
            tokens=_joined(written).long(),
            source_index=_source_index(source, tags, starts),
            source=source,
            target_tokens=_joined(outputs).long() if outputs else None,
            target=target[0] if outputs else None,
        )

    @classmethod
    def of_task(
        cls, task: Task, sources: Arrays, targets: Arrays | None = None, output_lengths: OutputLengths = np.asarray
    ) -> Self:
        """`sources` are clips or token ids."""
        clips, own = (sources, range(len(sources))) if task.signed else ((), sources)
        return cls.build(clips, {task: own}, {task: targets} if targets else None, 0, output_lengths)

    def __len__(self) -> int:
        return len(self.source.lengths)

    @property
    def signed_sentences(self) -> int:
        return max((span.stop for task, span in self.spans.items() if task.signed), default=0)

    def to(self, device: torch.device) -> Self:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        moved: dict[str, Any] = {
            name: value.to(device, non_blocking=True)
            for name, value in values.items()
            if isinstance(value, Tensor | Layout)
        }
        return replace(self, **moved)

    def pin_memory(self) -> Self:
        """Called by torch's loader. Only the frames are large enough to matter."""
        return replace(self, frames=self.frames.pin_memory())


def _place_sources(
    clip_steps: np.ndarray, clip_numbers: list[int], written_lengths: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each sentence's start and length, where the tags, the clips and the written sources lie end to end."""
    lengths = np.concatenate([clip_steps, written_lengths])
    starts = len(TAGS) + np.cumsum(lengths) - lengths
    sentences = [*clip_numbers, *range(len(clip_steps), len(lengths))]
    return starts[sentences], lengths[sentences]


def _source_index(source: Layout, tags: np.ndarray, starts: np.ndarray) -> Tensor:
    sentence, position = source.sentence.numpy(), source.position.numpy()
    content = starts[sentence] + position - 1
    return torch.from_numpy(np.where(position == 0, tags[sentence], content))


def _lengths(arrays: Arrays) -> np.ndarray:
    return np.array([len(array) for array in arrays], dtype=np.int64)


def _joined(arrays: Arrays) -> Tensor:
    return torch.from_numpy(np.concatenate(arrays)) if len(arrays) else torch.empty(0)
