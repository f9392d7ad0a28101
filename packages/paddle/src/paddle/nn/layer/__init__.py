"""The layers, where libraries import them from."""

from paddle import _lazy
from paddle.nn.layer import layers, transformer
from sampan.nn import Layer
from sampan.nn.layers import *

__getattr__, __dir__ = _lazy.attach(__name__)
