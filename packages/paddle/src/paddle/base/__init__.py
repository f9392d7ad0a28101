"""Paddle's low-level names."""

from paddle.base import core
from paddle.base.core import (
    CPUPlace,
    CUDAPinnedPlace,
    CUDAPlace,
    DenseTensor,
    Scope,
    is_compiled_with_cuda,
)
from sampan.core import unique_name

__all__ = [
    "CPUPlace",
    "CUDAPinnedPlace",
    "CUDAPlace",
    "DenseTensor",
    "Scope",
    "Tensor",
    "core",
    "is_compiled_with_cuda",
    "unique_name",
]

Tensor = DenseTensor
