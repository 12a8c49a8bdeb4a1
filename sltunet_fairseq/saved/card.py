"""Everything about a trained model but its weights. Checkpoints and exported folders both hold one."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from ..data.prepared import Corpus
from ..data.video_views import S3dView, SmkdView, VideoStore, VideoView
from ..errors import UserError
from ..files import check_version
from ..flags import require_choice
from ..nn.config import SltunetConfig
from ..nn.extractor import Extractor
from ..nn.network import Network, Sizes
from ..nn.s3d import S3d, S3dConfig
from ..nn.sltunet import Sltunet
from ..nn.smkd import Smkd, SmkdConfig
from ..nn.vl_transfer import VlTransfer, VlTransferConfig
from ..tasks import CASCADE, EVAL_TASKS, Task, main_task, stages
from ..text import AnyVocabulary, vocabulary_from_json
from ..text.vocabulary import Vocabulary

FORMAT, VERSION = "sltunet model", 1
ARCHITECTURES: dict[str, tuple[type[Any], type[Any]]] = {
    "sltunet": (SltunetConfig, Sltunet),
    "vl_transfer": (VlTransferConfig, VlTransfer),
    "smkd": (SmkdConfig, Smkd),
    "s3d": (S3dConfig, S3d),
}


@dataclass
class Card:
    arch: str
    config: dict[str, Any]
    vocabulary: AnyVocabulary
    tasks: list[Task]
    ctc_task: Task | None  # the task whose tag the CTC head was trained under
    feature_width: int
    stride: int = 1
    frame_rate: float = 0.0  # of the videos that an extractor reads
    translator: dict[str, Any] | None = None  # a pruned pretrained translator's configuration
    pose: dict[str, Any] = field(default_factory=dict)
    protocols: dict[str, str] = field(default_factory=lambda: {"text": "sacrebleu", "gloss": "wer"})
    search: dict[str, dict[str, Any]] = field(default_factory=dict)  # each task's search options, tuned on dev
    updates: int = 0
    history: list[dict[str, Any]] = field(default_factory=list)  # losses and dev scores during training
    data: str = ""  # the prepared folder that it was trained on

    @classmethod
    def from_json(cls, content: Any, where: object) -> "Card":
        check_version(content, FORMAT, VERSION, where)
        try:
            card = cls(
                **{declared.name: content[declared.name] for declared in fields(cls) if declared.name in content}
            )
            card.vocabulary = vocabulary_from_json(content["vocabulary"])
            card.tasks, card.ctc_task = [Task(name) for name in card.tasks], card.ctc_task and Task(card.ctc_task)
            card.config = asdict(ARCHITECTURES[card.arch][0](**card.config))
        except (KeyError, TypeError, ValueError) as error:
            raise UserError(f"{where}: its description is damaged or from a newer release ({error!r})") from error
        return card

    def to_json(self) -> dict[str, Any]:
        """Plain values only, as torch's safe loader demands."""
        content = {declared.name: getattr(self, declared.name) for declared in fields(self)}
        tasks = {"tasks": [task.value for task in self.tasks], "ctc_task": self.ctc_task and self.ctc_task.value}
        return {"format": FORMAT, "version": VERSION, **content, **tasks, "vocabulary": self.vocabulary.to_json()}

    def build(self) -> Network:
        config, network = ARCHITECTURES[self.arch]
        text, glosses = (len(self.vocabulary.units(side)) for side in ("text", "gloss"))
        return network(
            config(**self.config), Sizes(text, glosses, self.feature_width, self.ctc_task is not None, self.translator)
        )

    @property
    def structure(self) -> dict[str, Any]:
        """The options that decide what the weights are and mean."""
        names = [each.name for each in fields(ARCHITECTURES[self.arch][0]) if each.metadata["part"] is not None]
        return {"arch": self.arch} | {name: self.config[name] for name in names}

    @property
    def reads_video(self) -> bool:
        return issubclass(ARCHITECTURES[self.arch][1], Extractor)

    def view(self) -> VideoView:
        size = self.config["image_size"]
        return SmkdView(size, self.config["flip"]) if self.arch == "smkd" else S3dView(size)

    def open(self, corpus: Corpus, where: object, same_vocabulary: bool = True) -> None:
        """Refuse data that this model does not fit, and have its videos read as this model sees them."""
        # The other vocabularies are the model's own affair, since a prepared folder holds plain text.
        same_vocabulary = same_vocabulary and isinstance(self.vocabulary, Vocabulary)
        if same_vocabulary and self.vocabulary.fingerprint != corpus.vocabulary.fingerprint:
            raise UserError(
                f"{where} has the vocabulary {self.vocabulary.fingerprint}, but {corpus.folder} has "
                f"{corpus.vocabulary.fingerprint}; use the data that it was trained "
                f"on, or prepare with --vocab-from {where}"
            )
        self.require_same_signs(corpus, where)
        for name in corpus.manifest["splits"] if self.reads_video else ():
            if isinstance(store := corpus.split(name).features, VideoStore):
                store.view, store.rate = self.view(), self.frame_rate

    def require_same_signs(self, corpus: Corpus, where: object) -> None:
        if any(task.signed for task in self.tasks) and self.reads_video != bool(corpus.frame_rate):
            wanted, remedy = (
                ("videos", "prepare with --videos") if self.reads_video else ("features", "run `sltunet extract`")
            )
            raise UserError(f"{where} reads {wanted}, which {corpus.folder} does not have; {remedy}")
        ours, theirs = (self.feature_width, self.stride), (corpus.feature_width, corpus.stride)
        if self.feature_width and corpus.feature_width and ours != theirs:
            raise UserError(
                f"{where} takes features of width {ours[0]} and stride {ours[1]}, but {corpus.folder} has width "
                f"{theirs[0]} and stride {theirs[1]}; use the same features, or fine-tune with --init-from"
            )


def possible_tasks(cards: Sequence[Card]) -> list[str]:
    """What some models can do together: each takes part, and each stage has a model."""
    return [
        name
        for name in EVAL_TASKS
        if all(set(card.tasks) & set(stages(name)) for card in cards)
        and all(any(stage in card.tasks for card in cards) for stage in stages(name))
    ]


def choose_task(name: str | None, cards: Sequence[Card], where: object) -> str:
    possible = possible_tasks(cards)
    if not all(card.tasks for card in cards):
        raise UserError(f"{where}: only extracts features; use `sltunet extract`, or train it with --init-from")
    name = name or (main_task(cards[0].tasks).value if possible != [CASCADE] else CASCADE)
    require_choice("task", name, EVAL_TASKS)
    if name not in possible:
        raise UserError(
            f"{where}: was never trained on {name}; choose from {', '.join(possible) or 'one model at a time'}"
        )
    return name
