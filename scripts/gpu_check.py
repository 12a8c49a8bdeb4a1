#!/usr/bin/env python
"""Run each check of gpu_checks.py as a process of its own, then the benchmarks. scripts/gpu_check.sh starts this."""

import argparse
import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch

HERE = Path(__file__).resolve().parent
# Each list runs in order, and the lists side by side, since none of them is timed.
CHECKS = [["learning", "search"], ["gradients", "compiled"], ["resume"], ["smkd", "vl-transfer"]]
BENCHMARKS = ["train", "search"]
CHECKS_END, ALL_END = 240, 470  # seconds after the start, on a GPU
CORES_EACH = 2


class Session:
    def __init__(self, work: Path, rehearsal: bool) -> None:
        self.work, self.rehearsal, self.began = work, rehearsal, time.monotonic()
        self.failed: list[str] = []

    def check(self, name: str) -> None:
        command = [HERE / "gpu_checks.py", name, self.work, "cpu" if self.rehearsal else "cuda"]
        passed, lines = self._run(command, CHECKS_END, echo=False)
        self._report(name, passed, lines[-1:] if passed else lines[-15:])

    def benchmark(self) -> None:
        size = ["--tiny"] if self.rehearsal else ["--dev-repeats", "4"]
        passed, _ = self._run(
            [HERE / "benchmark.py", *BENCHMARKS, "--work", self.work / "benchmark", *size], ALL_END, True
        )
        self._report("benchmark", passed, [])

    def _run(self, command: list[Path | str], end: float, echo: bool) -> tuple[bool, list[str]]:
        environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
        environment |= {"CUDA_VISIBLE_DEVICES": ""} if self.rehearsal else {}
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        process = subprocess.Popen([sys.executable, *command], env=environment, process_group=0, **output)
        lines: list[str] = []

        def stop() -> None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
                lines.append("stopped, because its time was up")

        timer = threading.Timer(self.began + end - time.monotonic(), stop)
        if not self.rehearsal:
            timer.start()
        for line in process.stdout:
            lines.append(line.rstrip())
            if echo:
                print(line, end="", flush=True)
        timer.cancel()
        return process.wait() == 0, lines

    def _report(self, name: str, passed: bool, lines: list[str]) -> None:
        if not passed:
            self.failed.append(name)
        detail = "\n    ".join(lines)
        print(
            f"{'ok' if passed else 'FAILED':<7}{name:<13}{time.monotonic() - self.began:>4.0f} s  {detail}", flush=True
        )


def main() -> None:
    names = [*(name for names in CHECKS for name in names), "benchmark"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", metavar="CHECK", help=f"any of {', '.join(names)} (default: all)")
    parser.add_argument("--rehearse", action="store_true", help="run on the CPU, at a tiny size")
    args = parser.parse_args()
    if unknown := set(args.checks) - set(names):
        parser.error(f"no check {min(unknown)}")
    if not (args.rehearse or torch.cuda.is_available()):
        sys.exit(f"error: torch {torch.__version__} sees no GPU; add --rehearse to try the checks on the CPU")
    device = "a rehearsal on the CPU" if args.rehearse else torch.cuda.get_device_name()
    print(f"# {device}, Python {sys.version.split()[0]}, torch {torch.__version__}; all data is generated", flush=True)
    wanted = args.checks or names
    with tempfile.TemporaryDirectory() as work:
        session = Session(Path(work), args.rehearse)
        with ThreadPoolExecutor(max(1, len(os.sched_getaffinity(0)) // CORES_EACH)) as threads:
            list(threads.map(lambda names: [session.check(name) for name in names if name in wanted], CHECKS))
        if "benchmark" in wanted:
            session.benchmark()
    if session.failed:
        sys.exit(f"failed: {', '.join(session.failed)}")
    print("all passed")


if __name__ == "__main__":
    main()
