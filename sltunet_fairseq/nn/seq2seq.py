"""A Hugging Face sequence-to-sequence model with a pruned vocabulary, behind our training and search."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..errors import UserError, import_extra
from ..layout import Layout
from .dropout import dropout

FAMILIES = ("mbart", "t5", "mt5", "umt5")
TEXT_TABLES = ("shared.weight", "embed_tokens.weight", "lm_head.weight")  # the weights with a row for each unit


class _CheapDropout(nn.Dropout):
    def forward(self, input: Tensor) -> Tensor:
        return dropout(input, self.p * self.training)


class PretrainedTranslator(nn.Module):
    """Its ids are ours: PAD, UNK and EOS come first. `description` is the pruned model's configuration."""

    def __init__(self, description: dict[str, Any], rate: float, attention_rate: float) -> None:
        super().__init__()
        transformers = import_extra("transformers", "transfer")
        if description.get("model_type") not in FAMILIES:
            raise UserError(
                f"the translator is of type {description.get('model_type')}; choose one of {', '.join(FAMILIES)}"
            )
        # Names from a file must not select code: auto_map and private keys could.
        settings = {
            key: value for key, value in description.items() if key != "auto_map" and "implementation" not in key
        }
        rates = (
            {"dropout": rate, "attention_dropout": attention_rate}
            if settings["model_type"] == "mbart"
            else {"dropout_rate": rate}
        )
        self.config = transformers.AutoConfig.for_model(**(settings | rates))
        self.model = transformers.AutoModelForSeq2SeqLM.from_config(self.config, dtype=torch.float32)
        # T5's configuration always claims tied embeddings. transformers unties them when a checkpoint shows otherwise.
        if description["own_output"]:
            self.model.lm_head.weight = nn.Parameter(self.model.lm_head.weight.detach().clone())
        for module in self.model.modules():
            if type(module) is nn.Dropout:
                module.__class__ = _CheapDropout

    def forward(self, source: Tensor, source_layout: Layout, targets: Tensor, target_layout: Layout) -> Tensor:
        """Logits [target tokens, vocabulary] from input vectors [source tokens, width]."""
        self.require_room(max(source_layout.owner.size(1), target_layout.owner.size(1)))
        previous = F.pad(target_layout.to_rows(targets)[:, :-1], (1, 0), value=self.config.decoder_start_token_id)
        output = self.model(
            inputs_embeds=source_layout.to_rows(source),
            attention_mask=source_layout.owner >= 0,
            decoder_input_ids=previous,
            use_cache=False,
        )
        return target_layout.from_rows(output.logits)

    def require_room(self, positions: int) -> None:
        limit = getattr(self.config, "max_position_embeddings", positions)
        if positions > limit:
            raise UserError(
                f"a sequence of {positions:,} steps exceeds the translator's {limit:,}; prepare with a larger --stride"
            )


class TranslatorDecoding:
    def __init__(self, translator: PretrainedTranslator, source: Tensor, layout: Layout, beams: int) -> None:
        translator.require_room(layout.owner.size(1))
        self.translator, self.beams, self.steps = translator, beams, 0
        mask = layout.owner >= 0
        memory = translator.model.get_encoder()(inputs_embeds=layout.to_rows(source), attention_mask=mask)[0]
        self.memory, self.mask = memory.repeat_interleave(beams, 0), mask.repeat_interleave(beams, 0)
        self.cache: Any = None

    def step(self, tokens: Tensor | None, parents: Tensor | None) -> Tensor:
        self.steps += 1
        self.translator.require_room(self.steps)
        if tokens is None or parents is None:
            tokens = torch.full(
                (len(self.mask),), self.translator.config.decoder_start_token_id, device=self.mask.device
            )
        elif self.beams > 1:  # a sentence's beams share the encoder's keys, so only the decoder's own are reordered
            self.cache.self_attention_cache.reorder_cache(
                self._rows(torch.arange(len(parents), device=parents.device), parents)
            )
        output = self.translator.model(
            encoder_outputs=(self.memory,),
            attention_mask=self.mask,
            decoder_input_ids=tokens.reshape(-1, 1),
            cache=self.cache,
            use_cache=True,
        )
        self.cache = output.cache
        return output.logits.view(-1, self.beams, output.logits.size(2))

    def keep(self, sentences: Tensor) -> None:
        rows = self._rows(sentences, torch.arange(self.beams, device=sentences.device))
        self.memory, self.mask = self.memory[rows], self.mask[rows]
        self.cache.batch_select_indices(rows)

    def _rows(self, sentences: Tensor, beams: Tensor) -> Tensor:
        return (sentences[:, None] * self.beams + beams).flatten()
