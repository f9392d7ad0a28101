"""The layers, where libraries import them from."""

from paddle import _lazy
from paddle.nn.layer import layers, transformer
from sampan.nn import Layer
from sampan.nn.layers import *
from sampan.nn.layers import activation
from sampan.nn.layers import batch_norm as norm
from sampan.nn.layers import convolution as conv
from sampan.nn.layers import losses as loss

__getattr__, __dir__ = _lazy.attach(__name__)
