"""How an instruction whose sizes are known would run."""

from __future__ import annotations

import enum
import functools
import operator
from collections.abc import Sequence
from typing import Any

from sampan.core import Tensor
from sampan.core.dispatch import Inference, Op
from sampan.core.dtypes import DType
from sampan.core.inference import Spec
from sampan.kernels import _native
from sampan.static.graph import Instruction, Value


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


def stand_in(value: Value) -> Tensor:
    """Return a tensor with the shape and dtype of ``value``."""
    return zeros(tuple(value.spec.shape), value.spec.dtype)


def stand_ins(op: Op[Any], arguments: Sequence[Any]) -> list[Any]:
    """Return ``arguments`` with a `stand_in` for each Value."""
    return op.map_inputs(lambda value, _: value and stand_in(value), arguments)


def choose(op: Op[Any], arguments: Sequence[Any]) -> tuple[Inference, int]:
    """Validate a call, and return its inference and its Kind, as dispatch finds them."""
    return _native.choose(op, stand_ins(op, arguments))


def is_native(instruction: Instruction, kind: Kind = Kind.KERNEL) -> bool:
    """Return whether a kernel of this kind takes the instruction."""
    op = instruction.op
    return _native.kernel_kind(op.name) == kind and choose(op, instruction.arguments)[1] == kind
