"""Sampan's own ops, for those that no op of Paddle's can stand for. Only Sampan opens these."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from sampan.core import DType, Tensor
from sampan.core.dispatch import Op, Role, registered_ops
from sampan.core.dtypes import as_dtype
from sampan.kernels import _native
from sampan.static._variable import Variable
from sampan.static.graph import Instruction, Late, Value
from sampan.static.lod import lod_of, with_lod
from sampan.static.translation.signatures import define, defines

define("sampan_offsets(x; level:i)", lambda x, level: lod_of(x)[level])
define("sampan_with_lod(x offsets*)", with_lod)


def is_storable(op: Op[Any]) -> bool:
    """Return whether a file may name ``op``. A kernel trusts its attributes, so none with one."""
    is_pure = not any(parameter.is_mutated for parameter in op.parameters)
    return is_pure and op.name not in _native.kernel_names()


def describe(instruction: Instruction) -> tuple[list[Tensor], str]:
    """Return the operands and the text of a ``sampan_op``."""
    operands: list[Tensor] = []

    def encode(item: Any) -> Any:
        if isinstance(item, (Value, Late)):
            operands.append(Variable(item if isinstance(item, Value) else item.value))
            return {"operand": isinstance(item, Value)}
        if isinstance(item, (DType, complex)):
            return {"dtype": item.label} if isinstance(item, DType) else {"complex": str(item)}
        raise ValueError(f"The op {instruction.op.name} cannot be saved.\n  {instruction.location}")

    text = json.dumps([instruction.op.name, *instruction.arguments], default=encode)
    return operands, text


def _decode(item: Any, operands: Iterator[Tensor]) -> Any:
    match item:
        case [*items]:
            return tuple(_decode(each, operands) for each in items)
        case {"operand": is_tensor}:
            return next(operands) if is_tensor else next(operands)._as_attribute()
        case {"dtype": label}:
            return as_dtype(label)
        case {"complex": text}:
            return complex(text)
    return item


@defines("sampan_op(inputs/X*; call:s) Out*")
def _call(inputs: list[Tensor] | None, text: str) -> list[Tensor]:
    name, *arguments = _decode(json.loads(text), iter(inputs or ()))
    if (op := registered_ops().get(name)) is None or not is_storable(op):
        raise ValueError(f"there is no op named {name!r} that a file may hold.")
    pairs = zip(op.parameters, arguments, strict=True)
    result = op(*(list(given) if each.role is Role.LIST else given for each, given in pairs))
    return result if isinstance(result, list) else [result]
