"""Paddle 1.8's dynamic mode."""

from paddle.fluid.dygraph.learning_rate_scheduler import *

__all__ = [name for name in dir() if not name.startswith("_")]
