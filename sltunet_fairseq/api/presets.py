"""Each preset's schedule. An architecture adds its own flags to these."""

from collections.abc import Sequence
from itertools import pairwise

from ..flags import Flags, command_words, flag, require_choice

NEVER = 1_000_000  # epochs
COMMON: Flags = {
    "task": "sltunet",
    "arch": "sltunet",
    "criterion": "sltunet_ctc",
    "optimizer": "adam",
    "valid_subset": "dev",
    # An epoch can be a handful of updates, so saving and validation go by updates alone.
    "validate_interval": NEVER,
    "save_interval": NEVER,
    "no_epoch_checkpoints": True,
    "keep_interval_updates": 1,
}
SHORT: Flags = {"adam_betas": "(0.9,0.98)", "weight_decay": 0.05, "clip_norm": 1, "lr_scheduler": "cosine"}
PRESETS: dict[str, Flags] = {
    "paper": {
        "adam_betas": "(0.9,0.998)",
        "adam_eps": 1e-9,
        "lr": 9.882e-4,
        "lr_scheduler": "inverse_sqrt",
        "warmup_updates": 4000,
        "batch_size": 1024,
        "max_update": 30000,
        "save_interval_updates": 500,
        "keep_best_checkpoints": 10,
    },
    "quick": {
        **SHORT,
        "consistency_weight": 1,
        "lr": 2e-3,
        "warmup_updates": 400,
        "batch_size": 256,
        "max_update": 5000,
        "save_interval_updates": 500,
        "keep_best_checkpoints": 3,
    },
    "cpu": {
        **SHORT,
        "lr": 3e-3,
        "warmup_updates": 300,
        "max_tokens": 2000,
        "max_update": 3000,
        "save_interval_updates": 300,
        "keep_best_checkpoints": 3,
        "valid_beam": 4,
    },
}
TUNED = ("quick", "cpu")  # their search is tuned on dev after training
# By how many points on dev another choice must beat the average of all kept checkpoints. The paper averages ten.
AVERAGE_TOLERANCE = {"paper": 0.5}
BATCH_FLAGS = {"--batch-size", "--max-sentences", "--max-tokens"}
ADAM_FLAGS = {"--adam-betas", "--adam-eps"}


def preset_settings(name: str, architecture_flags: Flags) -> Flags:
    require_choice("preset", name, PRESETS)
    return COMMON | PRESETS[name] | architecture_flags


def with_overrides(settings: Flags, overrides: Sequence[str]) -> list[str]:
    """The words of `settings`, less those that `overrides` replaces, then `overrides`."""
    replaced = {word.partition("=")[0] for word in overrides if word.startswith("--")}
    if replaced & BATCH_FLAGS:
        replaced |= BATCH_FLAGS
    if "adam" not in (value_of("--optimizer", overrides) or "adam"):
        replaced |= ADAM_FLAGS
    return [*command_words({name: value for name, value in settings.items() if flag(name) not in replaced}), *overrides]


def value_of(name: str, words: Sequence[str]) -> str | None:
    """The last value that `words` give a flag."""
    parts = [part for word in words for part in (word.split("=", 1) if word.startswith("--") else [word])]
    values = [value for word, value in pairwise(parts) if word == name]
    return values[-1] if values else None
