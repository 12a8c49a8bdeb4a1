"""fairseq's view of a network."""

from argparse import Namespace
from dataclasses import make_dataclass
from typing import Any, Self

from fairseq import utils
from fairseq.dataclass import FairseqDataclass
from fairseq.models import ARCH_CONFIG_REGISTRY, ARCH_MODEL_NAME_REGISTRY, BaseFairseqModel, register_model

from ..data.prepared import Corpus
from ..errors import UserError
from ..flags import Flags
from ..nn.network import Network
from ..saved.architectures import Architecture, find_architecture, watch_architectures
from ..saved.card import Card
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


def architecture_of(arch: str) -> Architecture:
    """`arch` may also be a size that fairseq's `register_model_architecture` has named."""
    return find_architecture(ARCH_MODEL_NAME_REGISTRY.get(arch, arch))


def architecture_flags(arch: str, user_dir: str | None, preset: str, corpus: Corpus) -> Flags:
    """An architecture's part of a preset, without what a named size sets itself."""
    utils.import_user_module(Namespace(user_dir=user_dir))
    flags, size = architecture_of(arch).preset_flags(preset, corpus), Namespace()
    ARCH_CONFIG_REGISTRY[arch](size)
    return {name: value for name, value in flags.items() if name not in size}


def _register_with_fairseq(architecture: Architecture) -> None:
    name = f"{architecture.name}_flags"
    flags = make_dataclass(name, [], bases=(FairseqDataclass, architecture.config), module=__name__)
    globals()[name] = flags  # so that a configuration can be pickled for spawned processes
    register_model(architecture.name, dataclass=flags)(type(f"{architecture.name}_model", (FairseqNetwork,), {}))


watch_architectures(_register_with_fairseq)
