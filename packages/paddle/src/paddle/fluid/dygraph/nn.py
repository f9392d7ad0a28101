"""Paddle 1.8's layer classes."""

from paddle import _lazy
from paddle.fluid.dygraph._convolution import *
from paddle.fluid.dygraph._dense import *
from paddle.fluid.dygraph._losses import *
from paddle.fluid.dygraph._normalization import *
from paddle.fluid.dygraph._sequences import *

__getattr__, __dir__ = _lazy.attach(__name__)
