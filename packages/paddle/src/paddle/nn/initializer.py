"""The starting values of parameters."""

from paddle import _lazy
from sampan.nn.initializer import *
from sampan.nn.initializer import __all__ as __all__

__getattr__, __dir__ = _lazy.attach(__name__)
