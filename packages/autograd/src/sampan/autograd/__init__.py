"""Reverse-mode differentiation. Importing it gives Tensor ``backward`` and its hooks."""

from sampan.autograd.engine import backward, grad
from sampan.autograd.functional import (
    batch_hessian,
    batch_jacobian,
    hessian,
    jacobian,
    jvp,
    vhp,
    vjp,
)
from sampan.autograd.hooks import HookHandle
from sampan.autograd.py_layer import PyLayer, PyLayerContext
from sampan.autograd.recompute import recompute

__all__ = [
    "HookHandle",
    "PyLayer",
    "PyLayerContext",
    "backward",
    "batch_hessian",
    "batch_jacobian",
    "grad",
    "hessian",
    "jacobian",
    "jvp",
    "recompute",
    "vhp",
    "vjp",
]
