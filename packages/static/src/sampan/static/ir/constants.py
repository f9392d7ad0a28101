"""Constant Values, and zeros that stand for tensors whose elements are not needed."""

from __future__ import annotations

import functools
import operator

from sampan.core import Tensor
from sampan.core.dispatch.op import Array, Xp, op
from sampan.core.dispatch.shape_inference import Spec, same_as_first
from sampan.core.dtypes import DType
from sampan.kernels import _native
from sampan.static.ir.graph import Instruction, Value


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


@op(infer=same_as_first, constants=["like"])
def symbolic_zeros(xp: Xp, like: Array) -> Array:
    """Return zeros with the shape and dtype of ``like``, whose values are not needed."""
    return xp.zeros_like(like)
