"""SLTUNET (Zhang, Müller and Sennrich, 2023), as its authors' code builds it."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..batch import TAGS, Batch
from ..layout import Layout
from ..limits import MAX_POSITIONS
from ..tasks import Task
from .attention import AttentionMask
from .config import SltunetConfig
from .decoding import CachedDecoding
from .dropout import dropout
from .front_end import FrontEnd, LinearFrontEnd
from .layers import NORM_EPSILON, Attention, FeedForward, Stack
from .linear import Linear, PackedLinear, gains_from_packing
from .network import Clock, Emissions, Network, Output, Sizes
from .pose_front_end import pose_front_end
from .positions import sinusoids


class Sltunet(Network):
    positions: Tensor

    def __init__(self, config: SltunetConfig, sizes: Sizes) -> None:
        super().__init__()
        config.check()
        self.config, width = config, config.embed_dim
        self.unit_tables = {"embedding": "text", "ctc_head.weight": "gloss", "ctc_head.bias": "gloss"}
        self.embedding = nn.Parameter(torch.randn(sizes.vocabulary, width) * width**-0.5)
        self.embedding_bias = nn.Parameter(torch.zeros(width))
        self.tags = nn.Parameter(torch.randn(len(TAGS), width) * width**-0.5)
        self.register_buffer("positions", sinusoids(MAX_POSITIONS, width), persistent=False)
        self.input_norm = nn.LayerNorm(width, eps=NORM_EPSILON)
        self.front_end = self.make_front_end(sizes) if sizes.signs.width else None
        if self.front_end:
            self.visual_encoder = Stack(config, config.modality_layers)
        self.textual_encoder = Stack(config, config.modality_layers)
        self.shared_encoder = Stack(config, config.shared_layers)
        self.decoder = Stack(config, config.decoder_layers, decoder=True)
        self.gloss_decoder = Stack(config, config.decoder_layers, decoder=True) if config.separate_decoders else None
        self.encoder_norm, self.decoder_norm = (
            nn.LayerNorm(width, eps=NORM_EPSILON) if config.pre_norm else nn.Identity() for _ in range(2)
        )
        self.ctc_head = Linear(width, sizes.vocabulary + 1) if sizes.ctc else None
        self.packed_output: nn.Module | None = None
        for module in self.modules():
            if isinstance(module, nn.Linear):
                nn.init.xavier_uniform_(module.weight, gain=config.init_gain**0.5)
                if module.bias is not None:
                    nn.init.zeros_(module.bias)

    def make_front_end(self, sizes: Sizes) -> FrontEnd:
        poses = pose_front_end(self.config, sizes.signs.skeleton, self.config.embed_dim)
        return poses or LinearFrontEnd(sizes.signs.width, self.config)

    def forward(self, batch: Batch) -> Output:
        memory, ctc_input = self.encode(batch)
        has_ctc = self.ctc_head is not None and batch.ctc_task is not None
        logits = self.logits(self.decode(batch, memory))
        emissions = self._emit(ctc_input, batch, batch.ctc_task) if has_ctc else None
        return Output(logits, emissions, encoder_states=memory)

    def encode(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The encoder's output, and the CTC head's input: [source tokens, width] each."""
        signed, written = slice(0, batch.signed_sentences), slice(batch.signed_sentences, len(batch))
        steps = [self.front_end(batch.frames, batch.clip_lengths)] if self.front_end and signed.stop else []
        x = torch.cat([self.tags, *steps, self.embed(batch.tokens)]).index_select(0, batch.source_index)
        x = self._drop_input(self.input_norm(x + self.positions[batch.source.position]))

        def encoded_by(encoder: Stack, sentences: slice) -> Tensor:
            return self._run(encoder, x[batch.source.tokens(sentences)], batch.source.part(sentences))

        parts = [encoded_by(self.visual_encoder, signed)] if steps else []
        if written.start < written.stop:
            parts.append(encoded_by(self.textual_encoder, written))
        by_modality = torch.cat(parts)
        memory = self.encoder_norm(self._run(self.shared_encoder, by_modality, batch.source))
        return memory, by_modality if self.config.ctc_placement == "visual" else memory

    def decode(self, batch: Batch, memory: Tensor) -> Tensor:
        """The decoder's states, [target tokens, width], each having read the targets before it."""
        assert batch.target is not None and batch.target_tokens is not None
        has_previous = batch.target.position > 0  # the first step reads zeros
        x = self.embed(batch.target_tokens.roll(1)) * has_previous[:, None]
        x = self._drop_input(x + self.positions[batch.target.position])
        if self.gloss_decoder:
            passes = [(self._decoder_for(task), span) for task, span in batch.spans.items()]
        else:
            passes = [(self.decoder, slice(0, len(batch)))]
        states = []
        for decoder, span in passes:
            source, target = batch.source.part(span), batch.target.part(span)
            keys = decoder.read(memory[batch.source.tokens(span)], source)
            own_past, own_source = AttentionMask.within(target, causal=True), AttentionMask.across(target, source)
            states.append(decoder(x[batch.target.tokens(span)], own_past, keys, own_source))
        return torch.cat(states)

    def embed(self, tokens: Tensor) -> Tensor:
        return F.embedding(tokens, self.embedding) * self.config.embed_dim**0.5 + self.embedding_bias

    def logits(self, states: Tensor) -> Tensor:
        states = self.decoder_norm(states)
        return self.packed_output(states) if self.packed_output else F.linear(states, self.embedding)

    def begin_decoding(self, batch: Batch, beams: int) -> CachedDecoding:
        (task,) = batch.spans
        decoder, source = self._decoder_for(task), Layout.padded(batch.source.lengths, self.device)
        memory = decoder.read(self.encode(batch)[0], source)
        return CachedDecoding(decoder, self.embed, self.positions, self.logits, memory, source, beams)

    def emissions(self, batch: Batch) -> Emissions:
        (task,) = batch.spans
        return self._emit(self.encode(batch)[1], batch, task)

    def output_lengths(self, lengths: np.ndarray) -> np.ndarray:
        return self.front_end.output_lengths(lengths) if self.front_end else lengths

    def methods_to_compile(self) -> list[tuple[nn.Module, str]]:
        names = {FeedForward: "forward", Attention: "finish"}
        return [(module, name) for module in self.modules() for kind, name in names.items() if isinstance(module, kind)]

    def specialise_for_search(self) -> None:
        super().specialise_for_search()
        if gains_from_packing(self.embedding):
            self.packed_output = PackedLinear(self.embedding, None)

    def _emit(self, states: Tensor, batch: Batch, task: Task | None) -> Emissions:
        assert self.ctc_head is not None and self.front_end is not None and task is not None
        span = batch.spans[task]
        logits = self.ctc_head(states[batch.source.tokens(span)])
        return Emissions(logits, batch.source.lengths[span], Clock(self.front_end.step, offset=1))  # it reads the tag

    def _decoder_for(self, task: Task) -> Stack:
        return self.gloss_decoder if self.gloss_decoder and task.target == "gloss" else self.decoder

    def _drop_input(self, x: Tensor) -> Tensor:
        return dropout(x, self.config.input_dropout * self.training)

    @staticmethod
    def _run(encoder: Stack, x: Tensor, layout: Layout) -> Tensor:
        return encoder(x, AttentionMask.within(layout)) if encoder.layers else x
