"""Decoding of tags."""

from paddle import _layer_methods, _lazy
from sampan.nn.viterbi import *
from sampan.nn.viterbi import __all__ as __all__

__getattr__, __dir__ = _lazy.attach(__name__)
