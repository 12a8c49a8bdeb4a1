"""The architectures that come with the package. Importing this registers them."""

from . import extractors, sltunet, vl_transfer

__all__ = ["extractors", "sltunet", "vl_transfer"]
