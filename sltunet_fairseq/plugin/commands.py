"""fairseq's commands, run in this process: a child could outlive a kill, and would import torch again."""

import os
import sys
from collections.abc import Sequence

from fairseq import options
from fairseq_cli import train

from . import launch


def run_training(arguments: Sequence[str]) -> bool:
    """Returns whether this process is the one that wrote the checkpoints."""
    launch.log_as_fairseq_does()
    sys.argv = ["fairseq-train", *arguments]
    flags = options.parse_args_and_arch(options.get_training_parser())
    try:
        train.cli_main()
    except SystemExit as stop:
        if stop.code:
            raise
    return not flags.no_save and launch.plan(flags, os.environ, launch.visible_gpus(flags.cpu)).writes
