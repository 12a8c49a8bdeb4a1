"""The benchmark's corpora: real tables where they are given, else generated ones of the same shape.

Features are noise.
"""

import csv
import itertools
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np


@dataclass(frozen=True)
class Shape:
    rows: int = 7096
    dev_rows: int = 519
    steps: float = 29  # means
    glosses: float = 7.8
    words: float = 14
    spread: float = 0.42  # of the logarithm of a length
    width: int = 1024
    copies: int = 2
    mt_pairs: int = 29_000
    vocab_size: int = 8000
    very_long: int = 0  # clips of over 1,000 steps
    chinese: bool = False
    tables: str | None = "phoenix2014t"  # its folder in a real corpus


SHAPES = {
    "phoenix": Shape(),
    "csl-daily": Shape(18_401, 1077, 30, 7.2, 9, copies=1, vocab_size=10_000, chinese=True, tables="csl-daily"),
    "dgs3t": Shape(60_000, 967, 40, 5.5, 11, spread=0.75, copies=3, very_long=8, tables=None),  # 30 GB of features
    "poses": Shape(steps=116, width=150, copies=1, tables=None),
    "tiny": Shape(100, 4, steps=8, glosses=3, words=4, width=16, mt_pairs=300, vocab_size=300, tables=None),
    "tenfold": Shape(70_960, 5190, copies=1, mt_pairs=1_000_000, tables=None),
}


class Language:
    """Made-up words with Zipf's frequencies."""

    def __init__(self, size: int, rng: np.random.Generator, chinese: bool = False) -> None:
        units = [chr(0x4E00 + code) for code in range(2300)] if chinese else list("eenniisraatdhulcgmobwfkzpv")
        lengths = (
            rng.integers(1, 3, size)
            if chinese
            else rng.integers(2, 5, size) + np.log1p(np.arange(size)).astype(int) // 2
        )
        self.words = np.array(
            ["".join(units[index] for index in rng.integers(len(units), size=length)) for length in lengths],
            dtype=object,
        )
        self.cumulative, self.rng = np.cumsum((np.arange(size) + 3.0) ** -1.25), rng

    def sentences(self, lengths: np.ndarray, joiner: str = " ") -> list[str]:
        lengths = np.maximum(1, lengths.round().astype(int))
        words = iter(self.words[np.searchsorted(self.cumulative, self.rng.random(lengths.sum()) * self.cumulative[-1])])
        return [joiner.join(itertools.islice(words, length)) for length in lengths]


def _lengths(count: int, spread: float, rng: np.random.Generator) -> np.ndarray:
    return rng.lognormal(-(spread**2) / 2, spread, count)


def _real_rows(path: Path) -> list[tuple[str, str, int]]:
    with path.open(encoding="utf-8", newline="") as table:
        return [
            (row["gloss"], row["text"], -(-int(row["frames"]) // 4))
            for row in csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE)
        ]


def _real_mt(corpus: Path, chinese: bool) -> list[list[str]]:
    if chinese:
        lines = (corpus / "tatoeba/en-zh.tsv").read_text("utf-8").lower().splitlines()
        pairs = [line.split("\t") for line in lines if "\t" in line]
        return [[pair[side] for pair in pairs] for side in (0, 1)]
    return [(corpus / f"multi30k/train.{side}").read_text("utf-8").lower().splitlines() for side in ("en", "de")]


def write_workload(folder: Path, shape: Shape, corpus: Path | None, dev_repeats: int) -> None:
    """{train,dev}.{tsv,h5} and mt.{source,target}, which both systems read."""
    rng, joiner = np.random.default_rng(1), "" if shape.chinese else " "
    glosses, text, foreign = (
        Language(1100, rng, shape.chinese),
        Language(20_000, rng, shape.chinese),
        Language(10_000, rng),
    )
    noise = np.maximum(rng.standard_normal((8192, shape.width), dtype=np.float32), 0)
    real = corpus / shape.tables if corpus and shape.tables else None
    folder.mkdir(parents=True)
    for split, count, copies in (("train", shape.rows, shape.copies), ("dev", shape.dev_rows, 0)):
        if real:
            rows = _real_rows(real / f"{split}.tsv")
        else:
            scale = _lengths(count, shape.spread, rng)
            steps = np.ceil(scale * shape.steps).astype(int)
            steps[: shape.very_long * bool(copies)] = 1200
            lines = glosses.sentences(scale * shape.glosses), text.sentences(scale * shape.words, joiner)
            rows = list(zip(*lines, steps.tolist(), strict=True))
        rows *= 1 if copies else dev_repeats
        table = "".join(f"{split}{number}\t{gloss.upper()}\t{line}\n" for number, (gloss, line, _) in enumerate(rows))
        (folder / f"{split}.tsv").write_text("id\tgloss\ttext\n" + table, "utf-8")
        with h5py.File(folder / f"{split}.h5", "w") as store:
            for number, (_, _, length) in enumerate(rows):
                for key in [f"{number}_{copy}" for copy in range(copies)] or [str(number)]:
                    store[key] = noise[(start := rng.integers(4096)) : start + length]
    scale = 12 * _lengths(shape.mt_pairs, 0.3, rng)
    sides = (
        _real_mt(corpus, shape.chinese)
        if corpus and real
        else [foreign.sentences(scale), text.sentences(scale, joiner)]
    )
    for name, sentences in zip(("source", "target"), sides, strict=True):
        (folder / f"mt.{name}").write_text("\n".join(sentences) + "\n", "utf-8")
