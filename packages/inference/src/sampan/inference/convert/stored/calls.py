"""Writes and reads ``sampan_op``, which holds a call that no op of Paddle's can stand for.

Its attribute ``call`` is JSON: ``{"op": name, "arguments": {name: value}}``. The first release
wrote ``[name, *values]``. Tensors are the op's inputs, in the order in which the text marks them.
"""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from sampan.core import DType, Tensor
from sampan.core.dispatch.op import Op, Role, registered_ops
from sampan.core.dtypes import as_dtype
from sampan.core.random import next_key
from sampan.inference.convert.schema import INT32, STRING, Attr, Input, Output, import_op, imports
from sampan.inference.convert.stored.ops import STORED_OPS, StoredOp
from sampan.inference.convert.stored.types import KEY
from sampan.inference.lod import lod_of, with_lod
from sampan.static.ir.graph import DynamicInt, Instruction, Value
from sampan.static.ir.variable import Variable

# What `sampan.extension` puts before the names of users' ops in C++ and in Python.
CPP_NAMESPACE, PYTHON_NAMESPACE = "custom_op.", "python_op."
_BY_FUNCTION = {row.function: row for row in STORED_OPS.values()}

import_op(
    "sampan_offsets", lambda x, level: lod_of(x)[level], inputs=["x"], attrs=[Attr("level", INT32)]
)
import_op("sampan_with_lod", with_lod, inputs=["x", Input("offsets", is_list=True)])


def _is_custom(op: Op[Any]) -> bool:
    return op.name.startswith((CPP_NAMESPACE, PYTHON_NAMESPACE)) and not any(
        p.is_mutated for p in op.parameters
    )


def is_storable(op: Op[Any]) -> bool:
    """Return whether a file may hold ``op``: one in the table, or a user's that edits nothing."""
    return op in _BY_FUNCTION or _is_custom(op)


def describe(instruction: Instruction) -> tuple[list[Tensor], str]:
    """Return the operands and the text of a ``sampan_op``."""
    op, operands = instruction.op, list[Tensor]()

    def encode(item: Any) -> Any:
        if isinstance(item, (Value, DynamicInt)):
            operands.append(Variable(item if isinstance(item, Value) else item.value))
            return {"operand": isinstance(item, Value)}
        if isinstance(item, (DType, complex)):
            return {"dtype": item.label} if isinstance(item, DType) else {"complex": str(item)}
        raise ValueError(f"The op {op.name} cannot be saved.\n  {instruction.location}")

    given = dict(zip((each.name for each in op.parameters), instruction.arguments, strict=True))
    if row := _BY_FUNCTION.get(op):
        given = {name: given[name] for name, kind in row.parameters.items() if kind is not KEY}
    text = json.dumps({"op": (row or op).name, "arguments": given}, default=encode)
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


def _named(op: str, names: list[str], stored: Any, operands: Iterator[Tensor]) -> dict[str, Any]:
    if isinstance(stored, list) and len(stored) == len(names):
        stored = dict(zip(names, stored, strict=True))
    if not isinstance(stored, dict) or stored.keys() != set(names):
        raise ValueError(f"{op} takes {names}, but the file gives it {stored!r:.200}.")
    return {name: _decode(value, operands) for name, value in stored.items()}


def _call_stored(row: StoredOp, stored: Any, operands: Iterator[Tensor]) -> Any:
    names = [name for name, kind in row.parameters.items() if kind is not KEY]
    given = _named(row.name, names, stored, operands)
    rank = next((x.ndim for x in map(given.get, names) if isinstance(x, Tensor)), 0)
    for name in names:
        if not (kind := row.parameters[name]).accepts(given[name], rank):
            raise ValueError(
                f"{row.name}: {name} is {given[name]!r:.200}, but must be {kind.description}."
            )
    return row.function(
        **{
            name: next_key() if kind is KEY else kind.convert(given[name])
            for name, kind in row.parameters.items()
        }
    )


def _call_custom(name: str, stored: Any, operands: Iterator[Tensor]) -> Any:
    # The first release stored an op in Python under its bare name.
    op = registered_ops().get(
        name if name.startswith((CPP_NAMESPACE, PYTHON_NAMESPACE)) else PYTHON_NAMESPACE + name
    )
    if op is None or not _is_custom(op):
        raise ValueError(
            f"there is no op named {name!r}. If it is a custom operator, define or load it before "
            "the model. If not, a later release of Sampan saved the file."
        )
    given = _named(name, [each.name for each in op.parameters], stored, operands)
    return op(
        *(list(given[p.name]) if p.role is Role.LIST else given[p.name] for p in op.parameters)
    )


@imports(
    "sampan_op",
    inputs=[Input("inputs", legacy="X", is_list=True)],
    attrs=[Attr("call", STRING)],
    outputs=[Output("Out", is_list=True)],
)
def _call(inputs: list[Tensor] | None, text: str) -> list[Tensor]:
    match json.loads(text):
        case {"op": str(name), "arguments": stored} | [str(name), *stored]:
            operands = iter(inputs or ())
        case _:
            raise ValueError(f"{text!r:.200} does not describe a call.")
    if name in STORED_OPS:
        result = _call_stored(STORED_OPS[name], stored, operands)
    else:
        result = _call_custom(name, stored, operands)
    return result if isinstance(result, list) else [result]
