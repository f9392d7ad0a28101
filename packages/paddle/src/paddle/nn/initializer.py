"""The starting values of parameters."""

from paddle import _lazy
from sampan.nn.initializer import *
from sampan.nn.initializer import __all__ as __all__

_OLD = "Constant MSRA Normal NumpyArray TruncatedNormal Uniform Xavier"

__getattr__, __dir__ = _lazy.attach(
    __name__, {f"{name}Initializer": "paddle.fluid.initializer" for name in _OLD.split()}
)
