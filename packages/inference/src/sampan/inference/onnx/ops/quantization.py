"""Quantized models, as the pairs of ops that runtimes turn into integer kernels."""

from __future__ import annotations

import numpy as np

from sampan.core import DType, Tensor, ops
from sampan.core.dispatch.shape_inference import Spec
from sampan.core.ops.binary import clip_op
from sampan.inference.onnx.emit import emit
from sampan.inference.onnx.exporter import (
    exporter,
    exports,
    known,
    literal,
    result_spec,
)
from sampan.inference.onnx.nodes import Node
from sampan.inference.onnx.schema import type_code
from sampan.inference.onnx.sizes import along
from sampan.nn.ops.quantization import max_level
from sampan.static.ir.graph import Value
from sampan.static.ir.variable import Variable

# QuantizeLinear rounds halves to even. With a step that is smaller by this, they go away from 0.
_NUDGE = 1 - 2.0**-22
# Weights are unsigned around this. ONNX Runtime's sums of signed ones saturate on x86 without VNNI.
_ZERO = 128
# A runtime rounds a layer's bias to its operands' steps, which fewer levels would make too coarse.
_FEWEST = 32
# Runtimes move a quantization past these.
_KEEPS_LEVELS = frozenset({"Flatten", "MaxPool", "Reshape", "Squeeze", "Transpose", "Unsqueeze"})


def _linear(op_type: str, x: Tensor, step: Tensor, axis: int | None, dtype: DType) -> Tensor:
    step = step.reshape([] if axis is None else [-1])
    zero = (
        ops.full_like(step, _ZERO, "uint8")
        if x.dtype is DType.UINT8
        else ops.zeros_like(step, "int8")
    )
    settings = {} if axis is None else {"axis": axis}
    return emit(op_type, x, step, zero, like=Spec(x._dims, dtype), **settings)


def _spread(scale: Tensor, x: Tensor, axis: int | None) -> Tensor:
    return scale.reshape([]) if axis is None else along(scale.flatten(), axis, x.ndim)


@exports("quantize")
def _quantize(x: Tensor, scale: Tensor, axis: int | None, bits: int, to_even: bool) -> Tensor:
    high, scale = max_level(bits), scale.astype(x.dtype)
    scale = ops.where(scale > 1e-30, scale, 1e-6)
    low, step = -high - to_even, _spread(scale, x, axis) / high
    if bits != 8 or x.dtype is not DType.FLOAT32:
        levels = (x * (high * (1 / _spread(scale, x, axis)))).clip(low, high)
        whole = levels.trunc()
        return levels.round() if to_even else whole + (2 * (levels - whole)).trunc()
    if low != -128:
        x = clip_op(x, step * low, step * high)
    return _linear("QuantizeLinear", x, step if to_even else step * _NUDGE, axis, DType.INT8)


def _producer(x: Tensor) -> Node | None:
    return exporter().node_of.get(exporter().lookup(x))


def _as_bytes(x: Tensor) -> Tensor | None:
    """Return the int8 tensor that ``x`` was cast from, or its constant levels as uint8."""
    own = exporter()
    if (values := known(x)) is not None:
        fits = x.dtype is DType.INT8 or np.array_equal(values.clip(-128, 127).round(), values)
        return literal(values.astype("int16") + _ZERO, DType.UINT8) if fits else None
    node = _producer(x)
    source = node.inputs[0] if node and node.op_type == "Cast" else own.lookup(x)
    if source is None or source.spec.dtype is not DType.INT8:
        return None
    own.aliases[levels := Value("levels", Spec(x._dims, DType.INT8))] = source
    return Variable(levels)


@exports("dequantize", folds=False)
def _dequantize(x: Tensor, scale: Tensor, axis: int | None, bits: int) -> Tensor:
    dtype, step = result_spec().dtype, scale / max_level(bits)
    if dtype is DType.FLOAT32 and x.dtype is DType.INT32 and axis is not None:  # A bias.
        return emit("DequantizeLinear", x, step.flatten(), like=Spec(x._dims, dtype), axis=axis)
    if dtype is not DType.FLOAT32 or (levels := _as_bytes(x)) is None:
        return x.astype(dtype) * _spread(step.astype(dtype), x, axis)
    node, step = _producer(levels), step.astype(dtype).flatten()
    if node and node.op_type == "QuantizeLinear" and node.inputs[1]:
        # Runtimes fuse more if both ops have the very same step.
        ours, theirs = known(step), known(earlier := Variable(node.inputs[1]))
        if ours is not None and theirs is not None and ours.size == theirs.size:
            step = earlier if np.allclose(ours, theirs, 1e-6, 0) else step
    result = _linear("DequantizeLinear", levels, step, axis, dtype)
    is_coarse = (values := known(x)) is not None and (abs(values.astype("int16")) < _FEWEST).all()
    return _in_floats(result) if is_coarse else result


def _is_dequantized(x: Tensor) -> bool:
    node = _producer(x)
    while node and node.op_type in _KEEPS_LEVELS and (source := node.inputs[0]):
        node = _producer(Variable(source))
    return node is not None and node.op_type == "DequantizeLinear"


def _in_floats(x: Tensor) -> Tensor:
    """Return ``x``, or if it is a DequantizeLinear's result, the same from plain arithmetic."""
    if (node := _producer(x)) is None or node.op_type != "DequantizeLinear":
        return x
    levels, step = (Variable(each) for each in node.inputs[:2] if each)
    # A cast of Sampan's would be folded, and store the weight in float32.
    floats = emit("Cast", levels, like=Spec(x._dims, x.dtype), to=type_code(x.dtype))
    floats = floats - _ZERO if levels.dtype is DType.UINT8 else floats
    return floats * _spread(step, x, node.attributes.get("axis"))


def matched_operands(x: Tensor, weight: Tensor) -> list[Tensor]:
    """Hide the quantization of only one of a product's operands, or runtimes round the other."""
    are_alike = _is_dequantized(x) == _is_dequantized(weight)
    return [x, weight] if are_alike else [_in_floats(x), _in_floats(weight)]


def gemm_operands(x: Tensor, weight: Tensor) -> list[Tensor]:
    """Return a product's operands, in 8 bits if it multiplies levels and scales only its result."""
    node = _producer(x)
    if node is None or node.op_type != "Cast" or x.dtype is not DType.FLOAT32:
        return [x, weight]
    if (levels := _as_bytes(x)) is None or (stored := _as_bytes(weight)) is None:
        return [x, weight]
    one = literal(1, x.dtype)
    return [_linear("DequantizeLinear", each, one, None, x.dtype) for each in (levels, stored)]
