"""The fairseq layer. Importing it registers the task, models, criterion and optimizer, and applies the patches."""

from ..saved.architectures import load_installed_architectures
from . import models, optimizer, patches, task
from .criterion import CriterionFlags, SltunetCriterion

__all__ = ["CriterionFlags", "SltunetCriterion", "models", "optimizer", "task"]

patches.apply()
load_installed_architectures()  # last, because an extension imports the names above
