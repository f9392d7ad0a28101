"""Optimizers that Paddle keeps apart from its stable API."""

from paddle import _lazy
from paddle.incubate.optimizer.gradient_merge import GradientMergeOptimizer
from paddle.static._averaging import ModelAverage
from sampan.optimizer import LBFGS, LookAhead
from sampan.static import RecomputeOptimizer

__all__ = ["LBFGS", "GradientMergeOptimizer", "LookAhead", "ModelAverage", "RecomputeOptimizer"]

__getattr__, __dir__ = _lazy.attach(__name__, {"LarsMomentumOptimizer": "paddle.fluid.optimizer"})
