"""Appends backward passes to programs."""

from sampan.static import append_backward, gradients

__all__ = ["append_backward", "gradients"]

calc_gradient = gradients
