"""Our networks, and pretrained image encoders, as extractors."""

import torch
from torch import Tensor

from ..data.video_views import StridedView, VideoView
from ..errors import UserError
from ..nn.extractor import Extractor
from ..saved.model_files import SavedModel

STRETCH = 256  # frames whose features are finished at a time


class NetworkExtractor:
    def __init__(self, model: SavedModel, device: torch.device | str = "cpu") -> None:
        network, signs = model.network(), model.card.signs
        if not isinstance(network, Extractor):
            raise UserError(
                f"{model.where}: is no extractor; give a model of --arch smkd or s3d, or a pretrained image encoder"
            )
        network.specialise_for_extraction()
        self.network, self._model = network.to(device), model
        self.width, self.frame_rate, self.device = network.width, signs.frame_rate, str(device)
        self.frames_per_step = network.frames_per_step * signs.stride
        self.view: VideoView = StridedView(model.card.view(), signs.stride)

    @property
    def digest(self) -> str:
        return self._model.digest

    def begin(self) -> "_NetworkStream":
        return _NetworkStream(self.network)


class _NetworkStream:
    """Each frame's values are held only until the features that depend on them are out."""

    def __init__(self, network: Extractor) -> None:
        self._network = network
        self._held: list[Tensor] = []
        self._context_held = 0  # the first of the held frames, whose own features are out

    def add(self, frames: Tensor) -> Tensor:
        self._held.append(self._per_frame(frames))
        context, step = self._network.context, self._network.frames_per_step
        count = sum(map(len, self._held))
        if count < self._context_held + STRETCH + context:
            return torch.empty(0, self._network.width)
        ready = (count - context) // step * step
        features = self.finish()[: (ready - self._context_held) // step]
        self._held, self._context_held = [torch.cat(self._held)[ready - context :]], context
        return features

    def finish(self) -> Tensor:
        (features,) = self._network.over_time([torch.cat(self._held)])
        return features[self._context_held // self._network.frames_per_step :]

    def _per_frame(self, frames: Tensor) -> Tensor:
        """Slowing a clip down repeats frames, and each is computed once."""
        is_new = torch.ones(len(frames), dtype=torch.bool, device=frames.device)
        is_new[1:] = (frames[1:] != frames[:-1]).flatten(1).any(1)
        return self._network.per_frame(frames[is_new])[is_new.cumsum(0) - 1]
