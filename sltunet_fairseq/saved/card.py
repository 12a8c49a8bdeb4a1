"""Everything about a trained model but its weights. Checkpoints and exported folders both hold one."""

from dataclasses import asdict, dataclass, field, fields
from typing import Any, Self

from ..data.sign_format import SignFormat
from ..data.video_views import VideoView
from ..errors import UserError
from ..files import check_version
from ..nn.network import Network, Sizes
from ..tasks import Task
from ..text import AnyVocabulary, vocabulary_from_json
from .architectures import Architecture, find_architecture

FORMAT, VERSION = "sltunet model", 2
CLIP_STEPS = "clip_steps"  # among a signed task's bounds: the shortest and longest training clip, before the stride
ByTask = dict[str, dict[str, Any]]  # search options for each task


@dataclass
class Card:
    arch: str
    config: dict[str, Any]
    vocabulary: AnyVocabulary
    tasks: list[Task]
    ctc_task: Task | None  # the task whose tag the CTC head was trained under
    signs: SignFormat = field(default_factory=SignFormat)  # what it reads
    translator: dict[str, Any] | None = None  # a pruned pretrained translator's configuration
    protocols: dict[str, str] = field(default_factory=lambda: {"text": "sacrebleu", "gloss": "wer"})
    bounds: ByTask = field(default_factory=dict)  # what training saw of lengths and repeats
    search: ByTask = field(default_factory=dict)  # tuned on dev
    updates: int = 0
    history: list[dict[str, Any]] = field(default_factory=list)  # losses and dev scores during training
    data: str = ""  # the prepared folder that it was trained on
    data_fingerprint: str = ""  # of that folder's content
    started_from: list[str] = field(default_factory=list)  # the digests of the models that --init-from named

    @classmethod
    def from_json(cls, content: Any, where: object) -> Self:
        check_version(content, FORMAT, VERSION, where)
        try:
            content = _from_version_1(content) if content["version"] == 1 else content
            card = cls(**{each.name: content[each.name] for each in fields(cls) if each.name in content})
            card.vocabulary = vocabulary_from_json(content["vocabulary"])
            card.signs = SignFormat(**content["signs"])
            card.tasks, card.ctc_task = [Task(name) for name in card.tasks], card.ctc_task and Task(card.ctc_task)
            card.config = asdict(find_architecture(card.arch, where).config(**card.config))
        except (KeyError, TypeError, ValueError) as error:
            raise UserError(f"{where}: its description is damaged or from a newer release ({error!r})") from error
        return card

    def to_json(self) -> dict[str, Any]:
        """Plain values only, as torch's safe loader demands."""
        return {
            "format": FORMAT,
            "version": VERSION,
            **{each.name: getattr(self, each.name) for each in fields(self)},
            "vocabulary": self.vocabulary.to_json(),
            "tasks": [task.value for task in self.tasks],
            "ctc_task": self.ctc_task and self.ctc_task.value,
            "signs": asdict(self.signs),
        }

    @property
    def architecture(self) -> Architecture:
        return find_architecture(self.arch)

    def build(self) -> Network:
        text, glosses = (len(self.vocabulary.units(side)) for side in ("text", "gloss"))
        sizes = Sizes(text, glosses, self.signs, self.ctc_task is not None, self.translator)
        return self.architecture.network(self.architecture.config(**self.config), sizes)

    @property
    def structure(self) -> dict[str, Any]:
        """The options that decide what the weights are and mean."""
        names = [each.name for each in fields(self.architecture.config) if each.metadata.get("part", "") is not None]
        return {"arch": self.arch} | {name: self.config[name] for name in names}

    @property
    def reads_video(self) -> bool:
        return self.architecture.reads_video

    def view(self) -> VideoView:
        return self.architecture.view(self.config)

    def search_options(self, task: Task) -> dict[str, Any]:
        bounds = {name: value for name, value in self.bounds.get(task, {}).items() if name != CLIP_STEPS}
        return bounds | self.search.get(task, {})

    @property
    def clip_steps(self) -> tuple[int, int]:
        """Of the shortest and the longest training clip, before the stride. Zeros if they were not recorded."""
        shortest, longest = next(
            (bounds[CLIP_STEPS] for bounds in self.bounds.values() if CLIP_STEPS in bounds), (0, 0)
        )
        return shortest, longest


def _from_version_1(content: dict[str, Any]) -> dict[str, Any]:
    signs = {name: content[name] for name in ("stride", "frame_rate", "pose") if name in content}
    return content | {"signs": signs | {"width": content["feature_width"]}}
