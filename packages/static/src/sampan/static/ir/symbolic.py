"""Symbolic shape inference, through shapes and through the integers computed from them."""

from __future__ import annotations

import operator
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from sampan.core import Tensor, ops
from sampan.core.dispatch.op import Inference, Op
from sampan.core.dispatch.shape_inference import Spec, product
from sampan.core.dispatch.source_location import Location
from sampan.core.dispatch.traits import Trait
from sampan.core.ops.assertions import checked
from sampan.core.ops.binary import clip_op, scale_op
from sampan.core.ops.copy import cast_op
from sampan.core.ops.creation import arange_from_op, full_op
from sampan.core.ops.sizes import scale_size
from sampan.core.symbolic import UndecidedError, greatest, is_known, least
from sampan.static.ir.graph import SCALAR_TYPES, Instruction, Value, is_shape_like, map_dynamic
from sampan.static.ir.variable import Variable

__all__ = ["infer_call", "infer_elements", "signature_of"]

# What the elementwise ops that occur in shape arithmetic do to one symbolic size.
_ELEMENTWISE: dict[Op[Any], Callable[..., Any]] = {
    ops.abs: abs,
    ops.add: operator.add,
    cast_op: lambda x: x,
    ops.clone: lambda x: x,
    ops.floor_divide: operator.floordiv,
    ops.maximum: greatest,
    ops.minimum: least,
    ops.multiply: operator.mul,
    ops.neg: operator.neg,
    ops.remainder: operator.mod,
    scale_op: lambda x, factor, bias: x * factor + bias,
    ops.subtract: operator.sub,
}
# These take all the op's arguments, and are followed only as far as declared sizes decide them.
_ON_NUMBERS: dict[Op[Any], Callable[..., Any]] = {
    clip_op: np.clip,
    scale_size: lambda size, factor: np.int64(size * factor),
}


_INTS = frozenset({int})


def signature_of(op: Op[Any], arguments: Sequence[Any]) -> Hashable | None:
    """Return all that `infer_call` reads of a call on tensors and plain attributes, or None."""
    if op is arange_from_op:
        return None
    parts: list[Any] = [op]
    for each in arguments:
        if isinstance(each, Tensor):
            parts += each._dtype_code, each._dims
        elif type(each) in SCALAR_TYPES or (
            type(each) is tuple and _INTS.issuperset(map(type, each))
        ):
            parts += type(each), each
        else:
            return None
    return tuple(parts)


def _integers_in(operand: Any) -> Any:
    if isinstance(operand, Variable):
        return operand._value.integers()
    return np.array(operand, object) if type(operand) is int else None


def infer_call(op: Op[Any], arguments: Sequence[Any]) -> Inference:
    """Infer a call whose inputs may be Values, and whose attributes may be DynamicInt."""
    given = op.map_inputs(lambda x, _: Variable(x) if isinstance(x, Value) else x, arguments)
    try:
        for at in op.attribute_positions:
            if type(given[at]) not in SCALAR_TYPES:
                given[at] = map_dynamic(lambda dynamic: dynamic.size, given[at])
        inference = op.infer(*given)
    except UndecidedError as error:
        raise UndecidedError(f"{error}\n  {Location.of_caller()}") from None
    if op is arange_from_op:
        bounds = list(map(_integers_in, given[:3]))
        if all(each is not None for each in bounds):
            start, end, step = (each.item() for each in bounds)
            if step != 0:
                count = greatest(-((start - end) // step), 0)
                return inference._replace(outputs=[Spec([count], inference.outputs[0].dtype)])
    return inference


def _elements(instruction: Instruction) -> Any:
    """Return what the op gives, from what is known of its inputs, or else None."""
    op, args = instruction.op, instruction.args
    if op is ops.shape:
        return args.input.shape
    if op is ops.numel:
        return product(args.x.shape)
    if op is checked:
        return args.x.integers()
    if op is full_op:
        return np.full(instruction.outputs[0].spec.shape, args.value, object)
    is_movement = Trait.MOVEMENT in op.traits
    function = _ELEMENTWISE.get(op) or _ON_NUMBERS.get(op)
    if not (is_movement or function) or instruction.dynamic_ints():
        return None
    arrays = [value.integers() for _, value in instruction.operands()]
    if any(array is None for array in arrays):
        return None
    given = op.map_inputs(lambda v, _: v.integers(), instruction.arguments)
    if function is None:
        return op.body(np, *given)
    if op in _ON_NUMBERS:
        return function(*given) if all(is_known(*array.flat) for array in arrays) else None
    try:
        return np.frompyfunc(function, len(arrays), 1)(*arrays)
    except ZeroDivisionError:
        return None


def infer_elements(instruction: Instruction) -> None:
    """Set the ``elements`` of the Values that an instruction writes."""
    outputs = instruction.outputs
    for value in (*instruction.mutates(), *outputs):
        value.elements = None
    if not (outputs and instruction.arguments and all(map(is_shape_like, outputs))):
        return
    if (found := _elements(instruction)) is None:
        return
    for output, each in zip(outputs, found if instruction.returns_list else [found], strict=True):
        elements, limit = np.array(each, object), 256**output.spec.dtype.itemsize // 2
        if all(not is_known(n) or -limit <= n < limit for n in elements.flat):
            output.elements = elements
