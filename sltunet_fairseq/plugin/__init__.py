"""The fairseq layer. Importing it registers the task, models, criterion and optimizer, and applies the mends."""

from . import criterion, mends, models, optimizer, task

__all__ = ["criterion", "models", "optimizer", "task"]

mends.apply()
