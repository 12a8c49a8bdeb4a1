"""An architecture owns every decision that is particular to it. No other code asks for its name."""

from collections.abc import Callable, Sequence
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from typing import TYPE_CHECKING, Any

from ..data.prepared import Corpus
from ..data.video_views import VideoView
from ..errors import UserError
from ..flags import Flags
from ..nn.network import Network
from ..tasks import Task
from ..text import AnyVocabulary

if TYPE_CHECKING:
    from .card import Card
    from .model_files import SavedModel

ENTRY_POINTS = "sltunet_fairseq.architectures"  # each names a module that registers an architecture when imported


class Architecture:
    name: str  # after --arch, and in a model's files
    config: type[Any]  # a dataclass of `option` fields, which become flags
    network: type[Any]  # a Network, built as network(config, sizes)
    reads_video = False
    one_task_of: Sequence[Task] = ()  # if it trains one task at a time: those that it can, the preferred first

    def training_tasks(self, asked: list[Task], supported: list[Task]) -> list[Task]:
        """`asked` is what --tasks gives, and `supported` what the data allows."""
        if not self.one_task_of:
            return asked or [task for task in supported if task is not Task.TEXT2GLOSS]
        if len(asked) > 1 or not set(asked) <= set(self.one_task_of):
            choices = ", ".join(self.one_task_of)
            raise UserError(f"--arch {self.name} trains one task at a time; give --tasks one of {choices}")
        return asked or [next((task for task in self.one_task_of if task in supported), self.one_task_of[0])]

    def vocabulary(self, corpus: Corpus) -> AnyVocabulary:
        return corpus.vocabulary

    def new_network(self, card: "Card", corpus: Corpus, sources: Sequence["SavedModel"]) -> Network:
        """With its first weights. It may complete `card`. What fits of `sources`, from --init-from, is copied later."""
        return card.build()

    def preset_flags(self, preset: str, corpus: Corpus) -> Flags:
        """What it adds to a preset's schedule, or changes in it."""
        return {}

    def view(self, config: dict[str, Any]) -> VideoView:
        """How it sees videos, if it reads them."""
        raise NotImplementedError(f"{self.name} reads no videos")


_registered: dict[str, Architecture] = {}
_watchers: list[Callable[[Architecture], None]] = []


def register_architecture[Kind: type[Architecture]](kind: Kind) -> Kind:
    """A class decorator."""
    if kind.name in _registered:
        raise UserError(f"two architectures are named {kind.name}; rename one")
    _registered[kind.name] = architecture = kind()
    for watcher in _watchers:
        watcher(architecture)
    return kind


def watch_architectures(watcher: Callable[[Architecture], None]) -> None:
    """Call `watcher` for each architecture that there is, and for each that is registered later."""
    _watchers.append(watcher)
    for architecture in list(_registered.values()):
        watcher(architecture)
    import_module(".builtin", __package__)


@cache
def load_installed_architectures() -> None:
    for entry_point in entry_points(group=ENTRY_POINTS):
        try:
            import_module(entry_point.module)
        except ImportError as error:
            raise UserError(f"{entry_point.module} does not import ({error}); repair or uninstall it") from error


def find_architecture(name: str, where: object = "--arch") -> Architecture:
    """`name` may come from a file, so it only chooses among what the user has installed or imported."""
    import_module(".builtin", __package__)
    if name not in _registered:
        load_installed_architectures()
    if name not in _registered:
        raise UserError(
            f"{where}: the architecture {name!r} is not among {', '.join(_registered)}; install the package that "
            "registers it, or give its folder with --user-dir"
        )
    return _registered[name]
