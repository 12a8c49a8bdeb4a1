"""The models and their losses, in plain PyTorch."""
