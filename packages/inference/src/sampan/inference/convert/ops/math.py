"""Elementwise arithmetic, comparisons and logic."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable
from typing import Any

from sampan.core import DType, Tensor, ops
from sampan.core.dispatch.shape_inference import UNKNOWN
from sampan.inference.convert.exporter import emit, export_op, exporter, exports
from sampan.inference.convert.releases import PADDLE_2, PADDLE_2_6, PADDLE_3, RELEASE
from sampan.inference.convert.schema import (
    BOOL,
    DTYPE,
    FLOAT32,
    FLOAT64,
    INT32,
    STRING,
    Attr,
    Input,
    import_op,
    imports,
)

_UNARY = """
    acos acosh asin asinh atan atanh bitwise_not conj cos cosh erf exp expm1 log log10 log1p
    log2 logical_not reciprocal rsqrt sigmoid sign sin sinh sqrt square tan tanh
""".split()  # noqa: SIM905
for _name in _UNARY:
    import_op(_name, getattr(ops, _name), inputs=["x"])
    export_op(_name, lambda x, name=_name: emit(name, x=x))
for _name in ("ceil", "floor", "trunc"):
    import_op(_name, getattr(ops, _name), inputs=["x"])
    export_op(_name, lambda x, name=_name: emit(name, x=x) if x.dtype.is_differentiable else x)
for _name in ("isfinite", "isinf", "isnan"):
    import_op(_name, getattr(ops, _name), legacy=f"{_name}_v2", inputs=["x"])
    export_op(_name, lambda x, name=_name: emit(name, x=x))
for _name in [
    "equal_all",
    *(f"{a}_{b}" for a in ("bitwise", "logical") for b in ("and", "or", "xor")),
]:
    import_op(_name, getattr(ops, _name), inputs=["x", "y"])
    export_op(_name, lambda x, y, name=_name: emit(name, x=x, y=y))


import_op("abs", ops.abs, inputs=["x"])


@exports("abs")
def _export_abs(x: Tensor) -> Any:
    """Paddle 2's predictor fails as it fuses ``abs`` into a sum of integers."""
    return ops.maximum(x, 0 - x) if x.dtype in (DType.INT32, DType.INT64) else emit("abs", x=x)


def _aligned(function: Callable[..., Tensor], x: Tensor, y: Tensor, axis: int) -> Tensor:
    """Broadcast as ProgramDesc does: the lower rank starts at ``axis``, unless that is -1."""
    if axis >= 0 and x.ndim != y.ndim:
        low, rank = min(x, y, key=lambda each: each.ndim), max(x.ndim, y.ndim)
        spare = rank - axis - low.ndim
        moved = low.unsqueeze([-1] * spare) if spare >= 0 else low.flatten(low.ndim + spare - 1)
        x, y = (moved, y) if low is x else (x, moved)
    return function(x, y)


_BROADCAST_AXIS = Attr("axis", INT32, -1, legacy_only=True)


def _import_binary(name: str, function: Callable[..., Tensor], *legacy: str) -> None:
    compute = functools.partial(_aligned, function)
    import_op(name, compute, legacy=legacy, inputs=["x", "y"], attrs=[_BROADCAST_AXIS])


_import_binary("add", ops.add, "elementwise_add", "grad_add")
_import_binary("subtract", ops.subtract, "elementwise_sub")
_import_binary("multiply", ops.multiply, "elementwise_mul")


def _divide(x: Tensor, y: Tensor) -> Tensor:
    return x / y if x.dtype.is_differentiable else (x.abs() // y.abs()) * x.sign() * y.sign()


_import_binary("divide", _divide, "elementwise_div")
_import_binary("maximum", ops.maximum, "elementwise_max")
_import_binary("minimum", ops.minimum, "elementwise_min")
_import_binary("fmax", ops.fmax, "elementwise_fmax")
_import_binary("fmin", ops.fmin, "elementwise_fmin")


def _export_arithmetic(name: str, x: Tensor, y: Tensor) -> Tensor:
    """Steer around the faults of Paddle 2.6's predictor, which gives float32 to oneDNN."""
    is_float32, rank = x.dtype is DType.FLOAT32, max(x.ndim, y.ndim)
    # It fails on a 0-D operand beside one that is not, or that is a constant.
    if rank or is_float32:
        x, y = (each if each.ndim else each.reshape([1]) for each in (x, y))
    # It divides the larger operand by the smaller, whichever comes first.
    sizes = itertools.zip_longest(x.shape[::-1], y.shape[::-1], fillvalue=1)
    if name == "divide" and is_float32 and any(ours == 1 != theirs for ours, theirs in sizes):
        x = x * ops.ones_like(y)
    result: Tensor = emit(name, x=x, y=y)
    return result if result.ndim == rank else result.squeeze(0)


for _name in ("add", "subtract", "multiply", "divide", "maximum", "minimum", "remainder"):
    export_op(_name, functools.partial(_export_arithmetic, _name))
for _name in ("less_than", "less_equal", "greater_than", "greater_equal"):
    _import_binary(_name, getattr(ops, _name))
    export_op(_name, lambda x, y, name=_name: emit(name, x=x, y=y))
_import_binary("elementwise_pow", ops.pow)
export_op("pow", lambda x, y: emit("elementwise_pow", x=x, y=y))


@imports(
    "floor_divide",
    legacy="elementwise_floordiv",
    inputs=["x", "y"],
    attrs=[_BROADCAST_AXIS, RELEASE],
)
def _import_floor_divide(x: Tensor, y: Tensor, axis: int, release: int) -> Tensor:
    """Before Paddle 2.6, the quotient goes towards zero."""
    if release >= PADDLE_2_6:
        return _aligned(ops.floor_divide, x, y, axis)
    return _aligned(_import_trunc_divide, x, y, axis)


# Older releases round the quotient towards zero.
export_op(
    "floor_divide",
    lambda x, y: emit(
        "floor_divide" if not x.dtype.is_differentiable else "divide", x=x - x % y, y=y
    ),
)


@imports("remainder", legacy="elementwise_mod", inputs=["x", "y"], attrs=[_BROADCAST_AXIS, RELEASE])
def _import_remainder(x: Tensor, y: Tensor, axis: int, release: int) -> Tensor:
    """Before Paddle 2, the remainder of integers has the sign of the dividend."""
    if release >= PADDLE_2 or x.dtype.is_floating_point:
        return _aligned(ops.remainder, x, y, axis)
    return _aligned(lambda a, b: a.abs() % b.abs() * a.sign(), x, y, axis)


def _compare(is_equal: bool, x: Tensor, y: Tensor, axis: int, release: int) -> Tensor:
    """Before Paddle 3, floats are equal if they are less than 1e-8 apart."""
    if release >= PADDLE_3 or not x.dtype.is_floating_point:
        return _aligned(ops.equal if is_equal else ops.not_equal, x, y, axis)
    same = _aligned(lambda a, b: (a == b) | ((a - b).abs() < 1e-8), x, y, axis)
    return same if is_equal else ~same


import_op(
    "equal", functools.partial(_compare, True), inputs=["x", "y"], attrs=[_BROADCAST_AXIS, RELEASE]
)


@exports("equal")
def _export_equal(x: Tensor, y: Tensor) -> Any:
    """Paddle 2's op takes floats that are less than 1e-8 apart to be equal."""
    return (x <= y) & (x >= y) if x.dtype.is_floating_point else emit("equal", x=x, y=y)


import_op(
    "not_equal",
    functools.partial(_compare, False),
    inputs=["x", "y"],
    attrs=[_BROADCAST_AXIS, RELEASE],
)


@exports("not_equal")
def _export_not_equal(x: Tensor, y: Tensor) -> Any:
    return ~_export_equal(x, y) if x.dtype.is_floating_point else emit("not_equal", x=x, y=y)


@imports("round", inputs=["x"], attrs=[Attr("decimals", INT32, 0, pir_only=True), RELEASE])
def _import_round(x: Tensor, decimals: int, release: int) -> Tensor:
    """Before Paddle 3, halves go away from zero."""
    if release >= PADDLE_3 or not x.dtype.is_floating_point:
        return ops.round(x, decimals)
    return ops.where((x - x.trunc()).abs() == 0.5, x.trunc() + x.sign(), ops.round(x))


@exports("round")
def _export_round(x: Tensor, decimals: int) -> Tensor:
    """Halves go to the even neighbour, which Paddle 2's op does not do."""
    scaled = x * 10.0**decimals
    nearest = (scaled + 0.5).floor()
    is_odd_tie = (nearest - scaled == 0.5) & (nearest % 2 == 1)
    rounded = (nearest - is_odd_tie.astype(x.dtype)) / 10.0**decimals
    return ops.where(rounded.isfinite(), rounded, x).astype(x.dtype)


import_op("rint", ops.round, inputs=["x"])


@imports("trunc_divide", inputs=["x", "y"])
def _import_trunc_divide(x: Tensor, y: Tensor) -> Tensor:
    quotient = _divide(x, y)
    return quotient.trunc() if quotient.dtype.is_floating_point else quotient


def _in_dtype_of(x: Tensor, number: Any) -> Any:
    """Paddle converts an op's numbers to the dtype of its input, so 0.5 becomes 0 for integers."""
    if x.dtype.is_differentiable:
        return number
    return number.astype(x.dtype) if isinstance(number, Tensor) else int(number)


@imports(
    "scale",
    inputs=["x", Attr("scale", FLOAT32, 1.0, legacy_tensor="ScaleTensor")],
    attrs=[Attr("bias", FLOAT32, 0.0), Attr("bias_after_scale", BOOL, True)],
)
def _import_scale(x: Tensor, scale: Any, bias: float, is_after: bool) -> Tensor:
    return ops.scale(x, _in_dtype_of(x, scale), _in_dtype_of(x, bias), is_after)


export_op("neg", lambda x: emit("scale", x=x, scale=-1.0))
export_op("scale", lambda x, scale, bias: x * scale + bias)
import_op("atan2", ops.atan2, inputs=[Input("x", legacy="X1"), Input("y", legacy="X2")])
export_op(
    "atan2",
    lambda *pair: emit("atan2", **dict(zip("xy", ops.broadcast_tensors(pair), strict=True))),
)
import_op("add_n", ops.add_n, legacy="sum", inputs=[Input("inputs", legacy="X", is_list=True)])
import_op(
    "pow",
    lambda x, y: ops.pow(x, _in_dtype_of(x, y)).astype(x.dtype),
    inputs=["x"],
    attrs=[Attr("y", FLOAT32, 1.0, legacy="factor", legacy_tensor="FactorTensor")],
)
import_op("logit", ops.logit, inputs=["x"], attrs=[Attr("eps", FLOAT64, 1e-6, legacy_type=FLOAT32)])
import_op("lerp", ops.lerp, inputs=["x", "y", "weight"])
import_op(
    "increment",
    lambda x, value: _import_scale(x, 1.0, value, True),
    inputs=["x"],
    attrs=[Attr("value", FLOAT32, 1.0, legacy="step")],
)
import_op("where", ops.where, inputs=["condition", "x", "y"])


def _spread(number: Tensor, like: Tensor) -> Any:
    return emit("expand", x=number.reshape([1] * like.ndim), shape=emit("shape", input=like))


@exports("where")
def _export_where(condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    if x.dtype is DType.BOOL:
        return (condition & x) | (~condition & y)
    shape = condition.shape
    if shape and UNKNOWN not in shape and all(each.shape in ([], shape) for each in (x, y)):
        # A number takes its shape from the run, since a predictor may be fed other sizes.
        x, y = (_spread(each, condition) if each.ndim == 0 else each for each in (x, y))
    else:
        condition, x, y = ops.broadcast_tensors([condition, x, y])
    return emit("where", condition=condition, x=x, y=y)  # type: ignore[no-any-return]


import_op(
    "cast",
    ops.cast,
    inputs=["x"],
    attrs=[
        Attr("dtype", DTYPE, legacy="out_dtype"),
        Attr("in_dtype", DTYPE, legacy_only=True, unused=True),
    ],
)
export_op("cast", lambda x, dtype: emit("cast", x=x, dtype=dtype, in_dtype=x.dtype))
for _name, _close in [("isclose", ops.isclose), ("allclose", ops.allclose)]:
    import_op(
        _name,
        lambda x, y, r, a, nan, close=_close: close(x, y, float(r), float(a), nan),
        inputs=[
            Input("x", legacy="Input"),
            Input("y", legacy="Other"),
            Attr("rtol", FLOAT64, 1e-5, legacy_type=STRING, legacy_tensor="Rtol"),
            Attr("atol", FLOAT64, 1e-8, legacy_type=STRING, legacy_tensor="Atol"),
        ],
        attrs=[Attr("equal_nan", BOOL, False)],
    )
export_op(
    "isclose",
    lambda x, y, rtol, atol, equal_nan: (
        (x == y)
        | ((x - y).abs() <= atol + rtol * y.abs()) & y.isfinite()
        | (x.isnan() & y.isnan() & equal_nan)
    ),
)
export_op("allclose", lambda *given: ops.isclose(*given).all())


@imports(
    "clip",
    inputs=[
        "x",
        Attr("min", FLOAT32, legacy_tensor="Min"),
        Attr("max", FLOAT32, legacy_tensor="Max"),
    ],
)
def _import_clip(x: Tensor, *bounds: Any) -> Tensor:
    # A missing bound is stored as the largest float32, which no integer can hold.
    low, high = (None if isinstance(n, float) and abs(n) > 1e38 else n for n in bounds)
    return ops.clip(x, low, high).astype(x.dtype)


@exports("clip")
def _export_clip(x: Tensor, low: Tensor, high: Tensor) -> Tensor:
    def limits(bound: Tensor, extremes: tuple[float, float]) -> bool:
        """A bound that was left out is the extreme of its type."""
        known = exporter().lookup(bound).constant
        return known is None or known.ndim > 0 or known._array().item() not in extremes

    x = ops.maximum(x, low) if limits(low, (-math.inf, -(2**63))) else x
    return ops.minimum(x, high) if limits(high, (math.inf, 2**63 - 1)) else x


# Ops of Sampan's that are exported as several of Paddle's, or as none.

export_op("checked", lambda x, *_: x)
export_op("refill", lambda old, new: new)
export_op(
    "logaddexp",
    lambda x, y: ops.maximum(x, y) + ops.where(x == y, 0.0, -(x - y).abs()).exp().log1p(),
)
export_op("accumulate", ops.add)
export_op("truth", lambda x: x.reshape([]).astype("bool"))
