"""Paddle 1.8's layer classes."""

from paddle.fluid.dygraph._convolution import *
from paddle.fluid.dygraph._dense import *
from paddle.fluid.dygraph._losses import *
from paddle.fluid.dygraph._normalization import *
