"""All tasks' sentences, packed for one pass through a model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from itertools import accumulate, pairwise
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from .layout import Layout, pack
from .tasks import Task

Arrays = Sequence[np.ndarray]
TAGS = {"text": 0, "gloss": 1}


@dataclass
class Batch:
    spans: dict[Task, slice]  # the sentences of each task
    frames: Tensor  # [steps, ...]: each clip once, however many tasks read it
    clip_lengths: np.ndarray  # [clips]
    tokens: Tensor  # [tokens] of the written sources
    # [source tokens]: each sentence's tag, then its content, as indices into tags + frames + tokens
    source_index: Tensor
    source: Layout
    target_tokens: Tensor | None = None  # [target tokens]
    target: Layout | None = None
    ctc_task: Task | None = None  # the task whose encoder pass carries the CTC loss
    ctc_labels: Arrays = ()  # one for each of its sentences; empty where the glosses are missing

    @classmethod
    def build(
        cls, sources: Mapping[Task, Arrays], targets: Mapping[Task, Arrays] | None = None, min_slots: int = 0
    ) -> Self:
        """`sources` holds clips for the signed tasks and token ids for the others."""
        tasks = [task for task in Task if len(sources.get(task, ()))]
        bounds = accumulate((len(sources[task]) for task in tasks), initial=0)
        spans = {task: slice(*bound) for task, bound in zip(tasks, pairwise(bounds), strict=True)}
        clips = {id(clip): clip for task in tasks if task.signed for clip in sources[task]}
        written = [tokens for task in tasks if not task.signed for tokens in sources[task]]
        starts = np.cumsum([len(TAGS), *map(len, clips.values()), *map(len, written)])
        clip_start = dict(zip(clips, starts, strict=False))
        clip_firsts = [clip_start[id(clip)] for task in tasks if task.signed for clip in sources[task]]
        first = np.array([*clip_firsts, *starts[len(clips) : -1]])
        tags = np.array([TAGS[task.target] for task in tasks for _ in sources[task]])

        lengths = [[len(source) + 1 for task in tasks for source in sources[task]]]
        outputs = [target for task in tasks for target in targets[task]] if targets else []
        if outputs:
            lengths.append([len(target) for target in outputs])
        layouts = pack(np.array(lengths), list(spans.values()), min_slots)
        sentence, position = layouts[0].sentence.numpy(), layouts[0].position.numpy()
        return cls(
            spans,
            _joined(list(clips.values())),
            np.array([len(clip) for clip in clips.values()], dtype=np.int64),
            _joined(written).long(),
            torch.from_numpy(np.where(position == 0, tags[sentence], first[sentence] + position - 1)),
            layouts[0],
            _joined(outputs).long() if outputs else None,
            layouts[1] if outputs else None,
        )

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


def _joined(arrays: Arrays) -> Tensor:
    return torch.from_numpy(np.concatenate(arrays)) if arrays else torch.empty(0)
