"""Whole recordings: where their sentences are, and the files that hold timed results."""
