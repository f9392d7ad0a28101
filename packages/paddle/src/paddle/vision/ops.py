"""The functions and layers of detectors."""

from paddle import _layer_methods, _lazy
from sampan.vision.ops import *
from sampan.vision.ops import __all__ as __all__

__getattr__, __dir__ = _lazy.attach(__name__)
