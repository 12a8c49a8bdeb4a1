"""Vocabulary, subwords and clean-up."""
