"""Running the real commands, and small models to run them with."""

import atexit
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import torch
from click.testing import CliRunner

from sltunet_fairseq.batch import Batch
from sltunet_fairseq.cli import main
from sltunet_fairseq.data.sign_format import SignFormat
from sltunet_fairseq.nn.config import SltunetConfig
from sltunet_fairseq.nn.network import Sizes
from sltunet_fairseq.nn.sltunet import Sltunet
from sltunet_fairseq.tasks import Task

ROOT = Path(__file__).resolve().parent.parent
PLUGIN = ["--user-dir", ROOT / "sltunet_fairseq", "--task", "sltunet"]
TINY = """--embed-dim 16 --ffn-dim 32 --heads 2 --modality-layers 1 --shared-layers 1 --decoder-layers 1
    --lr 3e-3 --batch-size 32 --valid-beam 1 --log-format json --log-interval 1 --no-epoch-checkpoints"""
NO_DROPOUT = "--dropout 0 --input-dropout 0 --attention-dropout 0 --activation-dropout 0"
ENVIRONMENT = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


def words(*parts):
    """Strings are split as a shell would; lists are flattened; anything else is one word."""
    split = {str: shlex.split, list: lambda part: words(*part)}
    return [word for part in parts for word in split.get(type(part), lambda other: [str(other)])(part)]


@cache
def fork_server():
    command = [sys.executable, Path(__file__).with_name("fork_server.py")]
    server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=ENVIRONMENT)
    atexit.register(server.communicate)
    return server


def forked(command, input=None, cwd=None):
    with tempfile.TemporaryDirectory() as streams:
        Path(streams, "stdin").write_text(input or "")
        request = {"words": command, "cwd": str(cwd or Path.cwd()), "streams": streams}
        print(json.dumps(request), file=fork_server().stdin, flush=True)
        code = int(fork_server().stdout.readline())
        return subprocess.CompletedProcess(
            command, code, *(Path(streams, name).read_text() for name in ("stdout", "stderr"))
        )


def attempt(*parts, env=None, **options):
    """A real process. Whatever happens, users see no traceback and no deprecation noise.

    With `env`, even an empty one, and on a GPU, which forks cannot use, it starts from nothing, as from a shell.
    """
    command = words(*parts)
    if env is None and command[0].startswith(("fairseq-", "sltunet")) and not torch.cuda.is_available():
        done = forked(command, **options)
    else:
        done = subprocess.run(
            command, env=ENVIRONMENT | (env or {}), capture_output=True, text=True, timeout=600, **options
        )
    assert not re.search("Traceback|Warning", done.stderr), done.stderr[-2000:]
    return done


def run(*parts, fails=False, **options):
    done = attempt(*parts, **options)
    assert bool(done.returncode) == fails, done.stdout[-300:] + done.stderr[-1200:]
    return done.stderr if fails else done.stdout


def sltunet(*parts, fails=False, input=None):
    """The `sltunet` command in this process, which saves importing torch again."""
    done = CliRunner().invoke(main, words(*parts), input=input, catch_exceptions=False)
    assert bool(done.exit_code) == fails, done.output
    return done.stderr if fails else done.stdout


def train_command(data, save_dir, *flags):
    fixed = "--arch sltunet --criterion sltunet_ctc --optimizer adam"
    return ["fairseq-train", data, PLUGIN, fixed, TINY, "--save-dir", save_dir, *flags]


def train(data, save_dir, *flags, **options):
    return run(train_command(data, save_dir, *flags), **options)


def generate(data, model, *flags, **options):
    return run("fairseq-generate", data, PLUGIN, "--path", model, "--gen-subset dev", *flags, **options)


def printed(output, kind="D"):
    """The text of fairseq's lines of one kind, in the order printed."""
    return [line.split("\t")[-1] for line in output.splitlines() if re.match(rf"{kind}-\d+\t", line)]


def logged(output, tag):
    return [json.loads(line.split(" | ", 3)[3]) for line in output.splitlines() if f" | {tag} | {{" in line]


def weights(checkpoint):
    return torch.load(checkpoint, weights_only=True)["model"]


def assert_same_weights(first, second, tolerance=0.0):
    torch.testing.assert_close(weights(first), weights(second), atol=tolerance, rtol=0)


def prepare_toy(toy, data, *flags):
    splits = [
        [f"--{name}", toy / f"{name}.tsv", f"--{name}-features", toy / f"{name}.h5"]
        for name in ("train", "dev", "test")
    ]
    return sltunet("prepare", data, splits, *flags)


def small_network(**options):
    torch.manual_seed(1)
    config = SltunetConfig(
        **{"embed_dim": 16, "ffn_dim": 24, "heads": 2, "shared_layers": 1, "decoder_layers": 2, **options}
    )
    return Sltunet(config, Sizes(vocabulary=30, glosses=30, signs=SignFormat(5), ctc=True)).eval()


def random_pairs(count, seed=0):
    """(task, source, target, CTC labels) for every task."""
    rng = np.random.default_rng(seed)

    def tokens():
        return np.append(rng.integers(3, 30, rng.integers(1, 12)), 2)

    def clip():
        return rng.standard_normal((rng.integers(1, 40), 5), dtype=np.float32)

    return [(task, clip() if task.signed else tokens(), tokens(), tokens()[:5]) for task in Task for _ in range(count)]


def batch_of(pairs, min_slots=0, output_lengths=np.asarray):
    sources, targets = ({task: [pair[side] for pair in pairs if pair[0] is task] for task in Task} for side in (1, 2))
    clips = [*sources[Task.SIGN2TEXT], *sources[Task.SIGN2GLOSS]]
    numbers, first = range(len(clips)), len(sources[Task.SIGN2TEXT])
    sources |= {Task.SIGN2TEXT: numbers[:first], Task.SIGN2GLOSS: numbers[first:]}
    batch = Batch.build(clips, sources, targets, min_slots, output_lengths)
    if Task.SIGN2TEXT in batch.spans:
        batch.ctc_task, batch.ctc_labels = Task.SIGN2TEXT, [pair[3] for pair in pairs if pair[0] is Task.SIGN2TEXT]
    return batch


class RunsCode:
    """Unpickling this creates a file."""

    def __init__(self, witness):
        self.witness = witness

    def __reduce__(self):
        return os.mkdir, (str(self.witness),)
