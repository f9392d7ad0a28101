"""Every built-in layer, a family to a module."""

from typing import TYPE_CHECKING

from sampan.nn.layers.activation import *
from sampan.nn.layers.attention import *
from sampan.nn.layers.container import *
from sampan.nn.layers.conv import *
from sampan.nn.layers.decoding import *
from sampan.nn.layers.distance import *
from sampan.nn.layers.dropout import *
from sampan.nn.layers.embedding import *
from sampan.nn.layers.linear import *
from sampan.nn.layers.loss import *
from sampan.nn.layers.norm import *
from sampan.nn.layers.padding import *
from sampan.nn.layers.pooling import *
from sampan.nn.layers.rnn import *
from sampan.nn.layers.rnn_cells import *
from sampan.nn.layers.transformer import *
from sampan.nn.layers.vision import *

# Type checkers cannot follow this, and read the star imports instead.
if not TYPE_CHECKING:
    __all__ = sorted(name for name, value in globals().items() if callable(value))
