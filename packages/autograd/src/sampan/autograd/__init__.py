"""Reverse-mode differentiation. Importing it gives Tensor ``backward`` and its hooks."""

from sampan.autograd._backward import backward, grad
from sampan.autograd._hooks import HookHandle

__all__ = ["HookHandle", "backward", "grad"]
