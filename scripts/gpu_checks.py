"""The checks of scripts/gpu_check.sh. Each returns what it measured, or exits with what was wrong."""

import copy
import shlex
import subprocess
import sys
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

import sltunet_fairseq
from sltunet_fairseq.batch import Batch
from sltunet_fairseq.data.examples import Examples, SamplingConfig
from sltunet_fairseq.data.prepared import Corpus
from sltunet_fairseq.data.sign_format import SignFormat
from sltunet_fairseq.nn.compiling import Compilation
from sltunet_fairseq.nn.config import SltunetConfig
from sltunet_fairseq.nn.network import Network, Sizes
from sltunet_fairseq.nn.objective import Objective, ObjectiveConfig
from sltunet_fairseq.nn.runtime import autocast, fastest_precision, tune_process
from sltunet_fairseq.nn.sltunet import Sltunet
from sltunet_fairseq.nn.smkd import Smkd, SmkdConfig
from sltunet_fairseq.nn.vl_transfer import VlTransfer, VlTransferConfig
from sltunet_fairseq.saved.model_files import load_model
from sltunet_fairseq.tasks import Task

CPU = torch.device("cpu")
NO_DROPOUT = dict.fromkeys(("dropout", "input_dropout", "attention_dropout", "activation_dropout"), 0.0)
SMALL = "--embed-dim 48 --ffn-dim 96 --shared-layers 1 --decoder-layers 2 --lr 6e-3 --bpe-dropout 0 --batch-size 32"
T5 = {"model_type": "t5", "d_model": 32, "d_kv": 8, "d_ff": 64, "num_layers": 1, "num_heads": 2, "vocab_size": 20}


def require(condition: bool, measured: str) -> str:
    if not condition:
        sys.exit(measured)
    return measured


def run(command: str) -> str:
    done = subprocess.run(shlex.split(command), capture_output=True, text=True)
    require(not done.returncode, f"{done.stdout[-500:]}\n{done.stderr[-1500:]}\nfailed: {command}")
    return done.stdout


def distance(found: dict[str, Tensor], wanted: dict[str, Tensor]) -> float:
    return sum(float((found[name].cpu() - wanted[name]).square().sum()) for name in wanted) ** 0.5


class Checks:
    def __init__(self, work: Path, device: torch.device) -> None:
        self.work, self.device, self.precision = work, device, fastest_precision(device.type)

    def gradients(self) -> str:
        """Losses and gradients against the CPU's, in fp32 and then in the precision of training."""
        network = self._sltunet(**NO_DROPOUT)
        loss, wanted = self._backward(network, self._batch(16, 0), CPU, "fp32")
        size, results = distance(wanted, {name: 0 * each for name, each in wanted.items()}), []
        for precision, tolerance in {self.precision: 0.1, "fp32": 0.002}.items():
            other_loss, found = self._backward(network, self._batch(16, 128), self.device, precision)
            errors = abs(other_loss / loss - 1), distance(found, wanted) / size
            lost = [name for name in wanted if wanted[name].any() and not found[name].any()]
            require(not lost, f"in {precision}, no gradient for {', '.join(lost)}")
            results.append(
                require(
                    max(errors) < tolerance, f"{precision}: loss off by {errors[0]:.1e}, gradients by {errors[1]:.1e}"
                )
            )
        return "; ".join(results)

    def compiled(self) -> str:
        network = self._sltunet().to(self.device)
        compilation = Compilation(network, Objective(ObjectiveConfig()), self.precision)
        fault = compilation.start(self._batch(16, 128), self._batch(64, 128))
        return require(
            not fault, fault or f"every compiled gradient equals the plain one, in {self.precision} with dropout"
        )

    def learning(self) -> str:
        run(self._train("learned", "--max-update 250 --warmup-updates 40 --distributed-world-size 1"))
        scores = sltunet_fairseq.load(self.work / "learned").score(self._corpus / "test.h5", self._corpus / "test.tsv")
        return require(scores["bleu4"] > 80, f"BLEU-4 {scores['bleu4']:.1f} on the demo's generated corpus")

    def search(self) -> str:
        if not (self.work / "learned").exists():
            self.learning()
        here, there = (sltunet_fairseq.load(self.work / "learned", device) for device in (CPU, self.device))
        clips, same = self._corpus / "test.h5", []
        for task, options in (("sign2text", {}), ("cascade", {}), ("sign2gloss", {"ctc_weight": 0.4})):
            wanted = here.translate(clips, task, batch_size=1, **options)
            same += map(str.__eq__, there.translate(clips, task, **options), wanted)
        return require(all(same), f"{sum(same)} of {len(same)} outputs equal the CPU's")

    def resume(self) -> str:
        """With loader workers, and with all of the machine's GPUs."""
        flags = "--lr-scheduler fixed --warmup-updates 0 --lr 1e-3 --disable-validation --num-workers 2"
        run(self._train("whole", f"{flags} --max-update 12"))
        run(self._train("parts", f"{flags} --max-update 6"))
        halfway = {name: each.clone() for name, each in load_model(self.work / "parts").weights.items()}
        run(self._train("parts", f"{flags} --max-update 12"))
        whole, parts = (load_model(self.work / name).weights for name in ("whole", "parts"))
        error = distance(parts, whole) / distance(halfway, whole)
        return require(error < 0.1, f"the resumed run is off by {error:.1e} of the way that it went")

    def smkd(self) -> str:
        torch.manual_seed(1)
        network = Smkd(SmkdConfig("resnet18", 2, 64, 32), Sizes(0, 20, SignFormat(), ctc=True))
        rng = np.random.default_rng(1)
        return self._steps(network, Task.SIGN2GLOSS, [rng.integers(0, 256, (n, 32, 32, 3), np.uint8) for n in (16, 24)])

    def vl_transfer(self) -> str:
        torch.manual_seed(1)
        translator = T5 | {"decoder_start_token_id": 0, "own_output": False}
        config = VlTransferConfig(head_dim=32, head_ffn_dim=32, dropout=0)
        network = VlTransfer(config, Sizes(20, 20, SignFormat(24), ctc=True, translator=translator))
        rng = np.random.default_rng(1)
        return self._steps(network, Task.SIGN2TEXT, [rng.standard_normal((n, 24), np.float32) for n in (16, 24)])

    def _steps(self, network: Network, task: Task, clips: list[np.ndarray]) -> str:
        """The loss equals the CPU's, and falls in training."""
        batch = Batch.of_task(task, clips, [np.array([3, 4, 2]), np.array([5, 2])], network.output_lengths)
        batch = replace(batch, ctc_task=task, ctc_labels=[np.array([3, 4]), np.array([5])])
        objective = Objective(ObjectiveConfig(distillation_weight=1))
        with torch.no_grad():
            wanted = float(objective(network.eval(), batch).total)
            found = float(objective(network.to(self.device), batch.to(self.device)).total)
        require(abs(found / wanted - 1) < 0.01, f"the loss is {found:.4f}, but {wanted:.4f} on the CPU")
        optimizer, losses = torch.optim.Adam(network.train().parameters(), 3e-3, fused=True), []
        for _ in range(20):
            with autocast(self.device, self.precision if network.fits_fp16 or self.precision != "fp16" else "fp32"):
                loss = objective(network, batch.to(self.device)).total
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        return require(
            losses[-1] < 0.7 * losses[0], f"in 20 steps the loss went from {losses[0]:.2f} to {losses[-1]:.2f}"
        )

    @cached_property
    def _corpus(self) -> Path:
        """With its prepared folder inside. Each process makes its own."""
        folder = self.work / f"corpus-{sys.argv[1]}"
        run(f"sltunet demo-corpus {folder} --sentences 600")
        splits = " ".join(
            f"--{name} {folder}/{name}.tsv --{name}-features {folder}/{name}.h5" for name in ("train", "dev")
        )
        run(f"sltunet prepare {folder}/data {splits} --mt {folder}/mt.source {folder}/mt.target")
        return folder

    def _train(self, name: str, flags: str) -> str:
        precision = "fp32" if self.device == CPU else "auto"  # on a CPU, bf16 is slow for so small a model
        fixed = f"--preset cpu --no-tune --mt-ratio 0 {SMALL} --precision {precision}"
        return f"sltunet train {self._corpus}/data {fixed} --save-dir {self.work / name} {flags}"

    def _sltunet(self, **options: float) -> Sltunet:
        """The paper's model, or a tiny one for a rehearsal."""
        corpus = Corpus(self._corpus / "data")
        tiny = {"embed_dim": 32, "ffn_dim": 64, "shared_layers": 1, "decoder_layers": 1} if self.device == CPU else {}
        torch.manual_seed(1)
        units = len(corpus.vocabulary)
        return Sltunet(SltunetConfig(**tiny, **options), Sizes(units, units, SignFormat.of(corpus), ctc=True))

    def _batch(self, size: int, slots: int) -> Batch:
        corpus = Corpus(self._corpus / "data")
        train = corpus.split("train")
        examples = Examples(train, corpus.vocabulary, train.tasks, Task.SIGN2TEXT, SamplingConfig(), min_slots=slots)
        return examples.batch(examples.epoch_order(1, 1)[:size].tolist())

    @staticmethod
    def _backward(
        network: Network, batch: Batch, device: torch.device, precision: str
    ) -> tuple[float, dict[str, Tensor]]:
        network = copy.deepcopy(network).to(device)
        with autocast(device, precision):
            loss = Objective(ObjectiveConfig())(network, batch.to(device)).total
        loss.backward()
        return loss.item(), {name: weight.grad for name, weight in network.named_parameters()}


if __name__ == "__main__":
    check, work, device = sys.argv[1:]
    tune_process()
    print(getattr(Checks(Path(work), torch.device(device)), check.replace("-", "_"))())
