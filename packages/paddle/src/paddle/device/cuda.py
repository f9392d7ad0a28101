"""NVIDIA GPUs."""

from paddle import _lazy
from sampan.core.backends.cuda import *
from sampan.core.backends.cuda import __all__ as __all__

__getattr__, __dir__ = _lazy.attach(__name__)
