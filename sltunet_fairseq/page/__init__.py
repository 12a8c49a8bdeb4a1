"""The local page of `sltunet serve`."""
