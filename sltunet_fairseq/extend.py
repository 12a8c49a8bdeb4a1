"""The names that an extension builds on. docs/extending.md describes them. None of them needs fairseq."""

from .batch import Batch
from .data.prepared import Corpus
from .flags import Flags, option, training_option
from .nn.config import SltunetConfig
from .nn.front_end import FrontEnd, LinearFrontEnd
from .nn.network import Clock, Decoding, Emissions, Network, Output, Sizes
from .nn.objective import Loss, Objective, ObjectiveConfig
from .nn.sltunet import Sltunet
from .saved.architectures import Architecture, register_architecture
from .saved.builtin.sltunet import SltunetArchitecture
from .tasks import Task

__all__ = [
    "Architecture",
    "Batch",
    "Clock",
    "Corpus",
    "Decoding",
    "Emissions",
    "Flags",
    "FrontEnd",
    "LinearFrontEnd",
    "Loss",
    "Network",
    "Objective",
    "ObjectiveConfig",
    "Output",
    "Sizes",
    "Sltunet",
    "SltunetArchitecture",
    "SltunetConfig",
    "Task",
    "option",
    "register_architecture",
    "training_option",
]
