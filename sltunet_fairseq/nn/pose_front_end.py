"""From a pose's points to the model's width: a layer for each part, then convolutions over time."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..errors import UserError
from ..flags import require_at_least, require_rates
from ..skeleton import Skeleton
from .config import PoseConfig
from .dropout import dropout
from .front_end import FrontEnd, neighbours
from .linear import Linear
from .pose_features import LEAST_CONFIDENCE, Points, parts_of
from .runtime import wide_range

KERNEL = 3
STEPS = (1, 2, 4, 8, 16)
PLAIN_CONVOLUTIONS = 2  # after those that halve the length
PART_SHARES = {"hands": 0.6, "body": 0.6, "face": 0.2}  # each layer's width, as a share of the convolutions'


class Block(nn.Module):
    """Outside training, the norm uses stored statistics, so a clip's output does not depend on its batch."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.project, self.norm = Linear(inputs, outputs), nn.BatchNorm1d(outputs)

    def forward(self, x: Tensor) -> Tensor:
        x, norm = self.project(x), self.norm
        measuring = self.training and len(x) > 1  # one step has no variance
        return F.batch_norm(x, norm.running_mean, norm.running_var, norm.weight, norm.bias, measuring).relu()


class PoseFrontEnd(FrontEnd):
    mean: Tensor
    deviation: Tensor
    shoulders: Tensor

    def __init__(self, skeleton: Skeleton, config: PoseConfig, output_width: int) -> None:
        super().__init__()
        self.skeleton, self.step, self.rate, width = skeleton, config.pose_step, config.pose_dropout, config.pose_dim
        self.register_buffer("mean", torch.zeros(skeleton.shape).flatten())
        self.register_buffer("deviation", torch.ones(skeleton.shape).flatten())
        self.register_buffer("shoulders", torch.tensor(skeleton.shoulders, dtype=torch.long), persistent=False)
        self.parts = nn.ModuleDict(parts_of(skeleton))
        self.part_layers, joined = nn.ModuleDict(), 0
        for name, (own, passing) in self._describe(self.mean[None], np.ones(1, dtype=np.int64)).items():
            part_width = max(1, round(PART_SHARES[name] * width))
            self.part_layers[name] = Block(own.size(2), part_width)
            joined += own.size(1) * part_width + passing.size(1)
        self.join = Block(joined, width)
        self.halvings = self.step.bit_length() - 1
        self.convolutions = nn.ModuleList(
            Block(KERNEL * width, width) for _ in range(self.halvings + PLAIN_CONVOLUTIONS)
        )
        self.output = Linear(width, output_width)

    def forward(self, frames: Tensor, lengths: np.ndarray) -> Tensor:
        pieces = []
        with wide_range(frames.device):  # a tracking error can lie far outside the image
            for name, (own, passing) in self._describe(frames, lengths).items():
                encoded = self.part_layers[name](own.flatten(0, 1)).view(len(frames), -1)
                pieces += [encoded, passing.to(encoded.dtype)]
            x = self.join(torch.cat(pieces, dim=1))
        for depth, convolution in enumerate(self.convolutions):
            halves = depth < self.halvings
            around = neighbours(lengths, KERNEL, x.device, stride=2 if halves else 1)
            windows = F.embedding(around, x)  # [steps, KERNEL, width]
            if halves:
                x, lengths = (windows[:, 1] + windows[:, 2]) / 2, -(-lengths // 2)
            x = x + dropout(convolution(windows.flatten(1)), self.rate * self.training)
        return self.output(x)

    def _describe(self, frames: Tensor, lengths: np.ndarray) -> dict[str, tuple[Tensor, Tensor]]:
        with torch.no_grad(), torch.autocast(frames.device.type, enabled=False):
            pose, around = self._in_body_frame(frames.float()), neighbours(lengths, 3, frames.device)
            return {name: part(pose, around) for name, part in self.parts.items()}

    def _in_body_frame(self, frames: Tensor) -> Points:
        """From between the shoulders, or where they are unseen, from the training set's centre."""
        values = frames.unflatten(1, self.skeleton.shape)
        confidence = F.threshold(values[..., -1:], LEAST_CONFIDENCE.get(self.skeleton.layout, 0), 0)
        points = Points(values[..., :-1], confidence)
        # The statistics of poses are the same for every point.
        origin, unit = self.mean[: self.skeleton.dimensions], self.deviation[0]
        if self.skeleton.shoulders:
            shoulders = points.take(self.shoulders)
            origin = torch.where(shoulders.seen.amin(1, keepdim=True) > 0, shoulders.at.mean(1, keepdim=True), origin)
        return Points((points.at - origin) / unit, confidence)


def pose_front_end(config: PoseConfig, skeleton: Skeleton | None, output_width: int) -> PoseFrontEnd | None:
    """None if the options ask for none."""
    require_at_least(0, config, "pose_dim")
    require_rates(config, "pose_dropout")
    if config.pose_step not in (STEPS if config.pose_dim else (1,)):
        raise UserError(f"--pose-step must be one of {STEPS}, and needs --pose-dim; correct it, or leave it out")
    if not config.pose_dim:
        return None
    if skeleton is None:
        raise UserError("--pose-dim needs poses, but these are plain features; prepare them with --pose-layout")
    return PoseFrontEnd(skeleton, config, output_width)
