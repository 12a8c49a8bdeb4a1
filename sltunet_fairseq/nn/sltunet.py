"""SLTUNET (Zhang, Müller and Sennrich, 2023), as its authors' code builds it."""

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
from .front_end import FrontEnd
from .layers import NORM_EPSILON, Attention, FeedForward, Stack
from .linear import Linear, linear
from .network import Emissions, Network, Output, Sizes
from .positions import sinusoids
from .runtime import compiled_for_training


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
        if sizes.feature_width:
            self.front_end = FrontEnd(sizes.feature_width, config)
            self.visual_encoder = Stack(config, config.modality_layers)
        self.textual_encoder = Stack(config, config.modality_layers)
        self.shared_encoder = Stack(config, config.shared_layers)
        self.decoder = Stack(config, config.decoder_layers, decoder=True)
        self.gloss_decoder = Stack(config, config.decoder_layers, decoder=True) if config.separate_decoders else None
        self.encoder_norm, self.decoder_norm = (
            nn.LayerNorm(width, eps=NORM_EPSILON) if config.pre_norm else nn.Identity() for _ in range(2)
        )
        self.ctc_head = Linear(width, sizes.vocabulary + 1) if sizes.ctc else None
        for module in self.modules():
            if isinstance(module, nn.Linear):
                nn.init.xavier_uniform_(module.weight, gain=config.init_gain**0.5)
                nn.init.zeros_(module.bias)

    def forward(self, batch: Batch) -> Output:
        assert batch.target is not None and batch.target_tokens is not None
        memory, ctc_input = self.encode(batch)
        x = self.embed(batch.target_tokens.roll(1)) * (batch.target.position > 0)[:, None]  # the first step reads zeros
        x = self._drop_input(x + self.positions[batch.target.position])
        everything = {next(iter(batch.spans)): slice(0, len(batch))}
        states = []
        for task, span in (batch.spans if self.gloss_decoder else everything).items():
            decoder, source, target = self._decoder_for(task), batch.source.part(span), batch.target.part(span)
            keys = decoder.read(memory[batch.source.tokens(span)], source)
            masks = AttentionMask.within(target, causal=True), AttentionMask.across(target, source)
            states.append(decoder(x[batch.target.tokens(span)], masks[0], keys, masks[1]))
        has_ctc = self.ctc_head is not None and batch.ctc_task is not None
        return Output(self.logits(torch.cat(states)), self._emit(ctc_input, batch, batch.ctc_task) if has_ctc else None)

    def encode(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The encoder's output, and the CTC head's input: [source tokens, width] each."""
        signed = batch.signed_sentences
        inputs = [self.tags, self.front_end(batch.frames, batch.clip_lengths)] if signed else [self.tags]
        x = torch.cat([*inputs, self.embed(batch.tokens)]).index_select(0, batch.source_index)
        x = self._drop_input(self.input_norm(x + self.positions[batch.source.position]))
        parts = [(self.visual_encoder, slice(0, signed))] if signed else []
        parts += [(self.textual_encoder, slice(signed, len(batch)))] if signed < len(batch) else []
        x = torch.cat(
            [self._run(stack, x[batch.source.tokens(span)], batch.source.part(span)) for stack, span in parts]
        )
        memory = self.encoder_norm(self._run(self.shared_encoder, x, batch.source))
        return memory, x if self.config.ctc_placement == "visual" else memory

    def embed(self, tokens: Tensor) -> Tensor:
        return F.embedding(tokens, self.embedding) * self.config.embed_dim**0.5 + self.embedding_bias

    def logits(self, states: Tensor) -> Tensor:
        return linear(self.decoder_norm(states), self.embedding)

    def begin_decoding(self, batch: Batch, beams: int) -> CachedDecoding:
        (task,) = batch.spans
        decoder, source = self._decoder_for(task), Layout.padded(batch.source.lengths, self.device)
        memory = decoder.read(self.encode(batch)[0], source)
        return CachedDecoding(decoder, self.embed, self.positions, self.logits, memory, source, beams)

    def emissions(self, batch: Batch) -> Emissions:
        (task,) = batch.spans
        return self._emit(self.encode(batch)[1], batch, task)

    def compile_layers(self) -> None:
        # Only the token-wise parts are compiled: the number of tokens is their one varying size.
        for module in self.modules():
            if isinstance(module, FeedForward):
                module.forward = compiled_for_training(module.forward)  # type: ignore[method-assign]
            elif isinstance(module, Attention):
                module.finish = compiled_for_training(module.finish)  # type: ignore[method-assign]

    def _emit(self, states: Tensor, batch: Batch, task: Task | None) -> Emissions:
        assert self.ctc_head is not None and task is not None
        span = batch.spans[task]
        return Emissions(self.ctc_head(states[batch.source.tokens(span)]), batch.source.lengths[span])

    def _decoder_for(self, task: Task) -> Stack:
        return self.gloss_decoder if self.gloss_decoder and task.target == "gloss" else self.decoder

    def _drop_input(self, x: Tensor) -> Tensor:
        return dropout(x, self.config.input_dropout * self.training)

    @staticmethod
    def _run(encoder: Stack, x: Tensor, layout: Layout) -> Tensor:
        return encoder(x, AttentionMask.within(layout)) if encoder.layers else x
