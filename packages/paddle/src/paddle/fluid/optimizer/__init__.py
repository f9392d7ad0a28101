"""Paddle 1.8's optimizers."""

from paddle import _lazy
from paddle.fluid.optimizer._averaging import *
from paddle.fluid.optimizer._base import Optimizer
from paddle.fluid.optimizer._rules import *
from sampan.static import RecomputeOptimizer

__all__ = [name for name in dir() if not name.startswith("_")]

__getattr__, __dir__ = _lazy.attach(__name__)
