"""Adds one of ONNX's ops, in the form that the opset gives it and on dtypes that runtimes take."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from sampan.core import DType, Tensor, ops
from sampan.core.arguments import as_operand
from sampan.core.dispatch.shape_inference import Spec
from sampan.inference.onnx.exporter import (
    UnsupportedError,
    exporter,
    literal,
    result_spec,
)
from sampan.inference.onnx.nodes import Node
from sampan.inference.onnx.schema import OPSETS, OpsetTooOldError, schema_of
from sampan.static.ir.graph import Value
from sampan.static.ir.variable import Variable

# Runtimes compute on few dtypes, though they can move elements of any.
_WIDER = dict.fromkeys([DType.BOOL, DType.UINT8, DType.INT8, DType.INT16], DType.INT32) | {
    DType.BFLOAT16: DType.FLOAT32
}
_ANY_DTYPE = {
    *("And", "Cast", "Compress", "Concat", "DequantizeLinear", "Gather", "GatherElements"),
    *("GatherND", "Identity", "NonZero", "Not", "Or", "QuantizeLinear", "Reshape", "Shape"),
    *("Slice", "Split", "Squeeze", "Transpose", "Unsqueeze", "Xor"),
}
_ATTRIBUTES: dict[str, Callable[[Any], Any]] = {
    "INT": operator.index,
    "INTS": lambda items: tuple(map(operator.index, items)),
    "FLOAT": float,
    "STRING": str,
    "STRINGS": tuple,
}


def scalar(number: Any) -> Any:
    """Return an attribute's number, or a 0-D tensor if only a run can tell it."""
    return as_operand(number) if hasattr(number, "_as_operand") else number


def vector(items: Iterable[Any]) -> Tensor:
    """Return integers and 0-D tensors as one int64 tensor."""
    numbers = list(map(scalar, items))
    if not any(isinstance(n, Tensor) for n in numbers):
        return literal(numbers)
    parts = [
        n.astype("int64").unsqueeze(0) if isinstance(n, Tensor) else literal([n]) for n in numbers
    ]
    return ops.concat(parts)


def _operands(op_type: str, given: Sequence[Any]) -> tuple[list[Value | None], dict[str, DType]]:
    """Return a node's inputs, and the dtype of each type variable that had to be widened."""
    own = exporter()
    schema = schema_of(op_type, own.opset)
    variables = list(schema.inputs.values())
    inputs = [
        (variables[min(at, len(variables) - 1)], vector(x) if isinstance(x, (list, tuple)) else x)
        for at, x in enumerate(given)
    ]
    present = {(variable, x.dtype) for variable, x in inputs if x is not None}
    widened = {}
    for variable, dtype in present:
        if dtype.is_half and (variable, DType.FLOAT32) in present:
            widened[variable] = DType.FLOAT32  # A number beside a half may have stayed float32.
        elif dtype in _WIDER and op_type not in _ANY_DTYPE and len(schema.dtypes[variable]) > 1:
            widened[variable] = _WIDER[dtype]
        if (dtype := widened.get(variable, dtype)) not in schema.dtypes[variable]:
            if dtype in schema_of(op_type, OPSETS[-1]).dtypes.get(variable, ()):
                raise OpsetTooOldError(op_type)
            raise UnsupportedError(f"on {dtype.label}")
    cast = (x.astype(widened[variable]) if variable in widened else x for variable, x in inputs)
    return [None if x is None else own.lookup(x) for x in cast], widened


def emit_many(op_type: str, specs: Sequence[Spec], *given: Any, **named: Any) -> list[Tensor]:
    """Like `emit`, for an op whose results have ``specs``."""
    own = exporter()
    schema = schema_of(op_type, own.opset)
    inputs, attributes, slots = list(given), {}, list(schema.inputs)
    for name, value in named.items():
        if name in slots:
            inputs += [None] * (slots.index(name) + 1 - len(inputs))
            inputs[slots.index(name)] = value
        elif name in schema.attributes and not isinstance(value, Tensor):
            attributes[name] = _ATTRIBUTES[schema.attributes[name]](value)
        else:
            raise OpsetTooOldError(op_type)

    operands, widened = _operands(op_type, inputs)
    variables = [schema.outputs[min(at, len(schema.outputs) - 1)] for at in range(len(specs))]
    if DType.BFLOAT16 in {spec.dtype for spec in specs} and own.opset < 13:
        raise OpsetTooOldError(op_type)
    outputs = [
        Value(op_type, Spec(spec.shape, widened.get(variable, spec.dtype)))
        for spec, variable in zip(specs, variables, strict=True)
    ]
    key = (op_type, *operands, *attributes.items(), len(specs))
    is_random = op_type.startswith("Random")
    node = own.add(Node(op_type, operands, outputs, attributes), None if is_random else key)
    own.aliases.update(zip(outputs, node.outputs, strict=True))
    pairs = zip(map(Variable, outputs), specs, strict=True)
    return [x if x.dtype is spec.dtype else x.astype(spec.dtype) for x, spec in pairs]


def emit(op_type: str, *inputs: Any, like: Tensor | Spec | None = None, **named: Any) -> Tensor:
    """Add one of ONNX's ops, and return its result.

    An input is a tensor, None, or a list of integers. A keyword is an attribute or an input, as
    the opset has it. The result has the shape and dtype of ``like``, or else those of the op that
    is being exported.
    """
    if isinstance(like, Tensor):
        like = Spec(like._dims, like.dtype)
    return emit_many(op_type, [like or result_spec()], *inputs, **named)[0]
