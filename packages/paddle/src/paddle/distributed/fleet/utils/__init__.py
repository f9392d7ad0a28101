"""Recomputing, and helpers for kinds of parallelism."""

from paddle import _lazy
from sampan.autograd import recompute

__all__ = ["recompute"]

__getattr__, __dir__ = _lazy.attach(__name__)
