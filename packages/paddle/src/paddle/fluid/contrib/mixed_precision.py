"""Mixed precision for programs."""

from paddle import _lazy
from paddle.static.amp import AutoMixedPrecisionLists, decorate

__all__ = ["AutoMixedPrecisionLists", "decorate"]

__getattr__, __dir__ = _lazy.attach(__name__)
