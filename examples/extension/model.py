"""SLTUNET behind a front end that shortens time fourfold."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from sltunet_fairseq import extend


@dataclass
class PooledConfig(extend.SltunetConfig):
    pooling: str = extend.option("mean", "how four steps become one: mean or amax")


class PoolingFrontEnd(extend.LinearFrontEnd):
    step = 4  # batches and gloss spans follow this

    def __init__(self, feature_width: int, config: PooledConfig) -> None:
        super().__init__(feature_width, config)
        self.pooling = config.pooling

    def forward(self, frames: Tensor, lengths: np.ndarray) -> Tensor:
        x = super().forward(frames, lengths)
        # The clips lie end to end, and no pool may reach from one into the next.
        pools = self.output_lengths(lengths)
        firsts = np.cumsum(pools) - pools
        pool = np.concatenate([first + np.arange(n) // self.step for first, n in zip(firsts, lengths, strict=True)])
        index = torch.from_numpy(pool).to(x.device)[:, None].expand_as(x)
        return x.new_zeros(pools.sum(), x.size(1)).scatter_reduce(0, index, x, self.pooling, include_self=False)


class PooledSltunet(extend.Sltunet):
    def make_front_end(self, sizes: extend.Sizes) -> extend.FrontEnd:
        return PoolingFrontEnd(sizes.signs.width, self.config)


@extend.register_architecture
class PooledArchitecture(extend.SltunetArchitecture):
    name = "pooled_sltunet"
    config = PooledConfig
    network = PooledSltunet
