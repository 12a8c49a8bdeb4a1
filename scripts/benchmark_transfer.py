#!/usr/bin/env python
"""Time VL-Transfer's Gloss2Text stage beside a plain transformers loop on the same pruned model."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
import transformers
from benchmark import HEADER, HERE, run, sentence_rate, show
from torch.nn.utils.rnn import pad_sequence

from sltunet_fairseq.data.prepared import Corpus
from sltunet_fairseq.nn.runtime import default_device
from sltunet_fairseq.saved.model_files import load_model

BATCH, WARM, BEAM, LENGTH, SEARCH_BATCH = 32, 3, 4, 24, 64


class PlainLoop:
    def __init__(self, checkpoint: Path, corpus: Corpus) -> None:
        saved, self.corpus, self.device = load_model(checkpoint), corpus, default_device()
        self.vocabulary, self.table = saved.card.vocabulary, saved.weights["gloss_table"].to(self.device)
        self.model = transformers.AutoModelForSeq2SeqLM.from_config(
            transformers.AutoConfig.for_model(**saved.card.translator)
        )
        prefix = "translator.model."
        self.model.load_state_dict(
            {name.removeprefix(prefix): weight for name, weight in saved.weights.items() if name.startswith(prefix)}
        )
        self.model.to(self.device)

    def padded(self, lines: list[str], side: str, padding: int) -> torch.Tensor:
        return pad_sequence([torch.from_numpy(ids) for ids in self.vocabulary.encode(lines, side)], True, padding).to(
            self.device
        )

    def source(self, lines: list[str]) -> dict[str, torch.Tensor]:
        ids = self.padded(lines, "gloss", 0)
        return {"inputs_embeds": self.table[ids] * self.table.size(1) ** 0.5, "attention_mask": ids != 0}

    def seconds_per_update(self, updates: int, bf16: bool) -> float:
        columns, rng, times = self.corpus.split("train").columns, np.random.default_rng(1), []
        optimizer = torch.optim.AdamW(self.model.train().parameters(), lr=1e-5, fused=True)
        for _ in range(WARM + updates):
            glosses, texts = (
                [columns[side][row] for row in rows]
                for rows in [rng.choice(len(columns["id"]), BATCH)]
                for side in ("gloss", "text")
            )
            with torch.autocast(self.device.type, torch.bfloat16, enabled=bf16):
                loss = self.model(**self.source(glosses), labels=self.padded(texts, "text", -100)).loss
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            loss.item()
            times.append(time.perf_counter())
        return (times[-1] - times[WARM - 1]) / updates

    def sentences_per_second(self) -> float:
        lines, began = sorted(self.corpus.split("dev").columns["gloss"], key=len), time.perf_counter()
        for start in range(0, len(lines), SEARCH_BATCH):
            source = self.source(lines[start : start + SEARCH_BATCH])
            self.model.eval().generate(**source, num_beams=BEAM, min_new_tokens=LENGTH, max_new_tokens=LENGTH + 1).cpu()
        return len(lines) / (time.perf_counter() - began)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a prepared folder with glosses and text")
    parser.add_argument("--translator", default="google-t5/t5-small")
    parser.add_argument("--updates", type=int, default=10, help="timed updates")
    args = parser.parse_args()
    task = f"{args.data} --user-dir {HERE.parent}/sltunet_fairseq --task sltunet --distributed-world-size 1"
    print(HEADER.replace(" port", "plain"))
    with tempfile.TemporaryDirectory() as scratch:
        steps = run(
            f"fairseq-train {task} --arch vl_transfer --translator {args.translator} "
            "--tasks gloss2text --criterion sltunet_ctc "
            f"--optimizer adam --lr 1e-5 --dropout 0.1 --batch-size {BATCH} "
            f"--max-update {WARM + args.updates} --log-interval 1 "
            f"--disable-validation --no-save-optimizer-state --save-dir {scratch}"
        ).when("| train_inner |")
        checkpoint = Path(scratch, "checkpoint_last.pt")
        plain = PlainLoop(checkpoint, Corpus(args.data))
        best = min(plain.seconds_per_update(args.updates, bf16) for bf16 in (False, True))
        show("train", "ms per update", 1000 * best, 1000 * (steps[-1] - steps[WARM - 1]) / args.updates)
        ours = run(
            f"fairseq-generate {task} --path {checkpoint} --gen-subset dev --beam {BEAM} "
            f"--min-len {LENGTH} --max-len-b {LENGTH} --quiet"
        )
        show("search", "sentences/s", plain.sentences_per_second(), sentence_rate(ours)[1], higher_is_better=True)


if __name__ == "__main__":
    main()
