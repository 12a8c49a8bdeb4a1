"""What fairseq needs before any `--user-dir` can be loaded: it is archived, and Python and torch have moved on.

`sltunet_fairseq.pth` calls `install` in every process of the environment, spawned ones included. So this module imports
nothing that Python has not loaded by then, and acts only when one of the modules in `_ADAPTED` is imported. fairseq's
files stay as they are. What the plugin changes once it is loaded is in `sltunet_fairseq/plugin/patches.py`.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from typing import Any

    Execute = Callable[[Any], None]


def _read_optional_types(execute: "Execute", module: "Any") -> None:
    """fairseq knows an optional flag by its type's printed form, and Python 3.14 prints `str | None`."""
    from typing import get_args

    execute(module)
    stock = module.interpret_dc_type
    module.interpret_dc_type = lambda kind: get_args(kind)[0] if type(None) in get_args(kind) else stock(kind)


def _leave_unscripted(execute: "Execute", module: "Any") -> None:
    """torch 2.16 has no `torch.jit.script`. These functions run as plain Python too."""
    import torch

    names = vars(torch.jit)
    stock = names.get("script")
    names["script"] = lambda function: function
    try:
        execute(module)
    finally:
        del names["script"]
        if stock:
            names["script"] = stock


def _keep_log_level(execute: "Execute", module: "Any") -> None:
    """This model switches on debug logging for the whole process."""
    import logging

    execute(module)
    if logging.root.level == logging.DEBUG:
        logging.root.setLevel(os.environ.get("LOGLEVEL", "INFO").upper())


def _accept_hydras_help(execute: "Execute", module: "Any") -> None:
    """Hydra 1.3.2, which fairseq pins, has a help text that is no string. Python 3.14's argparse refuses it."""
    import argparse
    import warnings
    from types import SimpleNamespace

    from hydra._internal import utils

    class Parser(argparse.ArgumentParser):
        def add_argument(self, *names: "Any", **options: "Any") -> "Any":
            if not isinstance(options.get("help", ""), str):
                options["help"] = "Install or uninstall shell completion"
            return super().add_argument(*names, **options)

    vars(utils)["argparse"] = SimpleNamespace(**vars(argparse) | {"ArgumentParser": Parser})
    warnings.filterwarnings("ignore", r"(?s).*(hydra\.cc|version_base)")  # advice to fairseq's authors, not to users
    execute(module)


def _find_installed_user_dirs(execute: "Execute", module: "Any") -> None:
    """fairseq misses a `--user-dir` that is installed as editable, and refuses one that is imported already."""
    from importlib import import_module
    from importlib.util import find_spec
    from types import SimpleNamespace

    execute(module)
    stock = module.import_user_module

    def import_user_module(args: "Any") -> None:
        if not (folder := getattr(args, "user_dir", None)):
            return
        if "sltunet_fairseq" in sys.modules:  # it may have come before fairseq, and so registered nothing
            import_module("sltunet_fairseq.plugin")
        name = os.path.basename(os.path.abspath(folder))
        if folder.isidentifier() and not os.path.exists(folder) and (spec := find_spec(folder)):
            folder = next(iter(spec.submodule_search_locations or ()), folder)
        imported_from = getattr(sys.modules.get(name), "__path__", ())
        if os.path.realpath(folder) not in map(os.path.realpath, imported_from):
            stock(SimpleNamespace(user_dir=folder))

    module.import_user_module = import_user_module


def _load_user_dir_first(execute: "Execute", module: "Any") -> None:
    """`fairseq-hydra-train` starts its processes before it loads the plugin, which decides how to start them."""
    execute(module)
    stock = module.add_defaults

    def add_defaults(cfg: "Any") -> None:
        sys.modules["fairseq.utils"].import_user_module(cfg.common)
        stock(cfg)

    module.add_defaults = add_defaults


def _pause_collector(execute: "Execute", module: "Any") -> None:
    """A command's imports make a million objects that live on, and collecting among them is a third of its start."""
    import atexit
    import gc

    atexit.register(gc.unfreeze)  # else Triton reports at the end that its objects have leaked
    gc.disable()
    try:
        execute(module)
    finally:
        gc.freeze()
        gc.enable()


_ADAPTED = {
    "fairseq.dataclass.utils": _read_optional_types,
    "fairseq.models.model_utils": _leave_unscripted,
    "fairseq.models.wav2vec.wav2vec2_classification": _keep_log_level,
    "fairseq_cli.hydra_train": _accept_hydras_help,
    "fairseq.utils": _find_installed_user_dirs,
    "fairseq.dataclass.initialize": _load_user_dir_first,
    **{f"fairseq_cli.{name}": _pause_collector for name in ("train", "generate", "validate", "interactive")},
}


class _Finder:
    @staticmethod
    def find_spec(name: str, path: "Sequence[str] | None", target: object = None) -> "ModuleSpec | None":
        if name not in _ADAPTED:
            return None
        from importlib.machinery import PathFinder

        spec: Any = PathFinder.find_spec(name, path)
        if spec:
            execute = spec.loader.exec_module
            spec.loader.exec_module = lambda module: _ADAPTED[name](execute, module)
        return spec


def install() -> None:
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)
