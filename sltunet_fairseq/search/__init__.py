"""Beam search and sampling, over any model, in plain PyTorch."""
