"""Mixed precision for programs."""

from paddle.static.amp import AutoMixedPrecisionLists, decorate

__all__ = ["AutoMixedPrecisionLists", "decorate"]
