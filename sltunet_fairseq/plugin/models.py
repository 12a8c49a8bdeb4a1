"""fairseq's view of a network."""

from dataclasses import dataclass
from typing import Any, Self

from fairseq.dataclass import FairseqDataclass
from fairseq.models import BaseFairseqModel, register_model

from ..errors import UserError
from ..nn.config import SltunetConfig
from ..nn.network import Network
from ..saved.card import Card


class FairseqNetwork(BaseFairseqModel):
    def __init__(self, network: Network, card: Card, where: str = "this model") -> None:
        super().__init__()
        self.network, self.card, self.where = network, card, where
        self.training = network.training

    @classmethod
    def build_model(cls, cfg: Any, task: Any) -> "FairseqNetwork":
        raise UserError(f"--arch {cfg._name} needs --task sltunet")  # that task builds it

    def half(self) -> Self:
        return self  # weights stay fp32; half precision is autocast

    def train(self, mode: bool = True) -> Self:
        return self if mode == self.training else super().train(mode)  # fairseq calls this at every update

    def set_num_updates(self, num_updates: int) -> None:
        """fairseq's would visit every module, for nothing."""

    def prepare_for_inference_(self, cfg: Any) -> None:
        self.eval()


@dataclass
class SltunetFlags(FairseqDataclass, SltunetConfig):
    pass


@register_model("sltunet", dataclass=SltunetFlags)
class SltunetModel(FairseqNetwork):
    pass
