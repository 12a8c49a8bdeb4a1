#!/usr/bin/env python3
"""Measure `translate --segment` on a generated recording: sentences of real Kinect signs, with made-up rests.

    benchmark_recordings.py MODEL clips.h5 dev.tsv dev.h5 [--sentences N] [--write FILE.npy --minutes M]

clips.h5 holds each signer's takes of each sign, from which the sentences of dev.tsv and dev.h5 were joined. Finding
those takes again gives each sign's true span.
"""

import argparse
import csv
import time
from dataclasses import dataclass
from itertools import cycle, islice, pairwise, product
from pathlib import Path

import h5py
import numpy as np
from rapidfuzz.distance import Levenshtein

import sltunet_fairseq

RATE = 7.5
JITTER = 0.004  # metres; a tracker is never quite still
TRAVEL = 3  # steps that the hands take to and from the lap
SHOULDERS, HIPS, ELBOWS, WRISTS, PALMS = [2, 3], [12, 13], [4, 5], [6, 7], [8, 9]
RESTS = {"2 to 5 s": (2.0, 5.0), "0.3 to 1 s": (0.3, 1.0)}


@dataclass
class Sentence:
    frames: np.ndarray
    glosses: list[str]
    edges: np.ndarray  # of its signs, in steps


def read_sentences(clips: Path, table: Path, features: Path, count: int) -> list[Sentence]:
    with table.open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))[:count]
    sentences = []
    with h5py.File(clips) as takes, h5py.File(features) as store:
        for row in rows:
            frames, edges = store[row["id"]][()], [0]
            for gloss in row["gloss"].split():
                options = (take[()].astype(np.float32) for take in takes[row["signer"]][gloss].values())
                rest = frames[edges[-1] :]
                edges.append(edges[-1] + next(len(take) for take in options if np.array_equal(take, rest[: len(take)])))
            sentences.append(Sentence(frames, row["gloss"].split(), np.array(edges)))
    return sentences


def lowered(frame: np.ndarray) -> np.ndarray:
    joints = frame.reshape(-1, 3).copy()
    joints[ELBOWS] = (joints[SHOULDERS] + joints[HIPS]) / 2
    joints[WRISTS], joints[PALMS] = joints[HIPS], joints[HIPS] - [0, 0.07, 0]
    return joints.ravel()


def rest_between(before: np.ndarray, after: np.ndarray, steps: int, hands: str, rng: np.random.Generator) -> np.ndarray:
    """The hands stay where they were, or go to the lap and come back."""
    if hands == "held":
        frames = np.tile(before, (steps, 1))
    else:
        travel = min(TRAVEL, steps // 3)
        down = np.linspace(before, lowered(before), travel + 1)[1:]
        up = np.linspace(lowered(before), after, travel + 1)[:-1]
        frames = np.concatenate([down, np.tile(lowered(before), (steps - 2 * travel, 1)), up])
    return (frames + rng.normal(0, JITTER, frames.shape)).astype(np.float32)


def join(sentences: list[Sentence], rests: tuple[float, float], hands: str) -> tuple[np.ndarray, list[np.ndarray]]:
    """The recording, and for each sentence the edges of its signs in seconds."""
    rng, parts, edges, steps = np.random.default_rng(1), [], [], 0
    for sentence, following in zip(sentences, [*sentences[1:], sentences[0]], strict=True):
        rest = rest_between(sentence.frames[-1], following.frames[0], int(rng.uniform(*rests) * RATE), hands, rng)
        parts += [sentence.frames, rest]
        edges.append((steps + sentence.edges) / RATE)
        steps += len(sentence.frames) + len(rest)
    return np.concatenate(parts), edges


def judge(results: list[sltunet_fairseq.Translation], sentences: list[Sentence], edges: list[np.ndarray]) -> str:
    """WER over the whole recording, and how many rightly recognised glosses have their middle in the true span."""
    wanted = [gloss for sentence in sentences for gloss in sentence.glosses]
    true_spans = [span for own in edges for span in pairwise(own)]
    errors = Levenshtein.distance(wanted, [gloss for result in results for gloss in result.text.split()])
    placed = [span for result in results for span in result.glosses]
    inside = []
    for block in Levenshtein.opcodes(wanted, [span.gloss for span in placed]).as_matching_blocks():
        for (start, end), span in zip(true_spans[block.a :], placed[block.b : block.b + block.size], strict=False):
            inside.append(start <= (span.start_seconds + span.end_seconds) / 2 <= end)
    return f"{len(results)} | {100 * errors / len(wanted):.1f} | {100 * np.mean(inside):.1f}%"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("model", "clips", "table", "features"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--sentences", type=int, default=300)
    parser.add_argument("--write", type=Path, default=Path("recording.npy"), help="where each recording is kept")
    parser.add_argument("--minutes", type=float, help="only write a recording of this length, to time the command on")
    args = parser.parse_args()
    sentences = read_sentences(args.clips, args.table, args.features, args.sentences)
    if args.minutes:
        steps = round(args.minutes * 60 * RATE)
        enough = list(islice(cycle(sentences), steps // min(len(each.frames) for each in sentences)))
        np.save(args.write, join(enough, RESTS["2 to 5 s"], "lowered")[0][:steps])
        return

    sltunet_fairseq.tune_process()
    model = sltunet_fairseq.load(args.model)
    print("Generated recordings\n\n| Rests | Hands | Spans | Segments | WER | Middle in the true span | CPU seconds |")
    for name, hands in product(RESTS, ("held", "lowered")):
        recording, edges = join(sentences, RESTS[name], hands)
        np.save(args.write, recording)
        is_first = (name, hands) == ("2 to 5 s", "held")  # given spans are the same clips whatever lies between them
        for spans in ([(own[0], own[-1]) for own in edges], None) if is_first else (None,):
            began = time.process_time()
            results = model.decode_recording(args.write, spans, "sign2gloss", frame_rate=RATE)
            scores, kind = judge(results, sentences, edges), "given" if spans else "found"
            print(f"| {name} | {hands} | {kind} | {scores} | {time.process_time() - began:.0f} |", flush=True)


if __name__ == "__main__":
    main()
