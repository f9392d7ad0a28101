"""Elementwise ops, reductions, searches and random numbers."""

from __future__ import annotations

import functools
import math
from typing import Any

from sampan.core import DType, Tensor, ops
from sampan.inference.convert.exporter import (
    SPELLINGS,
    UNUSED,
    UnsupportedExportError,
    emit,
    exporter,
    spells,
)
from sampan.inference.convert.exports._sizes import fixed, number, numbers, sizes_of

for _name in [
    "abs",
    "acos",
    "acosh",
    "asin",
    "asinh",
    "atan",
    "atanh",
    "bitwise_not",
    "conj",
    "cos",
    "cosh",
    "erf",
    "exp",
    "expm1",
    "hardswish",
    "isfinite",
    "isinf",
    "isnan",
    "log",
    "log10",
    "log1p",
    "log2",
    "logical_not",
    "reciprocal",
    "relu",
    "rsqrt",
    "sigmoid",
    "sign",
    "silu",
    "sin",
    "sinh",
    "sqrt",
    "square",
    "tan",
    "tanh",
]:
    SPELLINGS[_name] = lambda x, name=_name: emit(name, x=x)
for _name in [
    "add",
    "bitwise_and",
    "bitwise_or",
    "bitwise_xor",
    "divide",
    "equal_all",
    "greater_equal",
    "greater_than",
    "less_equal",
    "less_than",
    "logical_and",
    "logical_or",
    "logical_xor",
    "maximum",
    "minimum",
    "multiply",
    "remainder",
    "subtract",
]:
    SPELLINGS[_name] = lambda x, y, name=_name: emit(name, x=x, y=y)
for _name in ("barrier", "checked", "clone", "sealed", "watch_gradient"):
    SPELLINGS[_name] = lambda x, *_: x
for _name in ("ceil", "floor", "trunc"):
    SPELLINGS[_name] = lambda x, name=_name: emit(name, x=x) if x.dtype.is_differentiable else x
for _name in ("argmax", "argmin"):
    SPELLINGS[_name] = lambda x, axis, name=_name: emit(name, x=x, axis=axis, keepdims=True)

SPELLINGS |= {
    "refill": lambda old, new: new,
    "neg": lambda x: emit("scale", x=x, scale=-1.0),
    "pow": lambda x, y: emit("elementwise_pow", x=x, y=y),
    "atan2": lambda *pair: emit(
        "atan2", **dict(zip("xy", ops.broadcast_tensors(pair), strict=True))
    ),
    # Older releases round the quotient towards zero.
    "floor_divide": lambda x, y: emit(
        "floor_divide" if not x.dtype.is_differentiable else "divide", x=x - x % y, y=y
    ),
    "logaddexp": lambda x, y: (
        ops.maximum(x, y) + ops.where(x == y, 0.0, -(x - y).abs()).exp().log1p()
    ),
    "accumulate": ops.add,
    "cast": lambda x, dtype: emit("cast", x=x, dtype=dtype, in_dtype=x.dtype),
    "gelu": lambda x, approximate: emit("gelu", x=x, approximate=approximate),
    "leaky_relu": lambda x, slope: emit("leaky_relu", x=x, negative_slope=slope),
    "hardtanh": lambda x, low, high: emit("hardtanh", x=x, t_min=low, t_max=high),
    "scale": lambda x, scale, bias: x * scale + bias,
    "truth": lambda x: x.reshape([]).astype("bool"),
    "is_empty": lambda x: ops.numel(x) == 0,
    "isclose": lambda x, y, rtol, atol, equal_nan: (
        (x == y)
        | ((x - y).abs() <= atol + rtol * y.abs()) & y.isfinite()
        | (x.isnan() & y.isnan() & equal_nan)
    ),
    "allclose": lambda *given: ops.isclose(*given).all(),
    "softmax": lambda x, axis: emit("softmax", x=x, axis=axis),
    "matmul": lambda x, y, tx, ty: emit(
        "matmul", x=x, y=y, transpose_x=tx and x.ndim > 1, transpose_y=ty and y.ndim > 1
    ),
    "linear": lambda x, weight, bias: x @ weight if bias is None else x @ weight + bias,
    "divide_by_count": lambda x, like, axes, less: (
        x / (math.prod(sizes_of(like)[a] for a in axes) - less)
    ),
    "cumsum": lambda x, axis, reverse: emit("cumsum", x=_widened(x), axis=axis, reverse=reverse),
    "cumprod": lambda x, axis: emit("cumprod", x=x, dim=axis),
    "argsort": lambda x, axis, descending: emit("argsort", x=x, axis=axis, descending=descending)[
        1
    ],
    "topk": lambda x, axis, k, largest: emit("topk", x=x, k=_single(k), axis=axis, largest=largest)[
        1
    ],
    "searchsorted": lambda sequence, values, narrow, right: emit(
        "searchsorted", sequence=sequence, values=values, out_int32=narrow, right=right
    ),
    "nonzero": lambda x: emit("nonzero", condition=x.astype("bool")),
    "unique": lambda x, axis, dtype: emit("unique", x=x, axis=[axis] * (x.ndim > 1), dtype=dtype),
}


def _widened(x: Tensor) -> Tensor:
    return x if x.dtype.is_differentiable else x.astype("int64")


@spells("clip")
def _clip(x: Tensor, low: Tensor, high: Tensor) -> Tensor:
    def limits(bound: Tensor, extremes: tuple[float, float]) -> bool:
        """A bound that was left out is the extreme of its type."""
        known = exporter().found(bound).constant
        return known is None or known.ndim > 0 or known._array().item() not in extremes

    x = ops.maximum(x, low) if limits(low, (-math.inf, -(2**63))) else x
    return ops.minimum(x, high) if limits(high, (math.inf, 2**63 - 1)) else x


@spells("equal")
def _equal(x: Tensor, y: Tensor) -> Any:
    """Paddle 2's op takes floats that are less than 1e-8 apart to be equal."""
    return (x <= y) & (x >= y) if x.dtype.is_floating_point else emit("equal", x=x, y=y)


@spells("not_equal")
def _not_equal(x: Tensor, y: Tensor) -> Any:
    return ~_equal(x, y) if x.dtype.is_floating_point else emit("not_equal", x=x, y=y)


def _single(count: Any) -> Any:
    return (
        number(count).reshape([1]).astype("int32") if isinstance(number(count), Tensor) else count
    )


@spells("round")
def _round(x: Tensor, decimals: int) -> Tensor:
    """Halves go to the even neighbour, which Paddle 2's op does not do."""
    scaled = x * 10.0**decimals
    nearest = (scaled + 0.5).floor()
    is_odd_tie = (nearest - scaled == 0.5) & (nearest % 2 == 1)
    rounded = (nearest - is_odd_tie.astype(x.dtype)) / 10.0**decimals
    return ops.where(rounded.isfinite(), rounded, x).astype(x.dtype)


@spells("where")
def _where(condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    if x.dtype is DType.BOOL:
        return (condition & x) | (~condition & y)
    condition, x, y = ops.broadcast_tensors([condition, x, y])
    return emit("where", condition=condition, x=x, y=y)  # type: ignore[no-any-return]


def _reduce(name: str, x: Tensor, axes: tuple[int, ...], keepdim: bool) -> Tensor:
    if name in ("all", "any") or (name == "sum" and not x.dtype.is_differentiable):
        x = x.astype("int64" if name == "sum" else "bool")
    return emit(name, x=x, axis=fixed(axes), keepdim=keepdim) if axes else x


for _name in ("all", "any", "max", "mean", "min", "prod", "sum"):
    SPELLINGS[_name] = functools.partial(_reduce, _name)


@spells("logsumexp")
def _logsumexp(x: Tensor, axes: tuple[int, ...], keepdim: bool) -> Tensor:
    """Paddle's op takes at most four dimensions."""
    peak, rest = _log_total(x, axes)
    return peak + rest if keepdim else (peak + rest).squeeze(axes)


@spells("log_softmax")
def _log_softmax(x: Tensor, axis: int) -> Tensor:
    """Paddle's op clips its result at -64."""
    peak, rest = _log_total(x, (axis,) * bool(x.ndim))
    return x - peak - rest


def _log_total(x: Tensor, axes: tuple[int, ...]) -> tuple[Tensor, Tensor]:
    peak = _reduce("max", x, axes, True)
    peak = ops.where(peak.isfinite(), peak, 0.0)
    return peak, _reduce("sum", (x - peak).exp(), axes, True).log()


@spells("full")
def _full(shape: tuple[int, ...], value: Any, dtype: DType) -> Any:
    sizes = numbers(shape)
    if isinstance(sizes, Tensor) and 0 in shape:
        # Paddle 2 cannot expand to an empty shape, such as that of a new attention cache.
        one = ops.full([1], value, dtype)
        return emit("full_with_tensor", value=one, shape=sizes, dtype=dtype.label)
    if isinstance(sizes, Tensor) or isinstance(value, complex):
        return ops.full([], value, dtype).expand(list(shape))
    return emit("full", shape=sizes, value=value, dtype=dtype.label, str_value=str(value + 0))


@spells("arange", "arange_from")
def _arange(start: Any, end: Any, step: Any, dtype: DType) -> Any:
    wide = "float64" if dtype.is_floating_point else "int64"
    bounds = [number(each) for each in (start, end, step)]
    tensors = [
        x.reshape([1]).astype(wide) if isinstance(x, Tensor) else ops.full([1], x, wide)
        for x in bounds
    ]
    return emit("arange", start=tensors[0], end=tensors[1], step=tensors[2], dtype=wide).astype(
        dtype
    )


def _linspace(start: Tensor, stop: Tensor, count: Any, dtype: DType) -> Tensor:
    steps = ops.arange(number(count)).astype("float64")
    return (start + (stop - start) * steps / steps[-1].clip(1)).astype(dtype)


def _randint(key: Any, like: Tensor, low: int, last: int, dtype: DType) -> Any:
    if max(abs(low), abs(last)) >= 2**31 - 1:
        raise UnsupportedExportError
    return emit("randint", shape=numbers(sizes_of(like)), low=low, high=last + 1).astype(dtype)


def _random(name: str, like: Tensor, dtype: DType, **settings: Any) -> Any:
    return emit(name, shape=numbers(sizes_of(like)), **settings).astype(dtype)


SPELLINGS |= {
    "full_like": lambda like, value, dtype: ops.full(sizes_of(like), value, dtype),
    "full_from": lambda like, value, dtype: value.reshape([]).astype(dtype).expand(sizes_of(like)),
    "ones_along": lambda like, axes: ops.ones(
        [n if at in axes else 1 for at, n in enumerate(sizes_of(like))], like.dtype
    ),
    "symbolic_zeros": ops.zeros_like,
    "eye": lambda rows, columns, dtype: (
        ops.arange(number(rows)).unsqueeze(1) == ops.arange(number(columns))
    ).astype(dtype),
    "linspace": _linspace,
    "logspace": lambda start, stop, base, n, dtype: (
        base ** _linspace(start, stop, n, DType.FLOAT64)
    ).astype(dtype),
    "next_key": lambda: UNUSED,
    "derive_key": lambda *_: UNUSED,
    "uniform": lambda key, like, low, high, dtype: _random(
        "uniform", like, dtype, min=low, max=high
    ),
    "normal": lambda key, like, mean, std, dtype: _random(
        "gaussian", like, dtype, mean=mean, std=std
    ),
    "exponential": lambda key, like: (
        -(1 - _random("uniform", like, like.dtype, min=0.0, max=1.0)).log()
    ),
    "randint": _randint,
    "randperm": lambda key, n, dtype: emit("randperm", n=fixed([n])[0]).astype(dtype),
    "bernoulli": lambda key, x: emit("bernoulli", x=x),
    "poisson": lambda key, x: emit("poisson", x=x),
    "multinomial": lambda key, x, count, replacement: emit(
        "multinomial", x=x, num_samples=fixed([count])[0], replacement=replacement
    ),
}
