"""NVIDIA GPUs."""

from paddle import _lazy
from sampan.cuda import *
from sampan.cuda import __all__ as __all__

__getattr__, __dir__ = _lazy.attach(__name__)
