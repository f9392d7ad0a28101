"""Reverse-mode differentiation. Importing it gives Tensor ``backward`` and its hooks."""

from sampan.autograd._backward import backward, grad
from sampan.autograd._functional import (
    batch_hessian,
    batch_jacobian,
    hessian,
    jacobian,
    jvp,
    vhp,
    vjp,
)
from sampan.autograd._hooks import HookHandle
from sampan.autograd._py_layer import PyLayer, PyLayerContext
from sampan.autograd._recompute import recompute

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
