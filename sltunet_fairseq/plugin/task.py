"""The `sltunet` task: the hooks through which fairseq's commands drive the rest of the package."""

import logging
from argparse import ArgumentParser
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from fairseq.tasks import FairseqTask, register_task
from torch import Tensor

from ..data.batching import BatchLimits
from ..data.prepared import Corpus
from ..errors import UserError
from ..flags import require_choice
from ..limits import MAX_CHARACTERS
from ..nn import runtime
from ..saved.card import Card
from ..tasks import EVAL_TASKS, Task
from . import task_config
from .building import build_new
from .criterion import Log, SltunetCriterion
from .dictionary import TextDictionary, spell
from .evaluation_data import EvaluationData, EvaluationEpochs, TypedLines
from .generator import Generator, ProtocolScorer, build_generator, protocol_for_scoring
from .models import FairseqNetwork
from .task_setup import Setup
from .train_step import Training
from .training_data import Sample, TrainingData, TrainingEpochs
from .validation import Validation

logger = logging.getLogger(__name__)


@register_task("sltunet", dataclass=task_config.TaskConfig)
class SltunetTask(FairseqTask):
    setup: Setup  # once the models are known

    @classmethod
    def add_args(cls, parser: ArgumentParser) -> None:
        super().add_args(parser)
        parser.set_defaults(**task_config.FAIRSEQ_DEFAULTS)

    def __init__(self, cfg: Any, **_: object) -> None:
        super().__init__(cfg)
        self.root = cfg._get_root()
        require_choice("precision", cfg.precision, (runtime.AUTO, *runtime.DTYPES))
        require_choice("compile", cfg.compile, (runtime.AUTO, "on", "off"))
        require_choice("eval_task", cfg.eval_task or Task.MT, EVAL_TASKS)
        self._asked_half = task_config.take_half_flags(self.root)
        task_config.adapt(self.root)
        runtime.tune_process()
        self.corpus = Corpus(Path(cfg.data))
        self.dictionary = TextDictionary(self)
        self._saved_card: Card | None = None
        self._epochs: TrainingEpochs | None = None

    @property
    def source_dictionary(self) -> TextDictionary:
        return self.dictionary

    target_dictionary = source_dictionary

    def build_model(self, cfg: Any, from_checkpoint: bool = False) -> FairseqNetwork:
        if from_checkpoint and (card := self._saved_card):
            model = FairseqNetwork(card.build(), card, "the checkpoint")
            tasks = card.architecture.training_tasks([], card.tasks) if card.architecture.one_task_of else card.tasks
        else:
            model, tasks = build_new(self.root, self.corpus)
        self.setup = Setup.of([model], self.corpus, self.root, tasks)
        self.training = Training(model.network, self.setup, self.corpus, self.root)
        if not from_checkpoint:
            task_config.choose_checkpoint_metric(self.root, self.setup.protocol)
            validated = f"{self.setup.eval_task} ({self.setup.protocol.signature})"
            logger.info("training %s in %s; validating %s", ", ".join(tasks), self.training.precision, validated)
        return model

    def state_dict(self) -> dict[str, Any]:
        return {"card": self.setup.card.to_json()}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._saved_card = Card.from_json(state_dict.get("card"), "the checkpoint")

    def has_sharded_data(self, split: str) -> bool:
        return False

    # Data

    def load_dataset(self, split: str, **kwargs: Any) -> None:
        # fairseq does not say what a split is for, but each of its callers passes other keywords.
        for_training, for_validation = "data_selector" in kwargs, "combine" in kwargs
        data = self.corpus.split(split)
        if for_training:
            self._training_data = TrainingData(self.training.augmented_examples(data))
            self.datasets.setdefault(split, self._training_data)  # the split may be validated too
            return
        self.datasets[split] = EvaluationData(data, self.setup.eval_task, self.root.dataset.num_workers)
        if references := data.references(self.setup.last_stage):
            self.setup.protocol.require_fit(references, data.where)
        elif for_validation:  # which unlike generation cannot do without references
            data.require(self.setup.last_stage.target, "validation")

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
        **kwargs: object,
    ) -> TrainingEpochs | EvaluationEpochs:
        if any(limit is not None and limit < 1 for limit in (max_tokens, max_sentences)):
            raise UserError("--max-tokens and --batch-size must be at least 1")
        limits, shard = BatchLimits(max_tokens, max_sentences), slice(shard_id, None, num_shards)
        for_training = "grouped_shuffling" in kwargs
        if for_training:
            if self._epochs is None:
                self._epochs = TrainingEpochs(self._training_data, limits, seed, shard, num_workers, epoch)
            return self._epochs
        if not torch.distributed.is_initialized():
            # fairseq-generate passes its number of GPUs here, though it runs one process, and not --num-shards.
            shard = slice(self.root.dataset.shard_id, None, self.root.dataset.num_shards)
            if not 0 <= shard.start < shard.step <= len(dataset):
                raise UserError(f"--shard-id must lie below --num-shards, and that be at most {len(dataset):,}")
        return EvaluationEpochs(dataset, limits, shard)

    # Training

    def train_step(
        self, sample: Sample, model: Any, criterion: SltunetCriterion, optimizer: Any, **_: object
    ) -> tuple[Tensor, int, Log]:
        return self.training.step(sample, model, criterion, optimizer, self._training_data.examples)

    def optimizer_step(self, optimizer: Any, model: Any, update_num: int) -> None:
        optimizer.step()
        self.setup.card.updates = update_num + 1

    @cached_property
    def validation(self) -> Validation:
        return Validation(self.setup, self.training, self.root)

    def begin_valid_epoch(self, epoch: int, model: Any) -> None:
        self.validation.begin()

    def valid_step(self, sample: Sample, model: Any, criterion: SltunetCriterion) -> tuple[Tensor, int, Log]:
        log = self.validation.step(sample, model, criterion)
        return torch.tensor(log["loss"]), log["nsentences"], log

    def reduce_metrics(self, logging_outputs: list[Log], criterion: SltunetCriterion) -> None:
        super().reduce_metrics(logging_outputs, criterion)
        if self.validation.wrote(logging_outputs[0]):
            self.validation.reduce(logging_outputs)
        else:
            self.training.record(logging_outputs, criterion)

    def post_validate(self, model: FairseqNetwork, stats: dict[str, Any], aggregated: object) -> None:
        self.validation.finish(stats)

    # Generation

    def build_generator(self, models: Sequence[FairseqNetwork], args: Any, **_: object) -> Generator:
        precision = task_config.search_precision(self.root, self._asked_half)
        self._generator = build_generator(models, self.setup, self.root, precision)
        return self._generator

    def build_scorer(self, scoring: str) -> ProtocolScorer:
        protocol, dataset = protocol_for_scoring(scoring, self.setup.protocol, self.corpus), self._generated_data()
        references = dataset.split.references(self.setup.last_stage) or ()
        protocol.require_fit(references, dataset.split.where)
        self._generator.ask_for_candidates(protocol.wants_candidates(references))
        return ProtocolScorer(protocol, self._generator)

    def _generated_data(self) -> EvaluationData:
        return self.dataset(self.root.dataset.gen_subset)

    def inference_step(
        self, generator: Generator, models: Sequence[FairseqNetwork], sample: Sample, **_: object
    ) -> list[Any]:
        if "window" in sample:
            return generator.run(sample["window"].inputs, sample["window"].references)
        return generator.run([self.dictionary.string(row) for row in sample["net_input"]["src_tokens"]], None)

    def get_interactive_tokens_and_lengths(
        self, lines: list[str], encode_fn: Callable[[str], str]
    ) -> tuple[list[Tensor], list[int]]:
        if max(map(len, lines)) > MAX_CHARACTERS:
            raise UserError(f"a line has over {MAX_CHARACTERS:,} characters; split it into sentences")
        return list(map(spell, lines)), list(map(len, lines))

    def build_dataset_for_inference(self, src_tokens: list[Tensor], src_lengths: list[int], **_: object) -> TypedLines:
        return TypedLines(src_tokens)
