"""Scores, their protocols and their uncertainty. Nothing here imports torch."""
