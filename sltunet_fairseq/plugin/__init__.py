"""The fairseq layer. Importing it registers the task, models, criterion and optimizer, and applies the patches."""

from . import criterion, models, optimizer, patches, task

__all__ = ["criterion", "models", "optimizer", "task"]

patches.apply()
