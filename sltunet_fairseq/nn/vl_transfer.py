"""VL-Transfer (Chen et al., 2022): a visual head and a mapper in front of a pretrained translator."""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..batch import Batch
from ..flags import option, require_at_least, require_choice, require_rates, training_option
from ..layout import Layout
from ..text.vocabulary import EOS, PAD
from .config import NORMALIZE_HELP, PoseConfig
from .linear import Linear
from .network import Clock, Emissions, Network, Output, Sizes
from .pose_front_end import pose_front_end
from .seq2seq import TEXT_TABLES, PretrainedTranslator, TranslatorDecoding
from .visual_head import HeadConfig, VisualHead

SIGN_LANGUAGE = PAD  # no gloss has this id, so its row of the gloss table holds the sign language's code


@dataclass
class VlTransferConfig(HeadConfig, PoseConfig):
    normalize_features: bool = option(False, NORMALIZE_HELP, part="head")
    translator: str = option("facebook/mbart-large-cc25", "an mBART or T5 model, by name or folder", part="translator")
    language: str = option("de_DE", "mBART's code of the text's language", part="translator")
    mapper: str = option("representation", "what the mapper reads: representation or probabilities", part="mapper")
    dropout: float = training_option(0.3, "dropout in the translator")
    attention_dropout: float = training_option(0.1, "dropout on mBART's attention weights")
    translator_lr: float = training_option(0.0, "peak learning rate of the translator and the gloss table (0: --lr)")
    freeze_embeddings: bool = training_option(False, "keep the text and gloss embeddings as they are")


class VlTransfer(Network):
    """Stage 1 has the head alone, stage 2 the translator and the gloss table, stage 3 all, with the mapper."""

    decodes_glosses = False
    fits_fp16 = False  # T5's activations overflow in it

    def __init__(self, config: VlTransferConfig, sizes: Sizes) -> None:
        super().__init__()
        require_rates(config, "dropout", "attention_dropout", "head_dropout")
        require_at_least(0, config, "translator_lr")
        require_choice("mapper", config.mapper, ("representation", "probabilities"))
        self.config, self.ctc = config, sizes.ctc
        self.unit_tables = {"head.classifier.weight": "gloss", "head.classifier.bias": "gloss", "gloss_table": "gloss"}
        self.front_end = pose_front_end(config, sizes.signs.skeleton, config.head_dim) if sizes.signs.width else None
        if sizes.signs.width:
            self.head = VisualHead(config.head_dim if self.front_end else sizes.signs.width, config, sizes.glosses + 1)
        if not sizes.translator:
            return
        self.translator = PretrainedTranslator(sizes.translator, config.dropout, config.attention_dropout)
        width, model = self.translator.config.d_model, self.translator.model
        self.suffix = [EOS, SIGN_LANGUAGE] if self.translator.config.model_type == "mbart" else [EOS]
        self.gloss_table = nn.Parameter(torch.zeros(sizes.glosses, width))
        tables = [name for name in self.state_dict() if name.endswith(TEXT_TABLES)]
        self.unit_tables |= dict.fromkeys(tables, "text")
        for table in (self.gloss_table, model.get_input_embeddings().weight, model.get_output_embeddings().weight):
            table.requires_grad_(not config.freeze_embeddings)
        if sizes.signs.width and config.mapper == "representation":
            self.mapper: nn.Module = nn.Sequential(Linear(config.head_dim, width), nn.ReLU(), Linear(width, width))
        elif sizes.signs.width:
            self.mapper = nn.Sequential(nn.Softmax(1), Linear(sizes.glosses + 1, width, bias=False))

    def forward(self, batch: Batch) -> Output:
        assert batch.target is not None and batch.target_tokens is not None
        if not hasattr(self, "translator"):
            return Output(None, self.emissions(batch))
        source, layout, emissions = self._translator_input(batch)
        logits = self.translator(source, layout, batch.target_tokens, Layout.padded(batch.target.lengths, self.device))
        return Output(logits, emissions if self.ctc else None)

    def begin_decoding(self, batch: Batch, beams: int) -> TranslatorDecoding:
        source, layout, _ = self._translator_input(batch)
        return TranslatorDecoding(self.translator, source, layout, beams)

    def emissions(self, batch: Batch) -> Emissions:
        return self._see(batch)[1]

    def output_lengths(self, lengths: np.ndarray) -> np.ndarray:
        return self.front_end.output_lengths(lengths) if self.front_end else lengths

    def peak_learning_rates(self) -> dict[nn.Parameter, float]:
        if not (self.config.translator_lr and hasattr(self, "translator")):
            return {}
        return dict.fromkeys([self.gloss_table, *self.translator.parameters()], self.config.translator_lr)

    def _see(self, batch: Batch) -> tuple[Tensor, Emissions]:
        """The head's gloss representation, and its logits."""
        features = self.front_end(batch.frames, batch.clip_lengths).float() if self.front_end else batch.frames
        lengths = self.output_lengths(batch.clip_lengths)
        representation, logits = self.head(features, lengths)
        return representation, Emissions(logits, lengths, Clock(self.front_end.step if self.front_end else 1))

    def _translator_input(self, batch: Batch) -> tuple[Tensor, Layout, Emissions | None]:
        """Each sentence's vectors and then the suffix, for a batch of one task."""
        emissions = None
        if batch.signed_sentences:
            representation, emissions = self._see(batch)
            mapped = representation if self.config.mapper == "representation" else emissions.logits
            content, lengths = self.mapper(mapped).float(), emissions.lengths
        else:
            content = F.embedding(batch.tokens[batch.tokens != EOS], self.gloss_table)
            lengths = batch.source.lengths - 2  # without the tag and EOS
        suffix_rows = len(content) + np.arange(len(self.suffix))
        sentence_ends = np.repeat(np.cumsum(lengths), len(self.suffix))
        index = np.insert(np.arange(len(content)), sentence_ends, np.tile(suffix_rows, len(lengths)))
        vectors = torch.cat([content, self.gloss_table[self.suffix]])[torch.from_numpy(index).to(self.device)]
        return vectors * vectors.size(1) ** 0.5, Layout.padded(lengths + len(self.suffix), self.device), emissions
