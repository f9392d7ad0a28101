"""The settings of parameters."""

from paddle import _lazy
from sampan.nn import ParamAttr

__all__ = ["ParamAttr"]

__getattr__, __dir__ = _lazy.attach(__name__)
