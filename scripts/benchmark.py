#!/usr/bin/env python
"""Time sltunet_fairseq beside a port made of stock fairseq parts, through the real commands, on the same data and
model size.

Run it on an otherwise idle machine. docs/performance.md explains the cases.
"""

import argparse
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import torch
from workloads import SHAPES, write_workload

HERE = Path(__file__).resolve().parent
GPU = torch.cuda.is_available()
BATCH = 1024 if GPU else 64
# Each training case's corpus, examples in a batch, and batches in an update.
TRAINING = {
    "train": ("phoenix", BATCH, 1),
    "batch-128": ("phoenix", 128, 1),
    "update-freq": ("phoenix", BATCH // 4, 4),
    "csl-daily": ("csl-daily", BATCH, 1),
    "poses": ("poses", BATCH // 4 if GPU else BATCH, 1),
    "dgs3t": ("dgs3t", BATCH // 4 if GPU else BATCH, 1),
}
CASES = [*TRAINING, "search", "one-sentence", "validation", "prepare"]
LENGTH = "--beam 8 --min-len 24 --max-len-b 24 --required-batch-size-multiple 1 --quiet --gen-subset dev"
PORT_TRAINING = "--fp16 --fp16-init-scale 8 --num-workers 10" if GPU else ""
PORT_SEARCH = "--batch-size 519" if GPU else "--batch-size 64"
HARDWARE = torch.cuda.get_device_name() if GPU else f"{torch.get_num_threads()} CPU threads"
HEADER = f"# {HARDWARE}, torch {torch.__version__}\n{'case':<14}{'measure':<34}{'port':>10}{'ours':>10}{'gain':>9}"


@dataclass
class Run:
    lines: list[tuple[float, str]]  # with the seconds since the command began
    seconds: float
    peak_gb: float  # resident, of the main process

    def when(self, text: str) -> list[float]:
        return [seconds for seconds, line in self.lines if text in line]

    @property
    def updates(self) -> list[dict[str, str]]:
        return [json.loads(line[line.index("{") :]) for _, line in self.lines if "| train_inner |" in line]


def run(command: str) -> Run:
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}", "PYTHONUNBUFFERED": "1"}
    began = time.perf_counter()
    process = subprocess.Popen(
        shlex.split(command), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=environment
    )
    lines = [(time.perf_counter() - began, line) for line in process.stdout or ()]
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{''.join(line for _, line in lines[-20:])}\nfailed: {command}")
    return Run(lines, time.perf_counter() - began, usage.ru_maxrss / 2**20)


def sentence_rate(generation: Run) -> tuple[int, float]:
    """How many sentences fairseq-generate translated, and how many in a second of search."""
    log = "".join(line for _, line in generation.lines)
    ((count, rate),) = re.findall(r"Translated ([\d,]+) sentences .*\(([\d.]+) sentences/s", log)
    return int(count.replace(",", "")), float(rate)


def show(case: str, measure: str, port: float, ours: float, higher_is_better: bool = False) -> None:
    print(
        f"{case:<14}{measure:<34}{port:>10.2f}{ours:>10.2f}{ours / port if higher_is_better else port / ours:>8.2f}x",
        flush=True,
    )


class Benchmark:
    def __init__(self, work: Path, corpus: Path | None, updates: int, dev_repeats: int, tiny: bool) -> None:
        self.tiny = tiny
        self.work, self.corpus, self.updates, self.dev_repeats = work, corpus, updates, dev_repeats

    def data(self, name: str, dev_repeats: int = 1) -> Path:
        folder = self.work / f"{name}-{dev_repeats}"
        if not (folder / "prepared").exists():
            shutil.rmtree(folder, ignore_errors=True)
            write_workload(folder, SHAPES[name], self.corpus, dev_repeats)
            splits = " ".join(
                f"--{split} {folder}/{split}.tsv --{split}-features {folder}/{split}.h5" for split in ("train", "dev")
            )
            done = run(
                f"sltunet prepare {folder}/prepared {splits} --mt {folder}/mt.source "
                f"{folder}/mt.target --vocab-size {SHAPES[name].vocab_size}"
            )
            size = sum(path.stat().st_size for path in folder.glob("*.h5")) / 2**30
            print(
                f"# prepared {name} ({size:.1f} GB of features) in {done.seconds:.1f} s and {done.peak_gb:.2f} GB",
                flush=True,
            )
        return folder

    def systems(self, name: str, dev_repeats: int = 1) -> dict[str, tuple[str, str]]:
        """Each system's flags for its data, and for its model."""
        name = "tiny" if self.tiny else name
        folder, shape = self.data(name, dev_repeats), SHAPES[name]
        port = (
            f"{folder} --user-dir {HERE}/plain_port --task plain_port --copies "
            f"{shape.copies} --vocab-size {shape.vocab_size}"
        )
        return {
            "port": (port, f"--arch plain_port --criterion plain_port {PORT_TRAINING}"),
            "ours": (
                f"{folder}/prepared --user-dir {HERE.parent}/sltunet_fairseq --task sltunet",
                "--arch sltunet --criterion sltunet_ctc",
            ),
        }

    def train(self, flags: tuple[str, str], more: str, save_dir: Path | None = None) -> Run:
        fixed = "--optimizer adam --lr 1e-4 --valid-subset dev --log-format json --distributed-world-size 1"
        saving = (
            f"--save-dir {save_dir} --no-epoch-checkpoints --save-interval 1000000"
            if save_dir
            else f"--no-save --save-dir {self.work}/unsaved"
        )
        return run(f"fairseq-train {' '.join(flags)} {fixed} {saving} {more}")

    def training(self, case: str) -> None:
        name, batch, frequency = TRAINING[case]
        batch, warm = (4, 1) if self.tiny else (batch, 30 if GPU else 2)
        more = (
            f"--batch-size {batch} --update-freq {frequency} --max-update "
            f"{warm + self.updates} --log-interval 1 --disable-validation"
        )
        if case == "train":  # the first run learns the port's vocabulary, and fills the compiler's cache
            first = f"--batch-size {batch} --max-update 1 --log-interval 1 --disable-validation"
            cold = [self.train(flags, first).when("| train_inner |")[0] for flags in self.systems(name).values()]
            show(case, "s through the first update, cold", *cold)
        runs = [self.train(flags, more) for flags in self.systems(name).values()]
        times = [each.when("| train_inner |") for each in runs]
        show(case, "ms per update", *(1000 * (own[-1] - own[warm - 1]) / (len(own) - warm) for own in times))
        if GPU:
            total = torch.cuda.get_device_properties(0).total_memory / 2**30
            show(
                case,
                "peak device GB",
                *(total - min(float(update["gb_free"]) for update in each.updates) for each in runs),
            )
        else:
            show(case, "peak resident GB", *(each.peak_gb for each in runs))
        if case == "train":
            show(case, "s through the first update, warm", *(own[0] for own in times))

    def generating(self, case: str) -> None:
        """Both systems write 25 tokens for each sentence, so their weights do not matter."""
        single, runs = case == "one-sentence", []
        for system, flags in self.systems("phoenix", 1 if single else self.dev_repeats).items():
            save_dir = self.work / f"{system}-model"
            if not (save_dir / "checkpoint_last.pt").exists():
                self.train(
                    flags, "--batch-size 8 --max-update 1 --disable-validation --no-save-optimizer-state", save_dir
                )
            batch = "--batch-size 1" if single else PORT_SEARCH if system == "port" else ""
            batch += " --scoring sacrebleu"  # fairseq's default scorer needs its compiled parts
            runs.append(
                run(
                    f"fairseq-generate {flags[0]} --path {save_dir}/checkpoint_last.pt "
                    f"{LENGTH} {batch} --distributed-world-size 1"
                )
            )
        counts, rates = zip(*map(sentence_rate, runs), strict=True)
        if single:
            show(case, "ms per sentence", *(1000 / rate for rate in rates))
        else:
            show(case, "sentences/s, search alone", *rates, higher_is_better=True)
            show(
                case,
                "sentences/s, whole command",
                *(count / each.seconds for count, each in zip(counts, runs, strict=True)),
                higher_is_better=True,
            )

    def validation(self) -> None:
        """An untrained model searches to the length limit, so this is the worst case."""
        updates, save_dir = 500 if GPU else 6, self.work / "validated"
        shutil.rmtree(save_dir, ignore_errors=True)
        more = (
            f"--batch-size {BATCH} --max-update {updates} --log-interval 1 "
            "--keep-best-checkpoints 10 --validate-interval 1000000"
        )
        done = self.train(self.systems("phoenix")["ours"], more, save_dir)
        steps = done.when("| train_inner |")
        update, pause = (
            (steps[-1] - steps[updates // 2 - 1]) / (updates // 2),
            done.when("done training")[0] - steps[-1],
        )
        print(
            f"{'validation':<14}with checkpoints {pause:.1f} s: "
            f"{pause / (pause + 500 * update):.1%} of a run that validates every 500"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(CASES)} (default: train search)")
    parser.add_argument("--corpus", type=Path, help="a folder with phoenix2014t/, multi30k/, csl-daily/ and tatoeba/")
    parser.add_argument("--work", type=Path, help="keep the generated data here (default: a temporary folder)")
    parser.add_argument("--updates", type=int, default=60 if GPU else 12, help="timed updates")
    parser.add_argument("--dev-repeats", type=int, default=10, help="how many times the search decodes the dev set")
    parser.add_argument("--tiny", action="store_true", help="only show that it runs, on a few generated rows")
    args = parser.parse_args()
    if args.tiny:
        args.updates = args.dev_repeats = 1
    if unknown := set(args.cases) - set(CASES):
        parser.error(f"no case {min(unknown)}")
    print(HEADER)
    with tempfile.TemporaryDirectory() as scratch:
        benchmark = Benchmark(
            (args.work or Path(scratch)).resolve(), args.corpus, args.updates, args.dev_repeats, args.tiny
        )
        for case in args.cases or ["train", "search"]:
            if case in TRAINING:
                benchmark.training(case)
            elif case == "validation":
                benchmark.validation()
            elif case == "prepare":
                benchmark.data("phoenix"), benchmark.data("tenfold")
            else:
                benchmark.generating(case)


if __name__ == "__main__":
    main()
