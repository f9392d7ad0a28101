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
from sampan.autograd.saved_tensors import saved_tensors_hooks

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
    "saved_tensors_hooks",
    "vhp",
    "vjp",
]
