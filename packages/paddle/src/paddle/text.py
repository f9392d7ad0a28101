"""Decoding of tags."""

from sampan.nn.viterbi import *
from sampan.nn.viterbi import __all__ as __all__
