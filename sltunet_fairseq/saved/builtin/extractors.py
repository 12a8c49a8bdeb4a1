"""The networks that give features: those that learn Sign2Gloss from video, and frozen image encoders."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ...data.prepared import Corpus
from ...data.video_views import PlainView, S3dView, SmkdView, VideoView
from ...errors import UserError
from ...flags import Flags
from ...nn.image_encoder import ImageEncoder, ImageEncoderConfig
from ...nn.network import Network
from ...nn.s3d import S3d, S3dConfig
from ...nn.smkd import Smkd, SmkdConfig, resnet_of
from ...tasks import Task
from ...text.words import WordVocabulary
from ..architectures import Architecture, register_architecture
from ..pretrained import load_backbone, read_weights

if TYPE_CHECKING:
    from ..card import Card
    from ..model_files import SavedModel


class ExtractorArchitecture(Architecture):
    reads_video = True
    one_task_of = (Task.SIGN2GLOSS,)
    untrained_note: str  # what its features lack when it has only its first weights

    def vocabulary(self, corpus: Corpus) -> WordVocabulary:
        return WordVocabulary.of_glosses(corpus.split("train").columns.get("gloss", ()))

    def new_network(self, card: "Card", corpus: Corpus, sources: Sequence["SavedModel"]) -> Network:
        return card.build() if sources else self.with_first_weights(card)

    def with_first_weights(self, card: "Card") -> Network:
        network, name = card.build(), self.weights_name(card.config)
        if name != "none":
            load_backbone(network.get_submodule("backbone"), read_weights(name), name)
        return network

    def weights_name(self, config: dict[str, Any]) -> str:
        return config["weights"]

    def config_for(self, weights: str | None) -> Any:
        """The options that go with these first weights."""
        return self.config(weights=weights) if weights else self.config()

    def preset_flags(self, preset: str, corpus: Corpus) -> Flags:
        return {"sum_tokens": True, "ctc_weight": 1}


@register_architecture
class SmkdArchitecture(ExtractorArchitecture):
    name = "smkd"
    config = SmkdConfig
    network = Smkd
    untrained_note = "its temporal convolutions are random"

    def weights_name(self, config: dict[str, Any]) -> str:
        return f"timm/{config['resnet']}.a1_in1k" if config["weights"] == "imagenet" else config["weights"]

    def config_for(self, weights: str | None) -> SmkdConfig:
        config = super().config_for(weights)
        if config.weights not in ("imagenet", "none"):
            config.resnet = resnet_of(read_weights(config.weights))
        return config

    def view(self, config: dict[str, Any]) -> VideoView:
        return SmkdView(config["image_size"], config["flip"])


@register_architecture
class S3dArchitecture(ExtractorArchitecture):
    name = "s3d"
    config = S3dConfig
    network = S3d
    untrained_note = "it has seen no signing"

    def view(self, config: dict[str, Any]) -> VideoView:
        return S3dView(config["image_size"])


@register_architecture
class ImageEncoderArchitecture(Architecture):
    name = "image_encoder"
    config = ImageEncoderConfig
    network = ImageEncoder
    reads_video = True

    def training_tasks(self, asked: list[Task], supported: list[Task]) -> list[Task]:
        raise UserError("an image encoder stays frozen; use `sltunet extract`, and train on its features")

    def view(self, config: dict[str, Any]) -> VideoView:
        return PlainView()
