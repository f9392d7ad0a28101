"""Tensors, and the ops on them with their gradient rules."""

from sampan.core import dlpack, flags, ops
from sampan.core.conversion import to_tensor
from sampan.core.dtypes import DType, get_default_dtype, set_default_dtype
from sampan.core.grad_mode import enable_grad, is_grad_enabled, no_grad, set_grad_enabled
from sampan.core.parameter import Parameter
from sampan.core.printing import set_printoptions
from sampan.core.random import get_rng_state, seed, set_rng_state
from sampan.core.scope import DenseTensor, Scope
from sampan.core.shape import Size
from sampan.core.tensor import Tensor, is_tensor

__all__ = [
    "DType",
    "DenseTensor",
    "Parameter",
    "Scope",
    "Size",
    "Tensor",
    "dlpack",
    "enable_grad",
    "flags",
    "get_default_dtype",
    "get_rng_state",
    "is_grad_enabled",
    "is_tensor",
    "no_grad",
    "ops",
    "seed",
    "set_default_dtype",
    "set_grad_enabled",
    "set_printoptions",
    "set_rng_state",
    "to_tensor",
]
