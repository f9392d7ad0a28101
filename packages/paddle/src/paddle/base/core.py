"""The names of Paddle's compiled module."""

from sampan.core import DenseTensor, Scope
from sampan.core import DType as DataType
from sampan.core.places import CPUPlace, CUDAPinnedPlace, CUDAPlace, Place, is_compiled_with_cuda

__all__ = [
    "CPUPlace",
    "CUDAPinnedPlace",
    "CUDAPlace",
    "DataType",
    "DenseTensor",
    "Place",
    "Scope",
    "is_compiled_with_cuda",
]
