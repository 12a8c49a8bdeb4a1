"""An extension of sltunet_fairseq. Importing it registers all that it adds; docs/extending.md walks through it."""

from . import model, training

__all__ = ["model", "training"]
