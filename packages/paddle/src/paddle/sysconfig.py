"""Where the headers of custom operators are."""

from paddle import _lazy
from sampan.extension import get_include

__all__ = ["get_include"]

__getattr__, __dir__ = _lazy.attach(__name__)
