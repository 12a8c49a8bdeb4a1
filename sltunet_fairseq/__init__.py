"""Sign language translation with fairseq. docs/api.md describes the names below."""

import importlib
import sys
from typing import TYPE_CHECKING, Any

from .errors import UserError

if TYPE_CHECKING:
    from .api.inputs import Line, Segment
    from .api.model import Model, load
    from .api.results import GlossSpan, Translation
    from .api.scoring import score
    from .metrics.scores import Scores
    from .nn.runtime import tune_process
    from .timeline.outputs import write_results

__version__ = "0.2.0"
__all__ = [
    "GlossSpan",
    "Line",
    "Model",
    "Scores",
    "Segment",
    "Translation",
    "UserError",
    "load",
    "score",
    "tune_process",
    "write_results",
]

# Loaded on first use, because `sltunet score` must not wait for torch.
_HOMES = {
    "Model": "api.model",
    "load": "api.model",
    "GlossSpan": "api.results",
    "Translation": "api.results",
    "Line": "api.inputs",
    "Segment": "api.inputs",
    "tune_process": "nn.runtime",
    "write_results": "timeline.outputs",
    "score": "api.scoring",
    "Scores": "metrics.scores",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


# fairseq imports a --user-dir and expects it to register itself. Other programs are spared importing fairseq.
if "fairseq" in sys.modules:
    importlib.import_module(f"{__name__}.plugin")
