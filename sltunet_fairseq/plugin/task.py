"""The `sltunet` task: the hooks through which fairseq's commands drive the rest of the package."""

import logging
from argparse import ArgumentParser
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from fairseq.tasks import FairseqTask, register_task
from torch import Tensor

from ..data.augment import AugmentConfig, Augmenter
from ..data.batching import BatchLimits
from ..data.examples import Examples, SamplingConfig
from ..data.prepared import Corpus, Split
from ..errors import UserError
from ..flags import pick, require_choice
from ..limits import MAX_CHARACTERS
from ..metrics.protocols import find_protocol
from ..nn import runtime
from ..saved.card import Card, choose_task
from ..search.options import SearchOptions
from ..search.translator import Member, Translator
from ..tasks import EVAL_TASKS, Task, stages
from . import task_config, train_step
from .building import build_new, training_tasks
from .criterion import EMPTY_LOG, Log, SltunetCriterion
from .dictionary import TextDictionary
from .evaluation_data import EvaluationData, EvaluationEpochs, TypedLines, Window
from .generator import Generator, given_options, to_fairseq
from .history import History
from .models import FairseqNetwork
from .training_data import Sample, TrainingData, TrainingEpochs
from .validation import DevScore

logger = logging.getLogger(__name__)

GPU_SLOTS = 128  # attention kernels work in tiles of this size


@register_task("sltunet", dataclass=task_config.TaskConfig)
class SltunetTask(FairseqTask):
    models: Sequence[FairseqNetwork]
    card: Card  # of the model that writes the output
    trained_tasks: list[Task]
    eval_task: str
    dev_score: DevScore

    @classmethod
    def add_args(cls, parser: ArgumentParser) -> None:
        super().add_args(parser)
        parser.set_defaults(**task_config.FAIRSEQ_DEFAULTS)

    def __init__(self, cfg: Any, **_: object) -> None:
        super().__init__(cfg)
        self.root = cfg._get_root()
        task_config.adapt(self.root, cfg)
        require_choice("precision", cfg.precision, runtime.PRECISIONS)
        require_choice("compile", cfg.compile, ("auto", "on", "off"))
        require_choice("eval_task", cfg.eval_task or Task.MT, EVAL_TASKS)
        runtime.tune_process()
        self.corpus = Corpus(Path(cfg.data))
        self.sampling = pick(SamplingConfig, cfg)
        self.sampling.check()
        self.precision: str = cfg.precision
        self.history = History(self.root.optimization.max_update)
        self._saved_card: Card | None = None
        self._epochs: TrainingEpochs | None = None
        self._compile: str = cfg.compile
        self.dictionary = TextDictionary()

    @property
    def source_dictionary(self) -> TextDictionary:
        return self.dictionary

    target_dictionary = source_dictionary

    def adopt(self, models: Sequence[FairseqNetwork]) -> None:
        """Settle all that depends on the models."""
        for model in models:
            model.card.open(self.corpus, model.where)
        self.models, cards = models, [model.card for model in models]
        self.eval_task = choose_task(self.cfg.eval_task, cards, ":".join(model.where for model in models))
        last = stages(self.eval_task)[-1]
        self.card = card = next(card for card in cards if last in card.tasks)
        side = last.target
        protocol = find_protocol(self.cfg.protocol or self.corpus.protocols[side])
        self.dictionary.vocabulary, self.dictionary.side, self.dictionary.protocol = card.vocabulary, side, protocol
        self.dev_score = DevScore(protocol)

    def build_model(self, cfg: Any, from_checkpoint: bool = False) -> FairseqNetwork:
        if from_checkpoint and self._saved_card:
            model = FairseqNetwork(self._saved_card.build(), self._saved_card, "the checkpoint")
            self.trained_tasks = self._saved_card.tasks[: None if self._saved_card.arch == "sltunet" else 1]
        else:
            if self.root.criterion._name != "sltunet_ctc":
                raise UserError("--task sltunet needs --criterion sltunet_ctc")
            self.trained_tasks = training_tasks(cfg._name, self.cfg, self.corpus)
            model = build_new(
                cfg, self.cfg, self.corpus, self.trained_tasks, with_ctc=self.root.criterion.ctc_weight > 0
            )
        self.adopt([model])
        if not from_checkpoint:
            task_config.choose_checkpoint_metric(self.root, self.dev_score.name)
            logger.info(
                "training %s; validating %s (%s)",
                ", ".join(self.trained_tasks),
                self.eval_task,
                self.dev_score.protocol.signature,
            )
        return model

    def state_dict(self) -> dict[str, Any]:
        return {"card": self.card.to_json()}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._saved_card = Card.from_json(state_dict.get("card"), "the checkpoint")

    def has_sharded_data(self, split: str) -> bool:
        return False

    # Data

    def load_dataset(self, split: str, **kwargs: Any) -> None:
        data = self.corpus.split(split)
        if "data_selector" in kwargs:  # only the trainer passes this, for the split that it trains on
            augmenting = pick(AugmentConfig, self.cfg)
            augmenter = Augmenter(augmenting, self.corpus.statistics()[1]) if self.card.feature_width else None
            self.datasets[split] = TrainingData(self._examples(data, self.trained_tasks, augmenter))
            return
        self.datasets[split] = dataset = EvaluationData(data, self.eval_task, self.dictionary)
        if references := data.references(dataset.last):
            self.dev_score.protocol.require_fit(references, data.where)
        elif "combine" in kwargs:  # validation, which unlike generation cannot do without references
            data.require(dataset.last.target, "validation")

    def get_batch_iterator(
        self,
        dataset: Any,
        max_tokens: int | None = None,
        max_sentences: int | None = None,
        seed: int = 1,
        num_shards: int = 1,
        shard_id: int = 0,
        num_workers: int = 0,
        epoch: int = 1,
        **_: object,
    ) -> TrainingEpochs | EvaluationEpochs:
        if any(limit is not None and limit < 1 for limit in (max_tokens, max_sentences)):
            raise UserError("--max-tokens and --batch-size must be at least 1")
        limits, shard = BatchLimits(max_tokens, max_sentences), slice(shard_id, None, num_shards)
        if not isinstance(dataset, TrainingData):
            # fairseq-generate counts every GPU as a shard but runs one process, which would skip sentences.
            return EvaluationEpochs(dataset, limits, shard if torch.distributed.is_initialized() else slice(0, None, 1))
        if self._epochs is None:
            self._epochs = TrainingEpochs(dataset, limits, seed, shard, num_workers, epoch)
        return self._epochs

    def _examples(self, split: Split, tasks: list[Task], augmenter: Augmenter | None = None) -> Examples:
        slots = GPU_SLOTS if runtime.default_device(self.root.common.cpu).type == "cuda" else 0
        return Examples(split, self.card.vocabulary, tasks, self.card.ctc_task, self.sampling, augmenter, slots)

    # Training

    def train_step(
        self, sample: Sample, model: Any, criterion: SltunetCriterion, optimizer: Any, update_num: int, **_: object
    ) -> tuple[Tensor, int, Log]:
        assert self._epochs is not None
        if self._compile == "on" or (self._compile == "auto" and model.network.device.type == "cuda"):
            model.network.compile_layers()
            criterion.objective.compile()
        self._compile, self.card.updates = "off", update_num + 1
        return train_step.train(sample, model, criterion, optimizer, self.precision, self._epochs.data.examples)

    def valid_step(self, sample: Sample, model: Any, criterion: SltunetCriterion) -> tuple[Tensor, int, Log]:
        if not len(sample["indices"]):
            return torch.zeros(()), 0, EMPTY_LOG | self.dev_score.log()
        window: Window = sample["window"]
        model.eval()
        is_mt = self.eval_task == Task.MT
        tasks = [task for task in self.trained_tasks if task in window.split.tasks and (task is Task.MT) == is_mt]
        log = train_step.dev_losses(window, self._examples(window.split, tasks), model, criterion, self.precision)
        options = {"beam": self.cfg.valid_beam, "lenpen": self.cfg.valid_lenpen}
        # The search chooses its own batches: those of training, times the beam, might not fit.
        found = _translator([model]).translate(self.eval_task, window.inputs, options)
        log |= self.dev_score.log([best.text for best, *_ in found], window.references or ())
        return torch.tensor(log["loss"]), log["nsentences"], log

    def reduce_metrics(self, logging_outputs: list[Log], criterion: SltunetCriterion) -> None:
        super().reduce_metrics(logging_outputs, criterion)
        if self.dev_score.keys[0] in logging_outputs[0]:
            self.dev_score.reduce(logging_outputs)
        else:
            self.card.history += self.history.add(logging_outputs, self.card.updates)

    def post_validate(self, model: FairseqNetwork, stats: dict[str, Any], aggregated: object) -> None:
        name = self.dev_score.name
        self.card.history.append({"update": self.card.updates, "task": self.eval_task, "dev": {name: stats[name]}})

    # Generation

    def build_generator(self, models: Sequence[FairseqNetwork], args: Any, **_: object) -> Generator:
        if self.root.get("bpe") or self.root.get("tokenizer"):
            raise UserError("--bpe and --tokenizer are not needed: input and output are plain text; leave them out")
        given = given_options(args, self.cfg)
        # fairseq prints this beside the score.
        args.beam = SearchOptions(**{**self.card.search.get(stages(self.eval_task)[-1], {}), **given}).beam
        return Generator(given)

    def inference_step(
        self, generator: Generator, models: Sequence[FairseqNetwork], sample: Sample, **_: object
    ) -> list[Any]:
        if "window" in sample:
            inputs, limits = sample["window"].inputs, sample["window"].limits
        else:
            inputs, limits = [self.dictionary.string(row) for row in sample["net_input"]["src_tokens"]], None
        limits = None if limits == BatchLimits(task_config.GENERATE_MAX_TOKENS) else limits
        precision = "bf16" if self.precision == "bf16" else "fp32"
        found = _translator(models, limits, precision).translate(self.eval_task, inputs, generator.options)
        return [[to_fairseq(hypothesis) for hypothesis in hypotheses] for hypotheses in found]

    def get_interactive_tokens_and_lengths(
        self, lines: list[str], encode_fn: Callable[[str], str]
    ) -> tuple[list[Tensor], list[int]]:
        if stages(self.eval_task)[0].signed:
            if self.cfg.eval_task:
                raise UserError(
                    f"fairseq-interactive reads text, not features; use `sltunet translate` for {self.eval_task}"
                )
            self.cfg.eval_task = Task.GLOSS2TEXT.value
            self.adopt(self.models)
        if max(map(len, lines)) > MAX_CHARACTERS:
            raise UserError(f"a line has over {MAX_CHARACTERS:,} characters; split it into sentences")
        return [self.dictionary.spell(line) for line in lines], [len(line) for line in lines]

    def build_dataset_for_inference(self, src_tokens: list[Tensor], src_lengths: list[int], **_: object) -> TypedLines:
        return TypedLines(src_tokens)


def _translator(models: Sequence[Any], limits: BatchLimits | None = None, precision: str = "fp32") -> Translator:
    return Translator([Member(model.network, model.card) for model in models], limits, precision)
