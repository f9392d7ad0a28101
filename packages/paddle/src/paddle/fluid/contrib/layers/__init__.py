"""Paddle 1.8's extra layers."""

from paddle import _lazy
from paddle.fluid.contrib.layers.metric_op import *
from paddle.fluid.contrib.layers.nn import *
from paddle.fluid.contrib.layers.rnn_impl import *

__all__ = [name for name in dir() if not name.startswith("_")]

__getattr__, __dir__ = _lazy.attach(__name__)
