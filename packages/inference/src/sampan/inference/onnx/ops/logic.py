"""Comparisons, and logical and bitwise ops."""

from __future__ import annotations

import functools
import sys

from sampan.core import DType, Tensor, ops
from sampan.core.ops.indexing import take_at
from sampan.inference.onnx.emit import emit
from sampan.inference.onnx.exporter import (
    export_op,
    exports,
    literal,
)

for _name, _type in {
    "equal": "Equal",
    "less_than": "Less",
    "less_equal": "LessOrEqual",
    "where": "Where",
    "greater_than": "Greater",
    "greater_equal": "GreaterOrEqual",
}.items():
    export_op(_name, functools.partial(emit, _type))


def _logical(op_type: str, *inputs: Tensor) -> Tensor:
    return emit(op_type, *(x.astype("bool") for x in inputs))


def _bitwise(op_type: str, *inputs: Tensor) -> Tensor:
    return emit(op_type if inputs[0].dtype is DType.BOOL else f"Bitwise{op_type}", *inputs)


for _type in ("And", "Or", "Xor", "Not"):
    export_op(f"logical_{_type.lower()}", functools.partial(_logical, _type))
    export_op(f"bitwise_{_type.lower()}", functools.partial(_bitwise, _type))


def _float_test(op_type: str, x: Tensor) -> Tensor:
    if not x.dtype.is_floating_point:
        return ops.zeros_like(x, "bool")
    return emit(op_type, x.astype("float32") if x.dtype.is_half else x)


export_op("isnan", functools.partial(_float_test, "IsNaN"))
export_op("isinf", functools.partial(_float_test, "IsInf"))
export_op("isfinite", lambda x: ~(x.isnan() | x.isinf()))
export_op("not_equal", lambda x, y: ~ops.equal(x, y))
export_op("is_empty", lambda x: ops.numel(x) == 0)
export_op("allclose", lambda *arguments: ops.isclose(*arguments).all())


@exports("isclose")
def _isclose(x: Tensor, y: Tensor, rtol: float, atol: float, equal_nan: bool) -> Tensor:
    if not x.dtype.is_floating_point:
        x, y = x.astype("float64"), y.astype("float64")
    is_close = (x == y) | (y.isfinite() & ((x - y).abs() <= y.abs() * rtol + atol))
    return is_close | (x.isnan() & y.isnan()) if equal_nan else is_close


@exports("equal_all")
def _equal_all(x: Tensor, y: Tensor) -> Tensor:
    if x.ndim != y.ndim:
        return literal(False, DType.BOOL)
    count = ops.minimum(ops.numel(x), ops.numel(y))
    are_equal = ops.equal(x.flatten()[:count], y.flatten()[:count]).all()
    return are_equal & ops.equal(ops.shape(x), ops.shape(y)).all()


def _shift_factors(bits: Tensor) -> list[Tensor]:
    """Return two factors of ``2 ** bits`` that each fit. A shift out of range takes all bits."""
    bits = bits.astype("int64")
    bits = ops.where(bits < 0, 64, bits.clip(max=64))
    powers = literal([2**n for n in range(33)])
    return [take_at(powers, [part], (0,)) for part in (bits // 2, bits - bits // 2)]


@exports("bitwise_left_shift")
def _left_shift(x: Tensor, y: Tensor, is_arithmetic: bool) -> Tensor:
    return functools.reduce(ops.multiply, _shift_factors(y), x.astype("int64"))


@exports("bitwise_right_shift")
def _right_shift(x: Tensor, y: Tensor, is_arithmetic: bool) -> Tensor:
    wide = x.astype("int64")
    if not is_arithmetic and x.dtype is DType.INT64:
        # The first step clears the sign, after which both kinds of shift agree.
        halved = ops.where(x < 0, x // 2 + sys.maxsize + 1, x // 2)
        return ops.where(y == 0, x, ops.bitwise_right_shift(halved, y - 1))
    wide = wide if is_arithmetic else wide % 256**x.dtype.itemsize
    return functools.reduce(ops.floor_divide, _shift_factors(y), wide)
