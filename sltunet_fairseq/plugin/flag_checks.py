"""Refusing, in one line and before any work, a command whose flags would be ignored or end in a traceback."""

import importlib.util
import os
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from typing import Any

import torch
from fairseq.dataclass.configs import FairseqConfig
from fairseq.models import ARCH_MODEL_REGISTRY

from ..errors import UserError
from ..flags import flag
from .flag_support import (
    ALWAYS_SO,
    GENERATE,
    INTERACTIVE,
    REFUSED_VALUES,
    TRAIN,
    VALIDATE,
    WORKING,
    instead_of,
)
from .task_config import FAIRSEQ_MAX_TOKENS, UNSET, TaskConfig

GENERAL_GROUPS = ("common", "dataset", "distributed_training", "optimization", "checkpoint", "ema")
UNUSED_OPTIMIZER_FLAGS = ("use_old_adam", "fp16_adam_stats")
LOGGERS = {"wandb_project": "wandb", "aim_repo": "aim", "aim_run_hash": "aim", "azureml_logging": "azureml"}
_NOT_GIVEN = object()


def parse(
    stock: Callable[..., Any], parser: ArgumentParser, input_args: Sequence[str] | None = None, **kwargs: Any
) -> Any:
    """In the place of fairseq's `parse_args_and_arch`."""
    known, _ = parser.parse_known_args(input_args) if _names_our_task(input_args) else (None, None)
    if known is None or kwargs.get("suppress_defaults") or kwargs.get("parse_known"):
        return stock(parser, input_args, **kwargs)
    command, general = _command_of(known), set(vars(known))
    if command == TRAIN and known.arch not in ARCH_MODEL_REGISTRY:
        raise UserError("fairseq-train needs an --arch, such as sltunet")
    if known.tpu or (known.fp16 and known.bf16):
        raise UserError(
            f"--tpu is not supported: {instead_of('tpu', command)}" if known.tpu else "give --fp16 or --bf16"
        )
    args = stock(parser, input_args, **kwargs)
    given = _given(parser, input_args)
    # In training, the flags that the model, criterion, optimizer and scheduler have added are their own affair.
    added = set(given) - general - {each.name for each in fields(TaskConfig)} if command == TRAIN else set()
    _require_supported(given, command, parser.get_default, added)
    _complete(args, given, command)
    return args


def check_hydra(cfg: Any) -> None:
    """fairseq-hydra-train has no parser, so what differs from its default counts as given."""
    defaults = {each.name: each.default for group in GENERAL_GROUPS for each in fields(getattr(FairseqConfig(), group))}
    values = {name: value for group in GENERAL_GROUPS for name, value in cfg[group].items() if name != "_name"}
    plain = {name for name, default in defaults.items() if isinstance(default, int | float | str | None)}
    derived = {name for name, default in defaults.items() if str(default).startswith("${")}
    given = {name: value for name, value in values.items() if name in plain - derived and value != defaults[name]}
    _require_supported(given, TRAIN, defaults.get, {"reset_logging", "suppress_crashes"})
    if "distributed_world_size" not in given:
        cfg.distributed_training.distributed_world_size = UNSET


def _names_our_task(input_args: Sequence[str] | None) -> bool:
    parser = ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--task")
    parser.add_argument("-h", "--help", action="store_true")
    known, _ = parser.parse_known_args(input_args)
    return known.task == "sltunet" and not known.help


def _command_of(args: Namespace) -> str:
    marks = {"max_update": TRAIN, "buffer_size": INTERACTIVE, "beam": GENERATE}
    return next((command for mark, command in marks.items() if mark in args), VALIDATE)


def _given(parser: ArgumentParser, input_args: Sequence[str] | None) -> dict[str, Any]:
    """argparse fills in no default where the namespace has a value."""
    blank = Namespace(**dict.fromkeys(vars(parser.parse_args(input_args)), _NOT_GIVEN))
    return {
        name: value for name, value in vars(parser.parse_args(input_args, blank)).items() if value is not _NOT_GIVEN
    }


def _require_supported(given: Mapping[str, Any], command: str, default: Callable[[str], Any], also: set[str]) -> None:
    for name, value in given.items():
        refused, remedy = REFUSED_VALUES.get(name, ((), ""))
        if value in refused:
            raise UserError(f"{flag(name)} {value} is not supported by --task sltunet: {remedy}")
        works = name in WORKING[command] or (name in also and name not in UNUSED_OPTIMIZER_FLAGS)
        asks_nothing = value in ALWAYS_SO[name] if name in ALWAYS_SO else value == default(name)
        if not (works or asks_nothing):
            raise UserError(f"{flag(name)} is not supported by fairseq-{command} here: {instead_of(name, command)}")
        if name in LOGGERS and not importlib.util.find_spec(LOGGERS[name]):
            raise UserError(f"{flag(name)} needs the package {LOGGERS[name]}; install it, or use --tensorboard-logdir")


def _complete(args: Namespace, given: Mapping[str, Any], command: str) -> None:
    """Settle what fairseq would assert."""
    if "distributed_world_size" not in given:
        args.distributed_world_size = UNSET if command in (TRAIN, VALIDATE) else 1
    has_batch_size = args.max_tokens is not None or args.batch_size is not None
    if command == TRAIN:
        _require(has_batch_size, "fairseq-train needs --batch-size or --max-tokens")
        _require(args.optimizer, "fairseq-train needs an --optimizer, such as adam")
        _require(torch.cuda.is_available() or not args.profile, "--profile needs a GPU; leave it out")
        _require("adam" in args.optimizer or not given.get("translator_lr"), "--translator-lr needs --optimizer adam")
        return
    _require(args.path, f"fairseq-{command} needs --path MODEL")
    if command == VALIDATE:
        _require(
            os.path.isfile(args.path), f"{args.path}: is no checkpoint file; for other models use fairseq-generate"
        )
        args.max_tokens = args.max_tokens if has_batch_size else FAIRSEQ_MAX_TOKENS
        return
    if args.sampling:  # fairseq prints every sample that it draws
        args.beam = args.nbest = given.get("beam", args.nbest)
        _require(given.get("nbest", args.beam) == args.beam, "with --sampling, --nbest must equal --beam")
    _require(not (args.unnormalized and "lenpen" in given), "--unnormalized is --lenpen 0; give one of them")
    if command == INTERACTIVE:
        args.buffer_size = given.get("buffer_size", args.batch_size or 1)
        _require((args.batch_size or 1) <= max(1, args.buffer_size), "--batch-size may not exceed --buffer-size")
        _require(args.input == "-" or os.path.exists(args.input), f"{args.input}: no such file; check --input")


def _require(condition: object, message: str) -> None:
    if not condition:
        raise UserError(message)
