"""Paddle 1.8's extras."""

from paddle import _lazy
from paddle.fluid.contrib.extend_optimizer import *
from paddle.fluid.contrib.layers import *
from paddle.fluid.contrib.memory_usage_calc import *
from paddle.fluid.contrib.op_frequence import *
from paddle.fluid.contrib.reader import *

__getattr__, __dir__ = _lazy.attach(__name__)
