"""The names of Paddle 1.8's compiled module."""

from paddle.base.core import (
    CPUPlace,
    CUDAPinnedPlace,
    CUDAPlace,
    EnforceNotMet,
    Place,
    Scope,
    VarDesc,
    get_cuda_device_count,
    is_compiled_with_cuda,
)
from paddle.base.core import DenseTensor as LoDTensor
from paddle.base.core import DenseTensor as Tensor
from paddle.base.core import __unittest_throw_exception__ as __unittest_throw_exception__
from sampan.core import Tensor as VarBase

__all__ = [
    "CPUPlace",
    "CUDAPinnedPlace",
    "CUDAPlace",
    "EOFException",
    "EnforceNotMet",
    "LoDTensor",
    "Place",
    "Scope",
    "Tensor",
    "VarBase",
    "VarDesc",
    "get_cuda_device_count",
    "is_compiled_with_cuda",
]


class EOFException(Exception):
    """The end of a program's data, which old training loops catch."""
