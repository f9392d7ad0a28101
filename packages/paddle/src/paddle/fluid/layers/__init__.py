"""Paddle 1.8's layer functions."""

from paddle.fluid.layers.io import *
from paddle.fluid.layers.nn import *

__all__ = [name for name in dir() if not name.startswith("_")]
