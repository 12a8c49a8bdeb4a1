"""Trained models on disk: checkpoints, exported folders and the authors' checkpoints. None of it needs fairseq."""
