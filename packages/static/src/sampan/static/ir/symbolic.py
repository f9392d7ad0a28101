"""Carries symbolic sizes through a graph: in shapes, and in the integers computed from them."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sampan.core.dispatch.op import Inference, Op
from sampan.core.dispatch.shape_inference import Spec, product
from sampan.core.dispatch.source_location import Location
from sampan.core.symbolic import UndecidedError, greatest, is_known, least
from sampan.static.ir.graph import Instruction, Value, can_follow, map_dynamic
from sampan.static.ir.variable import Variable

__all__ = ["follow_elements", "infer_call"]

# Ops that only move or repeat elements, so that their bodies work on arrays of sizes.
_MOVES = frozenset(
    {"concat", "expand", "flatten", "reshape", "slice", "split", "squeeze", "unsqueeze"}
)
_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    "abs": abs,
    "add": operator.add,
    "cast": lambda x: x,
    "clone": lambda x: x,
    "floor_divide": operator.floordiv,
    "maximum": greatest,
    "minimum": least,
    "multiply": operator.mul,
    "neg": operator.neg,
    "remainder": operator.mod,
    "scale": lambda x, factor, bias: x * factor + bias,
    "subtract": operator.sub,
}


def infer_call(op: Op[Any], arguments: Sequence[Any]) -> Inference:
    """Infer a call whose inputs may be Values, and whose attributes may be DynamicInt."""
    given = op.map_inputs(lambda x, _: Variable(x) if isinstance(x, Value) else x, arguments)
    try:
        inference = op.infer(*map_dynamic(lambda dynamic: dynamic.size, tuple(given)))
    except UndecidedError as error:
        raise UndecidedError(f"{error}\n  {Location.of_caller()}") from None
    if op.name == "arange_from":
        bounds = [x._value.integers() if isinstance(x, Variable) else None for x in given[:3]]
        if all(each is not None for each in bounds):
            start, end, step = (each.item() for each in bounds)  # type: ignore[union-attr]
            if step != 0:
                count = greatest(-((start - end) // step), 0)
                return inference._replace(outputs=[Spec([count], inference.outputs[0].dtype)])
    return inference


def _elements(instruction: Instruction) -> Any:
    """Return what the op gives, from what is known of its inputs, or else None."""
    op, first = instruction.op, instruction.arguments[0]
    if op.name in ("shape", "numel"):
        return first.shape if op.name == "shape" else product(first.shape)
    if op.name == "checked":
        return first.integers()
    if op.name == "full":
        return np.full(instruction.outputs[0].spec.shape, instruction.arguments[1], object)
    if not (op.name in _MOVES or op.name in _ELEMENTWISE) or instruction.dynamic_ints():
        return None
    arrays = [value.integers() for _, value in instruction.operands()]
    if any(array is None for array in arrays):
        return None
    if op.name in _MOVES:
        return op.body(np, *op.map_inputs(lambda v, _: v.integers(), instruction.arguments))
    try:
        return np.frompyfunc(_ELEMENTWISE[op.name], len(arrays), 1)(*arrays)
    except ZeroDivisionError:
        return None


def follow_elements(instruction: Instruction) -> None:
    """Set the ``elements`` of the Values that an instruction writes."""
    outputs = instruction.outputs
    for value in (*instruction.mutates(), *outputs):
        value.elements = None
    if not (outputs and instruction.arguments and all(map(can_follow, outputs))):
        return
    if (found := _elements(instruction)) is None:
        return
    for output, each in zip(outputs, found if instruction.returns_list else [found], strict=True):
        elements, limit = np.array(each, object), 256**output.spec.dtype.itemsize // 2
        if all(not is_known(n) or -limit <= n < limit for n in elements.flat):
            output.elements = elements
