"""What the ``onnx`` package says of each op in each opset."""

from __future__ import annotations

import functools
import importlib
from typing import Any, NamedTuple

from sampan.core import DType

OPSETS = range(11, 24)
DEFAULT_OPSET = 17


class OpsetTooOldError(Exception):
    """An export needs a later opset. The argument names the op that asks for it."""


class Schema(NamedTuple):
    """An op's inputs, outputs and attributes. The first two have type variables."""

    inputs: dict[str, str]
    outputs: list[str]
    attributes: dict[str, str]
    dtypes: dict[str, set[DType]]


def library() -> Any:
    """Return the ``onnx`` package."""
    try:
        return importlib.import_module("onnx")
    except ModuleNotFoundError as error:
        if error.name != "onnx":
            raise
        message = "Exporting to ONNX needs the onnx package. Install Sampan's `onnx` extra."
        raise ModuleNotFoundError(message, name="onnx") from None


def _type_name(dtype: DType) -> str:
    return {"float32": "float", "float64": "double"}.get(dtype.label, dtype.label)


def type_code(dtype: DType) -> int:
    """Return ONNX's number for a dtype."""
    code: int = getattr(library().TensorProto, _type_name(dtype).upper())
    return code


@functools.cache
def schema_of(op_type: str, opset: int) -> Schema:
    """Return an op's schema in an opset."""
    definitions = library().defs
    try:
        found = definitions.get_schema(op_type, opset)
    except definitions.SchemaError:
        raise OpsetTooOldError(op_type) from None
    allowed = {each.type_param_str: each.allowed_type_strs for each in found.type_constraints}
    variables = [each.type_str for each in (*found.inputs, *found.outputs)]
    return Schema(
        {each.name: each.type_str for each in found.inputs},
        [each.type_str for each in found.outputs],
        {name: each.type.name for name, each in found.attributes.items()},
        {
            name: {
                each for each in DType if f"tensor({_type_name(each)})" in allowed.get(name, name)
            }
            for name in variables
        },
    )
