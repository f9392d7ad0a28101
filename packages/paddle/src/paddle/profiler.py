"""Times every op."""

from paddle import _lazy
from sampan.core.profiler import *
from sampan.core.profiler import __all__ as __all__

__getattr__, __dir__ = _lazy.attach(__name__)
