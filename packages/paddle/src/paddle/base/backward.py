"""Appends backward passes to programs."""

from paddle import _lazy
from sampan.static import append_backward, gradients

__all__ = ["append_backward", "gradients"]

calc_gradient = gradients

__getattr__, __dir__ = _lazy.attach(__name__)
