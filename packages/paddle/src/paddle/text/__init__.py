"""Datasets of text, and the decoding of tags."""

from paddle import _layer_methods, _lazy
from paddle.text import datasets
from paddle.text.datasets import *
from sampan.nn import viterbi as _viterbi
from sampan.nn.viterbi import *

__all__ = list(datasets.__all__)
__all__ += _viterbi.__all__

__getattr__, __dir__ = _lazy.attach(__name__)
