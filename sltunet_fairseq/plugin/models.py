"""fairseq's view of a network."""

from dataclasses import make_dataclass
from typing import Any, Self

from fairseq.dataclass import FairseqDataclass
from fairseq.models import BaseFairseqModel, register_model

from ..errors import UserError
from ..nn.network import Network
from ..saved.card import ARCHITECTURES, Card
from .optimizer import PEAK_RATE


class FairseqNetwork(BaseFairseqModel):
    def __init__(self, network: Network, card: Card, where: str = "this model") -> None:
        super().__init__()
        self.network, self.card, self.where = network, card, where
        self.training = network.training
        network.train(self.training)
        for parameter, rate in network.peak_learning_rates().items():
            setattr(parameter, PEAK_RATE, rate)  # fairseq hands the optimizer nothing but parameters

    @classmethod
    def build_model(cls, cfg: Any, task: Any) -> "FairseqNetwork":
        raise UserError(f"--arch {cfg._name} needs --task sltunet")  # that task builds it

    def __repr__(self) -> str:
        return f"{self.card.arch} {self.card.config}"  # fairseq logs this; torch's own is 200 lines

    def half(self) -> Self:
        return self  # weights stay fp32; half precision is autocast

    def train(self, mode: bool = True) -> Self:
        return self if mode == self.training else super().train(mode)  # fairseq calls this at every update

    def set_num_updates(self, num_updates: int) -> None:
        """fairseq's would visit every module, for nothing."""

    def prepare_for_inference_(self, cfg: Any) -> None:
        self.eval()


for _name, (_config, _) in ARCHITECTURES.items():
    _flags = make_dataclass(
        f"{_config.__name__}Flags", [], bases=(FairseqDataclass, _config), namespace={"__module__": __name__}
    )
    globals()[_flags.__name__] = _flags  # so that a configuration can be pickled for spawned processes
    register_model(_name, dataclass=_flags)(type(f"{_config.__name__}Model", (FairseqNetwork,), {}))
