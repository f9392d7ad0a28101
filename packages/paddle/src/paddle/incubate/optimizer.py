"""Wrappers around optimizers."""

from sampan.static import RecomputeOptimizer

__all__ = ["RecomputeOptimizer"]
