"""Elementwise arithmetic, casts and matrix products."""

from __future__ import annotations

import functools
import math
import operator

import numpy as np

from sampan.core import DType, Tensor, ops
from sampan.inference.onnx.emit import emit
from sampan.inference.onnx.exporter import (
    UnsupportedError,
    export_op,
    exports,
    known,
    require_opset,
)
from sampan.inference.onnx.ops.quantization import gemm_operands, matched_operands
from sampan.inference.onnx.schema import type_code

for _name, _type in {
    "add": "Add",
    "subtract": "Sub",
    "multiply": "Mul",
    "divide": "Div",
    "pow": "Pow",
    "maximum": "Max",
    "minimum": "Min",
    **{name: name.title() for name in ("abs", "neg", "sign", "exp", "log", "sqrt", "reciprocal")},
    **{name: name.title() for name in ("sin", "cos", "tan", "asin", "acos", "atan", "erf")},
    **{name: name.title() for name in ("sinh", "cosh", "tanh", "asinh", "acosh", "atanh")},
}.items():
    export_op(_name, functools.partial(emit, _type))


def _rounding(op_type: str, x: Tensor) -> Tensor:
    return emit(op_type, x) if x.dtype.is_floating_point else x


export_op("floor", functools.partial(_rounding, "Floor"))
export_op("ceil", functools.partial(_rounding, "Ceil"))
export_op("trunc", lambda x: ops.where(x < 0, x.ceil(), x.floor()))
export_op("square", lambda x: x * x)
export_op("rsqrt", lambda x: x.sqrt().reciprocal())
export_op("log2", lambda x: x.log() / math.log(2))
export_op("log10", lambda x: x.log() / math.log(10))
export_op("conj", lambda x: x)
export_op("angle", lambda x: ops.where(x.isnan(), x, (x < 0).astype(x.dtype) * math.pi))
export_op("copysign", lambda x, y: ops.where(x.signbit() == y.signbit(), x, -x))


@exports("cast")
def _cast(x: Tensor, dtype: DType) -> Tensor:
    return x if x.dtype is dtype else emit("Cast", x, to=type_code(dtype))


@exports("signbit")
def _signbit(x: Tensor) -> Tensor:
    return (x < 0) | (1 / x < 0) if x.dtype.is_floating_point else x < 0


@exports("round")
def _round(x: Tensor, decimals: int) -> Tensor:
    if operator.index(decimals) == 0 or (decimals > 0 and not x.dtype.is_floating_point):
        return _rounding("Round", x)
    wide, unit = x if x.dtype.is_floating_point else x.astype("float64"), 10.0 ** abs(decimals)
    rounded = (wide * unit).round() / unit if decimals > 0 else (wide / unit).round() * unit
    return ops.where(rounded.isfinite(), rounded, wide)


@exports("remainder")
def _remainder(x: Tensor, y: Tensor) -> Tensor:
    if not x.dtype.is_floating_point:
        return emit("Mod", x, y)
    rest = emit("Mod", x, y, fmod=1)
    return ops.where((rest != 0) & ((rest < 0) != (y < 0)), rest + y, rest)


@exports("floor_divide")
def _floor_divide(x: Tensor, y: Tensor) -> Tensor:
    if x.dtype.is_floating_point:
        quotient = x / y
        return ops.where(quotient.isfinite(), ((x - x % y) / y).round(), quotient)
    return emit("Div", x - x % y, y)


@exports("clip")
def _clip(x: Tensor, low: Tensor, high: Tensor) -> Tensor:
    if low.ndim == high.ndim == 0:
        require_opset(11 if x.dtype is DType.FLOAT32 else 12)
        return emit("Clip", x, low, high)
    return ops.minimum(ops.maximum(x, low), high)


@exports("scale")
def _scale(x: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
    scaled = x if np.array_equal(known(scale), 1) else x * scale
    return scaled if np.array_equal(known(bias), 0) else scaled + bias


@exports("log1p")
def _log1p(x: Tensor) -> Tensor:
    # The ratio makes up for what the sum rounds away.
    total = 1 + x
    return ops.where((total == 1) | (x == math.inf), x, total.log() * (x / (total - 1)))


@exports("expm1")
def _expm1(x: Tensor) -> Tensor:
    half = (x / 2).tanh()
    return ops.where(x.abs() < 0.5, 2 * half / (1 - half), x.exp() - 1)


@exports("logaddexp")
def _logaddexp(x: Tensor, y: Tensor) -> Tensor:
    return ops.maximum(x, y) + ops.where(x == y, 0.0, -(x - y).abs()).exp().log1p()


@exports("hypot")
def _hypot(x: Tensor, y: Tensor) -> Tensor:
    long, short = ops.maximum(x.abs(), y.abs()), ops.minimum(x.abs(), y.abs())
    return long * (1 + ops.where(long == short, 1.0, short / long).square()).sqrt()


@exports("atan2")
def _atan2(x: Tensor, y: Tensor) -> Tensor:
    angle = ops.where(x == 0, 0.0, (x / y).abs().atan())
    return ops.copysign(ops.where(y.signbit(), math.pi - angle, angle), x)


@exports("erfinv")
def _erfinv(x: Tensor) -> Tensor:
    raise UnsupportedError  # Its body needs erf in float64, which runtimes lack.


@exports("matmul")
def _matmul(x: Tensor, y: Tensor, transpose_x: bool, transpose_y: bool) -> Tensor:
    x, y = matched_operands(x, y)
    x = x.swapaxes(-1, -2) if transpose_x and x.ndim > 1 else x
    y = y.swapaxes(-1, -2) if transpose_y and y.ndim > 1 else y
    return emit("MatMul", *gemm_operands(x, y))


@exports("linear")
def _linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    product = ops.matmul(x, weight)
    return product if bias is None else product + bias
