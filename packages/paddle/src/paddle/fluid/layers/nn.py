"""The layers that Paddle 1.8 keeps in this module."""

from paddle.fluid.layers._learned import *

__all__ = [name for name in dir() if not name.startswith("_")]
