"""A frozen image encoder of the transformers library, which gives one vector for each frame."""

import json
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from ..batch import Batch
from ..errors import UserError, import_extra
from ..flags import option
from .extractor import Extractor
from .network import Emissions, Sizes

# These say where it came from, or name code to fetch, as an attention implementation may.
_NOT_SETTINGS = ("_name_or_path", "transformers_version", "auto_map", "architectures", "id2label", "label2id", "dtype")


@dataclass
class ImageEncoderConfig:
    encoder_config: str = option("{}", "the encoder's configuration, as JSON")
    encoder_preprocessing: str = option("{}", "its image processor's configuration, as JSON")
    encoder_pooling: str = option(
        "pooler", "what stands for a frame: its pooler's output, its first token, or the mean"
    )
    encoder_width: int = option(0, "width of the features")


def plain_settings(settings: dict[str, Any]) -> dict[str, Any]:
    return {
        name: plain_settings(value) if isinstance(value, dict) else value
        for name, value in settings.items()
        if name not in _NOT_SETTINGS and "implementation" not in name and "quantization" not in name
    }


def build_config(settings: dict[str, Any]) -> Any:
    """Only of a type that transformers itself has."""
    return import_extra("transformers", "transfer").AutoConfig.for_model(**plain_settings(settings))


def build_processor(settings: dict[str, Any]) -> Any:
    transformers = import_extra("transformers", "transfer")
    kind = getattr(transformers, settings["image_processor_type"])
    if not issubclass(kind, transformers.ImageProcessingMixin):
        raise ValueError(f"{kind.__name__} is no image processor")
    if "data_config" in settings:  # timm's, which is saved under another name than it is given by
        return kind(pretrained_cfg=settings["data_config"])
    return kind.from_dict(plain_settings(settings))


def encode(encoder: Any, processor: Any, frames: Tensor) -> Any:
    """From RGB bytes, [frames, height, width, 3]."""
    images = list(frames.permute(0, 3, 1, 2))
    inputs = processor(images=images, return_tensors="pt")
    return encoder(**inputs.to(frames.device))


def pool(output: Any, pooling: str) -> Tensor:
    if pooling == "pooler":
        return output.pooler_output.flatten(1)
    states = output.last_hidden_state
    if states.ndim == 4:  # a convolutional network's map
        return states.mean((2, 3))
    return states[:, 0] if pooling == "first" else states.mean(1)


def drop_pooler(encoder: Any) -> None:
    if getattr(encoder, "pooler", None) is not None:
        encoder.pooler = None


class ImageEncoder(Extractor):
    frames_per_step, context = 1, 0

    def __init__(self, config: ImageEncoderConfig, sizes: Sizes) -> None:
        super().__init__()
        self.width, self.pooling, self.unit_tables = config.encoder_width, config.encoder_pooling, {}
        self.processor = build_processor(json.loads(config.encoder_preprocessing))
        automatic = import_extra("transformers", "transfer").AutoModel
        self.encoder = automatic.from_config(build_config(json.loads(config.encoder_config)), trust_remote_code=False)
        if self.pooling != "pooler":
            drop_pooler(self.encoder)

    def per_frame(self, frames: Tensor) -> Tensor:
        # A copy, since a slice would keep all of the frame's tokens in memory.
        return pool(encode(self.encoder, self.processor, frames), self.pooling).clone()

    def over_time(self, clips: list[Tensor]) -> list[Tensor]:
        return clips

    def emissions(self, batch: Batch) -> Emissions:
        raise UserError("an image encoder knows no glosses; use `sltunet extract`")
