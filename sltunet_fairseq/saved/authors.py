"""The SLTUNET authors' TensorFlow checkpoints as exported models."""

import os
import re
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch

from ..data.safe_load import reading
from ..data.sign_format import SignFormat
from ..errors import UserError, import_extra
from ..files import natural_order, read_json, read_lines, read_text
from ..nn.config import SltunetConfig
from ..tasks import Task
from ..text.gloss_case import GlossCase
from ..text.vocabulary import SPECIALS, Vocabulary
from .builtin.sltunet import SltunetArchitecture
from .card import Card
from .model_files import SavedModel

_RENAMED = (
    (r"^encoder/layer_(\d+)_st/", r"visual_encoder.layers.\1."),
    (r"^encoder/layer_(\d+)_mt/", r"textual_encoder.layers.\1."),
    (r"^decoder/layer_(\d+)/", r"decoder.layers.\1."),
    (r"^premapper", "front_end.project"),
    (r"^ctc_mapper", "ctc_head"),
    (r"^layer_norm", "input_norm"),
    (r"^bias$", "embedding_bias"),
    (r"dot_attention/|ffn_layer/", ""),
    (r"qkv_map", "query_key_value"),
    (r"q_map", "query"),
    (r"o_map", "output"),
    (r"feed_forward/enlarge", "feed_forward.widen"),
    (r"feed_forward/output", "feed_forward.narrow"),
    (r"layer_norm", "norm"),
    (r"(W_0_0|scale)$", "weight"),
    (r"(b_0|offset)$", "bias"),
    (r"/", "."),
)
_TRAINING_STATE = re.compile(r"Adam|ExponentialMovingAverage")


def read_vocabulary(vocab: Path, codes: Path) -> Vocabulary:
    units = dict.fromkeys([*SPECIALS[:3], *(line.strip() for line in read_lines(vocab) if line.strip())])
    pieces = [unit if unit in SPECIALS else unit[:-2] if unit.endswith("@@") else unit + " " for unit in units]
    header, *lines = read_lines(codes) or [""]
    if header.split() != ["#version:", "0.2"]:
        raise UserError(f"{codes}, line 1: not subword-nmt codes of version 0.2; give the file that learn-bpe wrote")
    merges = []
    for number, line in enumerate(lines, 2):
        if len(pair := line.strip(" ").split(" ")) == 2:
            merges.append([part.replace("</w>", " ") for part in pair])
        elif line.strip():
            raise UserError(f"{codes}, line {number}: a merge is two units; give the file that learn-bpe wrote")
    # Their glosses are lower-cased for good. The corpora write them in capitals.
    return Vocabulary(pieces, merges, GlossCase(upper=True), space_after=True)


def read_variables(folder: Path) -> dict[str, np.ndarray]:
    """Of the checkpoint that the folder's `checkpoint` file names, else of the latest."""
    prefixes = sorted(
        (path.with_suffix("") for path in folder.glob("*.index")), key=lambda path: natural_order(path.name)
    )
    if not prefixes:
        raise UserError(f"{folder}: has no TensorFlow checkpoint (no .index file); give the folder that holds one")
    pointer = folder / "checkpoint"
    named = re.match(r'.*?"(?:.*/)?(.*)"', read_text(pointer)) if pointer.is_file() else None
    prefix = next((path for path in prefixes if path.name == named[1]), None) if named else prefixes[-1]
    if prefix is None:
        raise UserError(f"{pointer}: names a checkpoint that is not there; correct it, or delete it to take the latest")
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # TensorFlow 2.22 sets an attribute on this function, which NumPy 2.6 has made a built-in.
    stock = np.issubdtype
    with mock.patch.object(np, "issubdtype", lambda first, second: stock(first, second)):
        tensorflow = import_extra("tensorflow", "tensorflow")
    with reading(prefix, "TensorFlow checkpoint"):
        reader = tensorflow.train.load_checkpoint(str(prefix))
        return {
            name: reader.get_tensor(name)
            for name in reader.get_variable_to_shape_map()
            if not _TRAINING_STATE.search(name)
        }


def convert(
    variables: Mapping[str, np.ndarray], parameters: Mapping[str, Any], vocabulary: Vocabulary, where: object
) -> SavedModel:
    scope = parameters.get("scope_name", "transformer") + "/"
    own = {name.removeprefix(scope): value for name, value in variables.items() if name.startswith(scope)}
    modality_layers = len({name.split("/")[1] for name in own if re.match(r"encoder/layer_\d+_st/", name)})
    weights = {}
    for name, value in own.items():
        tensor = torch.tensor(value.T if name.endswith("W_0_0") else value, dtype=torch.float32)
        name = re.sub(
            r"^encoder/layer_(\d+)/", lambda layer: f"shared_encoder.layers.{int(layer[1]) - modality_layers}.", name
        )
        for pattern, replacement in _RENAMED:
            name = re.sub(pattern, replacement, name)
        weights[name] = tensor
    with reading(where, "SLTUNET checkpoint"):
        weights["tags"] = torch.cat([weights.pop("trans"), weights.pop("gloss")])
        for name in [name for name in weights if ".k_map." in name]:
            halves = [weights.pop(name), weights.pop(name.replace("k_map", "v_map"))]
            weights[name.replace("k_map", "key_value")] = torch.cat(halves)
        width = weights["front_end.project.weight"].size(1)
        weights |= {"front_end.mean": torch.zeros(width), "front_end.deviation": torch.ones(width)}
        config = SltunetConfig(
            embed_dim=parameters["hidden_size"],
            ffn_dim=parameters["filter_size"],
            heads=parameters["num_heads"],
            modality_layers=modality_layers,
            shared_layers=parameters["num_encoder_layer"] - modality_layers,
            decoder_layers=parameters["num_decoder_layer"],
        )
    if len(weights["embedding"]) != len(vocabulary):
        raise UserError(
            f"{where}: has {len(weights['embedding']):,} units, but the vocabulary file has {len(vocabulary):,}; "
            "give the --vocab that it was trained with"
        )
    tasks = [Task.SIGN2TEXT, Task.SIGN2GLOSS, Task.GLOSS2TEXT, *([Task.MT] if SPECIALS[3] in vocabulary.pieces else [])]
    ctc_task = Task.SIGN2TEXT if "ctc_head.weight" in weights else None
    search = {task.value: {"lenpen": float(parameters.get("decode_alpha", 1.0))} for task in tasks}
    # It gets no bounds from training, so it searches exactly as the authors' code does.
    card = Card(SltunetArchitecture.name, asdict(config), vocabulary, tasks, ctc_task, SignFormat(width), search=search)
    model = SavedModel(card, weights, str(where))
    model.network()  # refuses a checkpoint with variables too many or too few
    return model


def import_checkpoint(folder: Path, vocab: Path, codes: Path) -> SavedModel:
    settings, vocabulary = read_json(folder / "param.json"), read_vocabulary(vocab, codes)
    return convert(read_variables(folder), settings, vocabulary, folder)
