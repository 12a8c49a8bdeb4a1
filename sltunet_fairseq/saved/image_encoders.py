"""Image encoders from the Hugging Face Hub, or from a folder in its layout, as extractors of ours."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from ..data.safe_load import reading
from ..data.sign_format import SignFormat
from ..data.timeline import USUAL_RATE
from ..errors import UserError, import_extra
from ..files import looks_like_hub_id
from ..nn.image_encoder import ImageEncoderConfig, build_config, drop_pooler, encode, plain_settings, pool
from ..text.words import WordVocabulary
from .builtin.extractors import ImageEncoderArchitecture
from .card import Card
from .model_files import CARD, SavedModel, load_model


def load_extractor(path: Path) -> SavedModel:
    """One of our extractors, the one that a model carries, or an image encoder by its folder or Hub id."""
    is_hub_id = not path.exists() and looks_like_hub_id(path.as_posix())
    if is_hub_id or ((path / "config.json").is_file() and not (path / CARD).is_file()):
        return import_image_encoder(path.as_posix())
    model = load_model(path)
    return model.extractor or model


def import_image_encoder(name: str, frame_rate: float = USUAL_RATE) -> SavedModel:
    with _quiet_transformers() as transformers, reading(name, "image encoder"):
        settings = _vision_settings(transformers, name)
        processor = _processor(transformers, name)
        encoder, report = transformers.AutoModel.from_pretrained(
            name, config=build_config(settings), trust_remote_code=False, dtype=torch.float32, output_loading_info=True
        )
        _settle_missing_weights(encoder, sorted(report["missing_keys"]), name)
        with torch.no_grad():
            output = encode(encoder.eval(), processor, torch.zeros(1, 224, 224, 3, dtype=torch.uint8))
        pooling = _pooling(encoder, output)
        config = ImageEncoderConfig(
            _as_json(encoder.config.to_json_string(use_diff=False)),
            _as_json(processor.to_json_string()),
            pooling,
            pool(output, pooling).size(1),
        )
    signs = SignFormat(frame_rate=frame_rate)
    card = Card(ImageEncoderArchitecture.name, asdict(config), WordVocabulary([]), [], None, signs)
    return SavedModel(card, encoder.state_dict(prefix="encoder."), name)


@contextmanager
def _quiet_transformers() -> Iterator[Any]:
    """It would list the weights of every head that we leave out."""
    transformers = import_extra("transformers", "transfer")
    logging = transformers.logging
    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield transformers
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()


def _vision_settings(transformers: Any, name: str) -> dict[str, Any]:
    """Of a model that also reads or writes text, such as CLIP, only the image half's."""
    try:
        stated, _ = transformers.PreTrainedConfig.get_config_dict(name)
    except OSError as error:
        if Path(name).exists():
            raise
        raise UserError(
            f"{name}: no such folder, and no such model came from the Hugging Face Hub; check the name and the network"
        ) from error
    if "auto_map" in stated and stated.get("model_type") not in transformers.CONFIG_MAPPING:
        raise UserError(f"{name}: needs code of its own, which is never run; choose a model that transformers knows")
    config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
    settings = (getattr(config, "vision_config", None) or config).to_dict()
    if "mask_ratio" in settings:  # a masked autoencoder would hide most of each frame, at random
        settings["mask_ratio"] = 0.0
    return settings


def _processor(transformers: Any, name: str) -> Any:
    try:
        return transformers.AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
    except OSError as error:
        raise UserError(
            f"{name}: has no preprocessor_config.json to say how it reads images; choose an image encoder that has"
        ) from error


def _settle_missing_weights(encoder: Any, missing: list[str], name: str) -> None:
    """Those would be random. A classifier's checkpoint has no pooler, and we can do without."""
    if needed := [key for key in missing if not key.startswith("pooler.")]:
        raise UserError(f"{name}: has no weights for {needed[0]}; choose a whole image encoder")
    if missing:
        drop_pooler(encoder)


def _pooling(encoder: Any, output: Any) -> str:
    if output.get("pooler_output") is not None:
        return "pooler"
    return "first" if any(name.endswith(("cls_token", "class_embedding")) for name in encoder.state_dict()) else "mean"


def _as_json(settings: str) -> str:
    return json.dumps(plain_settings(json.loads(settings)), sort_keys=True)
