"""SMKD (Hao et al., 2021) as SLTUNET ships it: a ResNet per frame, temporal convolutions and a BiLSTM."""

from collections.abc import Iterable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_sequence, unpack_sequence

from ..batch import Batch
from ..flags import option, require_at_least, require_choice, training_option
from .extractor import CLOCK, FRAMES_PER_STEP, Extractor, torchvision_models
from .network import Emissions, Output, Sizes

KERNEL, LEFT_FRAMES = 5, 6


@dataclass
class SmkdConfig:
    resnet: str = option("resnet34", "resnet18 or resnet34")
    resnet_stages: int = option(4, "how many of its four stages to use")
    hidden_dim: int = option(1024, "width of the features and of the BiLSTM's output")
    image_size: int = option(224, "side of the crop, in pixels")
    weights: str = training_option("imagenet", "the ResNet's first weights: imagenet, a Hub id, a file, or none")
    flip: float = training_option(0.5, "chance of mirroring a training clip")


def resnet_of(weight_names: Iterable[str]) -> str:
    """ResNet-34 has a third block in its first stage."""
    return "resnet34" if any(name.endswith("layer1.2.conv1.weight") for name in weight_names) else "resnet18"


class Smkd(Extractor):
    context = 12

    def __init__(self, config: SmkdConfig, sizes: Sizes) -> None:
        super().__init__()
        require_choice("resnet", config.resnet, ("resnet18", "resnet34"))
        require_choice("resnet_stages", str(config.resnet_stages), "1234")
        require_at_least(2, config, "hidden_dim", "image_size")
        self.width = width = config.hidden_dim
        self.unit_tables = {"classifier": "gloss"}
        self.backbone = getattr(torchvision_models(), config.resnet)()
        for name in ("fc", *(f"layer{stage + 1}" for stage in range(config.resnet_stages, 4))):
            setattr(self.backbone, name, nn.Identity())
        self.convolutions = nn.ModuleList(
            nn.Conv1d(size, width, KERNEL) for size in (32 << config.resnet_stages, width)
        )
        self.norms = nn.ModuleList(nn.BatchNorm1d(width) for _ in range(2))
        self.lstm = nn.LSTM(width, width // 2, num_layers=2, dropout=0.3, bidirectional=True)
        self.classifier = nn.Parameter(nn.init.xavier_uniform_(torch.empty(sizes.glosses + 1, width), gain=2**0.5))

    def specialise_for_extraction(self) -> None:
        self.backbone.to(memory_format=torch.channels_last)

    def per_frame(self, frames: Tensor) -> Tensor:
        # The frames are channels-last, which is fast. The weights are not: fairseq cannot all-reduce such gradients.
        return self.backbone(frames.permute(0, 3, 1, 2).float().div_(127.5).sub_(1))

    def over_time(self, clips: list[Tensor]) -> list[Tensor]:
        # The first and last frames are repeated so that T frames give ceil(T / 4) steps.
        edges = [(LEFT_FRAMES, LEFT_FRAMES + -len(clip) % FRAMES_PER_STEP) for clip in clips]
        x = [F.pad(clip.T, edge, mode="replicate") for clip, edge in zip(clips, edges, strict=True)]  # [width, frames]
        for convolution, norm in zip(self.convolutions, self.norms, strict=True):
            x = [convolution(clip) for clip in x]
            normalised = norm(torch.cat(x, 1)[None])[0].relu()  # statistics over all clips, and over no padding
            x = [F.max_pool1d(clip, 2) for clip in normalised.split([clip.size(1) for clip in x], 1)]
        return [clip.T for clip in x]

    def forward(self, batch: Batch) -> Output:
        clips, lengths = self.features(batch)
        with torch.autocast(self.device.type, enabled=False):
            recurrent = unpack_sequence(
                self.lstm(pack_sequence([clip.float() for clip in clips], enforce_sorted=False))[0]
            )
        classes = F.normalize(self.classifier, dim=1)
        teacher, student = (
            Emissions(F.linear(torch.cat(states), classes), lengths, CLOCK) for states in (recurrent, clips)
        )
        return Output(None, teacher, student)

    def emissions(self, batch: Batch) -> Emissions:
        emissions = self(batch).emissions
        assert emissions is not None
        return emissions
