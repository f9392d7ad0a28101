"""How an instruction would run, and the constants that stand for tensors."""

from __future__ import annotations

import enum
import functools
import operator

from sampan.core import Tensor
from sampan.core.dispatch.shape_inference import Spec
from sampan.core.dtypes import DType
from sampan.kernels import _native
from sampan.static.ir.graph import Instruction, Value


class Kind(enum.IntEnum):
    """What computes a call."""

    BODY = 0
    KERNEL = 1
    VIEW = 2
    ELEMENTWISE = 3
    """A kernel that can also be a link of `elementwise_chain`."""


@functools.lru_cache(maxsize=1024)
def zeros(shape: tuple[int, ...], dtype: DType) -> Tensor:
    """Return zeros that take no memory."""
    tensor: Tensor = _native.shared_zeros(shape, dtype.code)
    return tensor


def constant(tensor: Tensor) -> Value:
    """Return a Value that is always ``tensor``."""
    return Value("constant", Spec(tensor._shape, tensor.dtype), tensor)


def evaluate(instruction: Instruction) -> list[Value]:
    """Return the outputs of an instruction that reads only constants."""
    result = instruction.op(*instruction.bind(operator.attrgetter("constant")))
    return list(map(constant, result if instruction.returns_list else [result]))
