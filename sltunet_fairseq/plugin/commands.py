"""fairseq's commands, run in this process: a child could outlive a kill, and would import torch again."""

import logging
import os
import sys
from collections.abc import Sequence

from fairseq import options

LOG_FORMAT = "%(asctime)s | %(levelname)s | %(name)s | %(message)s"


def run_training(arguments: Sequence[str]) -> bool:
    """Returns whether this process is the one that wrote the checkpoints."""
    from fairseq_cli import train

    sys.argv = ["fairseq-train", *arguments]
    args = options.parse_args_and_arch(options.get_training_parser())
    logging.basicConfig(
        format=LOG_FORMAT,
        datefmt="%Y-%m-%d %H:%M:%S",
        level=os.environ.get("LOGLEVEL", "INFO"),
        stream=sys.stdout,
        force=True,
    )
    try:
        train.cli_main()
    except SystemExit as stop:
        if stop.code:
            raise
    return not args.no_save and not args.distributed_rank and os.environ.get("RANK", "0") == "0"
