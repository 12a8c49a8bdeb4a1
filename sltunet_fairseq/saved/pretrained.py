"""Other people's weights, as a new model's starting point: translators and image backbones."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from ..data.safe_load import load_torch, reading
from ..errors import UserError, import_extra
from ..nn.extractor import torchvision_models
from ..nn.seq2seq import FAMILIES, TEXT_TABLES
from ..nn.vl_transfer import SIGN_LANGUAGE, VlTransfer
from ..text.vocabulary import EOS, PAD, UNK
from ..text.words import RESERVED, WordVocabulary


@dataclass
class PrunedTranslator:
    vocabulary: WordVocabulary
    description: dict[str, Any]
    weights: dict[str, Tensor]
    gloss_table: Tensor

    def load_into(self, network: VlTransfer) -> None:
        network.translator.model.load_state_dict(self.weights)
        with torch.no_grad():
            network.gloss_table.copy_(self.gloss_table)
            if hasattr(network, "mapper") and network.config.mapper == "probabilities":
                # Each gloss starts as its embedding, and the blank as nothing.
                network.get_parameter("mapper.1.weight").zero_()[:, RESERVED:-1] = self.gloss_table[RESERVED:].T


def prune_translator(name: str, language: str, glosses: WordVocabulary, texts: Sequence[str]) -> PrunedTranslator:
    """Keep the units of `texts`, which must be the training split's alone."""
    transformers = import_extra("transformers", "transfer")
    transformers.logging.disable_progress_bar()
    with reading(name, "Hugging Face model"):
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
        if config.model_type not in FAMILIES:
            raise UserError(
                f"{name}: is of type {config.model_type}; choose a --translator of type {', '.join(FAMILIES)}"
            )
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        model = transformers.AutoModelForSeq2SeqLM.from_pretrained(name, trust_remote_code=False, dtype=torch.float32)
    controls = [tokenizer.pad_token_id, tokenizer.unk_token_id, tokenizer.eos_token_id]
    if is_mbart := config.model_type == "mbart":
        controls.append(tokenizer.convert_tokens_to_ids(language))
        if controls[-1] == tokenizer.unk_token_id:
            raise UserError(f"{name}: has no language code {language}; give a --language such as de_DE, zh_CN or en_XX")
    vocabulary = glosses.with_text(tokenizer.backend_tokenizer.to_str(), controls, texts)

    def pruned(key: str, weight: Tensor) -> Tensor:
        if key == "final_logits_bias":
            return weight[:, vocabulary.kept]
        return weight[vocabulary.kept] if key.endswith(TEXT_TABLES) else weight

    # The gloss table is multiplied by sqrt(width) in use, which only mBART does to its own embeddings.
    embeddings = model.get_input_embeddings().weight.detach()
    embeddings = embeddings if getattr(config, "scale_embedding", False) else embeddings / config.d_model**0.5
    pieces = {SIGN_LANGUAGE: controls[-1:], UNK: [controls[UNK]], EOS: [controls[EOS]]}
    rows = [
        *(pieces[index] for index in range(RESERVED)),
        *(vocabulary.original_ids(gloss.lower()) or pieces[UNK] for gloss in glosses.glosses),
    ]
    ids = {"vocab_size": len(vocabulary.kept), "pad_token_id": PAD, "eos_token_id": EOS, "bos_token_id": None}
    ids |= {
        "decoder_start_token_id": RESERVED if is_mbart else PAD,
        **({"forced_eos_token_id": None} if is_mbart else {}),
    }
    description = json.loads(config.to_json_string(use_diff=False)) | ids
    description["own_output"] = model.get_output_embeddings().weight is not model.get_input_embeddings().weight
    return PrunedTranslator(
        vocabulary,
        description,
        {key: pruned(key, weight) for key, weight in model.state_dict().items()},
        torch.stack([embeddings[row].mean(0) for row in rows]),
    )


def read_weights(name: str) -> dict[str, Any]:
    """From a file, from a Hub id, or torchvision's Kinetics-400 S3D."""
    path = Path(name)
    with reading(name, "file, nor weights that can be downloaded"):
        if name == "kinetics":
            return torchvision_models().video.S3D_Weights.KINETICS400_V1.get_state_dict(
                check_hash=True, weights_only=True
            )
        if not path.exists() and not path.parent.exists():
            path = Path(import_extra("huggingface_hub", "video").hf_hub_download(name, "model.safetensors"))
        return load_file(path) if path.suffix == ".safetensors" else load_torch(path)


def load_backbone(backbone: nn.Module, weights: dict[str, Any], where: str) -> None:
    """`weights` have torchvision's names, which timm's ResNets share. Whole stages that the backbone lacks are left."""
    given = {key.removeprefix("features."): weight for key, weight in weights.items()}
    wanted = {key: weight for key, weight in backbone.state_dict().items() if not key.endswith("num_batches_tracked")}
    if misfits := [key for key, weight in wanted.items() if getattr(given.get(key), "shape", None) != weight.shape]:
        raise UserError(f"{where}: has no fitting {misfits[0]}; give --weights of this very backbone")
    stages = {key.partition(".")[0] for key in wanted}
    if deeper := [
        key for key in given if key.partition(".")[0] in stages and key.endswith("weight") and key not in wanted
    ]:
        raise UserError(
            f"{where}: has {deeper[0]} too, so it is a deeper network; give --weights of this very backbone"
        )
    backbone.load_state_dict({key: given[key] for key in wanted}, strict=False)
