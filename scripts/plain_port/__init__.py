"""The speed baseline: SLTUNET as a competent engineer ports it from stock fairseq parts.

Padded batches, one pass per task, fairseq's own layers, Adam and beam search. It exists to be
timed beside the product by ../benchmark.py, which also writes the folder that it reads.
"""

import csv
import multiprocessing
import random
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
import sentencepiece
import torch
import torch.nn.functional as F
from fairseq import metrics
from fairseq.criterions import FairseqCriterion, register_criterion
from fairseq.criterions.label_smoothed_cross_entropy import label_smoothed_nll_loss
from fairseq.data import Dictionary, FairseqDataset
from fairseq.dataclass import FairseqDataclass
from fairseq.models import FairseqEncoder, FairseqEncoderDecoderModel, register_model
from fairseq.models.transformer import Embedding, TransformerConfig, TransformerDecoderBase, TransformerEncoderBase
from fairseq.modules import LayerNorm, SinusoidalPositionalEmbedding
from fairseq.modules.transformer_layer import TransformerEncoderLayerBase
from fairseq.tasks import FairseqTask, register_task
from torch import nn
from torch.nn.utils.rnn import pad_sequence

# Loader workers inherit the open HDF5 file. Python 3.14's default would pickle it, and start them more slowly.
multiprocessing.set_start_method("fork", force=True)

# cuDNN attention builds a new plan for every batch shape, which would slow the baseline unfairly.
torch.backends.cuda.enable_cudnn_sdp(False)

PAD, EOS, DIM = 1, 2, 256
TO_TEXT, TO_GLOSS = 0, 1
SIGN_REPEATS, MT_RATIO = 8, 3  # long epochs, in the paper's 1:3 mix
POSITIONS = 4352


def read_table(path):
    with open(path, encoding="utf-8", newline="") as table:
        return list(csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE))


class Examples(FairseqDataset):
    """Rows of (feature row or None, gloss or MT source, text)."""

    def __init__(self, rows, features, pieces, copies):
        self.rows, self.path, self.pieces, self.copies = rows, features, pieces, copies
        self.store = None
        sources, targets = (pieces.encode([row[i] for row in rows]) for i in (1, 2))
        self.sizes = np.array([max(len(s), len(t)) + 1 for s, t in zip(sources, targets)])

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, index):
        row, source, target = self.rows[index]
        # sentencepiece's rate 0.1 lengthens text as much as the paper's subword-nmt rate 0.2.
        sample = bool(self.copies) and random.random() < 0.6
        source, target = (
            torch.tensor(self.pieces.encode(text, enable_sampling=sample, alpha=0.1) + [EOS])
            for text in (source, target)
        )
        if row is None:
            return index, None, source, target
        self.store = self.store or h5py.File(self.path, "r")
        key = f"{row}_{random.randrange(self.copies)}" if self.copies else str(row)
        return index, torch.from_numpy(self.store[key][()]), source, target

    def num_tokens(self, index):
        return self.sizes[index]

    size = num_tokens

    def ordered_indices(self):
        order = np.random.permutation(len(self))
        return order[np.argsort(self.sizes[order], kind="stable")]

    def batch_by_size(self, indices, max_tokens=None, max_sentences=None, required_batch_size_multiple=1):
        # The batches that fairseq's own makes for --batch-size, without its compiled part.
        return [indices[start : start + max_sentences] for start in range(0, len(indices), max_sentences)]

    def collater(self, items):
        if not items:
            return {}
        signed = [item for item in items if item[1] is not None]

        def pad(rows, column):
            return pad_sequence([row[column] for row in rows], batch_first=True, padding_value=PAD)

        batch = {
            "id": torch.tensor([item[0] for item in items]),
            "source": pad(items, 2),
            "target": pad(items, 3),
            "ntokens": sum(len(item[3]) for item in items),
            "nsentences": len(items),
        }
        if signed:
            lengths = torch.tensor([len(item[1]) for item in signed])
            batch["net_input"] = {"src_tokens": pad(signed, 1), "src_lengths": lengths}
            batch["sign_gloss"], batch["sign_text"] = pad(signed, 2), pad(signed, 3)
        return batch


@dataclass
class PortConfig(FairseqDataclass):
    data: str = "data"
    copies: int = 11
    vocab_size: int = 8000


@register_task("plain_port", dataclass=PortConfig)
class PortTask(FairseqTask):
    def __init__(self, cfg):
        super().__init__(cfg)
        data = Path(cfg.data)
        self.signed = {
            split: [(i, row["gloss"].lower(), row["text"]) for i, row in enumerate(read_table(path))]
            for split in ("train", "dev")
            for path in [data / f"{split}.tsv"]
        }
        sides = [(data / f"mt.{side}").read_text("utf-8").splitlines() for side in ("source", "target")]
        self.mt = [(None, source, target) for source, target in zip(*sides)]
        with h5py.File(data / "dev.h5") as store:
            self.feature_width = store["0"].shape[1]
        prefix = data / "pieces"
        if not prefix.with_suffix(".model").exists():
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=(text for row in self.signed["train"] + self.mt for text in row[1:]),
                model_prefix=str(prefix), model_type="bpe", vocab_size=cfg.vocab_size, character_coverage=1.0,
                bos_id=0, pad_id=PAD, eos_id=EOS, unk_id=3, minloglevel=2,
            )  # fmt: skip
        self.pieces = sentencepiece.SentencePieceProcessor(model_file=f"{prefix}.model")
        self.dictionary = Dictionary()
        for index in range(4, len(self.pieces)):
            self.dictionary.add_symbol(self.pieces.id_to_piece(index))

    source_dictionary = property(lambda self: None)
    target_dictionary = property(lambda self: self.dictionary)

    def load_dataset(self, split, **kwargs):
        training = split == "train"
        mt_repeats = round(MT_RATIO * SIGN_REPEATS * len(self.signed["train"]) / len(self.mt))
        rows = self.signed[split] * SIGN_REPEATS + self.mt * mt_repeats if training else self.signed[split]
        features = Path(self.cfg.data) / f"{split}.h5"
        self.datasets[split] = Examples(rows, features, self.pieces, self.cfg.copies if training else 0)


class Encoder(FairseqEncoder):
    def __init__(self, cfg, dictionary, embedding, feature_width):
        super().__init__(dictionary)
        self.embedding, self.project, self.tags = embedding, nn.Linear(feature_width, DIM), nn.Embedding(2, DIM)
        self.register_buffer("positions", SinusoidalPositionalEmbedding.get_embedding(POSITIONS, DIM))
        self.norm = LayerNorm(DIM)
        self.visual, self.textual = TransformerEncoderLayerBase(cfg), TransformerEncoderLayerBase(cfg)
        self.shared = nn.ModuleList(TransformerEncoderLayerBase(cfg) for _ in range(5))

    def forward(self, src_tokens, src_lengths, tag=TO_TEXT):
        signed = src_tokens.is_floating_point()
        x = self.project(src_tokens.to(self.positions)) if signed else self.embedding(src_tokens) * DIM**0.5
        x = torch.cat([self.tags.weight[tag].expand(len(x), 1, DIM).to(x), x], dim=1)
        padding = torch.arange(x.size(1), device=x.device) > src_lengths[:, None]
        x = F.dropout(self.norm(x + self.positions[: x.size(1)].to(x)), 0.3, self.training).transpose(0, 1)
        for layer in [self.visual if signed else self.textual, *self.shared]:
            x = layer(x, padding)
        unused = {name: [] for name in ("encoder_embedding", "encoder_states", "src_tokens", "src_lengths")}
        return {"encoder_out": [x], "encoder_padding_mask": [padding], **unused}

    reorder_encoder_out = TransformerEncoderBase.reorder_encoder_out


@register_model("plain_port", dataclass=FairseqDataclass)
class PortModel(FairseqEncoderDecoderModel):
    @classmethod
    def build_model(cls, _, task):
        cfg = TransformerConfig(
            dropout=0.4, attention_dropout=0.3, activation_dropout=0.5, share_decoder_input_output_embed=True
        )
        for side in (cfg.encoder, cfg.decoder):
            side.embed_dim, side.ffn_embed_dim, side.attention_heads, side.layers = DIM, 4096, 4, 6
        cfg.decoder.input_dim = cfg.decoder.output_dim = DIM
        dictionary = task.target_dictionary
        embedding = Embedding(len(dictionary), DIM, PAD)
        model = cls(
            Encoder(cfg, dictionary, embedding, task.feature_width), TransformerDecoderBase(cfg, dictionary, embedding)
        )
        model.ctc = nn.Linear(DIM, len(dictionary))
        return model


@register_criterion("plain_port", dataclass=FairseqDataclass)
class PortCriterion(FairseqCriterion):
    def forward(self, model, sample, reduce=True):
        def likelihood(encoded, target):
            previous = F.pad(target[:, :-1], (1, 0), value=EOS).masked_fill(target == PAD, PAD)
            log_probs = model.decoder(previous, encoder_out=encoded)[0].float().log_softmax(-1)
            return label_smoothed_nll_loss(log_probs, target, 0.1, PAD)[0] / (target != PAD).sum()

        source = sample["source"]
        loss = likelihood(model.encoder(source, (source != PAD).sum(1)), sample["target"])
        if "net_input" in sample:
            gloss, text = sample["sign_gloss"], sample["sign_text"]
            encoded = model.encoder(**sample["net_input"])
            ctc = F.ctc_loss(
                model.ctc(encoded["encoder_out"][0]).float().log_softmax(-1),
                gloss, sample["net_input"]["src_lengths"] + 1, (gloss != PAD).sum(1),
                reduction="sum", zero_infinity=True,
            )  # fmt: skip
            loss = loss + likelihood(encoded, text) + 0.3 * ctc / (text != PAD).sum()
            loss = loss + likelihood(model.encoder(**sample["net_input"], tag=TO_GLOSS), gloss)
        return loss, 1, {"loss": loss.detach(), "ntokens": sample["ntokens"], "nsentences": sample["nsentences"]}

    @staticmethod
    def reduce_metrics(logging_outputs):
        metrics.log_scalar("loss", sum(log["loss"] for log in logging_outputs) / len(logging_outputs), round=3)
