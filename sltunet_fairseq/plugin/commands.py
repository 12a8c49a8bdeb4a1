"""fairseq's commands, run in this process: a child could outlive a kill, and would import torch again."""

import os
import sys
from collections.abc import Sequence

from fairseq import options
from fairseq_cli import train


def run_training(arguments: Sequence[str]) -> bool:
    """Returns whether this process is the one that wrote the checkpoints."""
    sys.argv = ["fairseq-train", *arguments]
    args = options.parse_args_and_arch(options.get_training_parser())
    try:
        train.cli_main()
    except SystemExit as stop:
        if stop.code:
            raise
    return not args.no_save and not args.distributed_rank and os.environ.get("RANK", "0") == "0"
