"""Cumulative sums, products and extremes, and `prod`, whose gradient is made of them."""

from __future__ import annotations

from collections.abc import Callable

from sampan.core.arguments import IntLike, IntsLike, as_axis
from sampan.core.dispatch.op import Array, Xp, op
from sampan.core.dispatch.shape_inference import (
    FLOATING,
    REAL,
    Spec,
    elementwise,
    require_kind,
    same_as_first,
)
from sampan.core.dispatch.traits import Trait
from sampan.core.dtypes import DType, DTypeLike
from sampan.core.ops._ufuncs import running
from sampan.core.ops.gather_scatter import take_along_axis
from sampan.core.ops.indexing import slice
from sampan.core.ops.inplace import in_place
from sampan.core.ops.logic import where
from sampan.core.ops.manipulation import diff, flip
from sampan.core.ops.reduction import (
    Axes,
    accumulator,
    as_requested,
    infer_reduced,
    realigned,
    reduced_axes,
    sum,
    total_dtype,
)
from sampan.core.ops.search import Found, as_index_dtype
from sampan.core.ops.shape import flatten, reshape
from sampan.core.ops.unary import exp, log
from sampan.core.tensor import Tensor, method

__all__ = [
    "cummax",
    "cummin",
    "cumprod",
    "cumprod_",
    "cumsum",
    "cumsum_",
    "cumulative_trapezoid",
    "logcumsumexp",
    "prod",
    "trapezoid",
]


def _product_gradient(
    grad: Tensor,
    x: Tensor,
    out: Tensor,
    multiply: Callable[[Tensor], Tensor],
    add: Callable[[Tensor], Tensor],
    add_back: Callable[[Tensor], Tensor],
) -> Tensor:
    """Return the gradient of ``out = multiply(x)``, right to second order even at zeros.

    ``add`` sums the same groups of elements that ``multiply`` takes, and ``add_back`` is its
    transpose.
    """
    is_zero = x == 0
    nonzero, zeros = where(is_zero, 1, x), where(is_zero, x, 0)
    count, weighted = add(is_zero), grad * multiply(nonzero)
    alone, paired = where(count == 1, weighted, 0), where(count == 2, weighted, 0)
    # The terms in `paired` are zero, but their derivatives are not.
    at_zero = add_back(alone + paired * add(zeros)) - zeros * add_back(paired)
    return where(is_zero, at_zero, add_back(grad * out) / nonzero)


@op(infer=infer_reduced, traits=Trait.AUTOCAST_FLOAT32)
def prod_op(xp: Xp, x: Array, axes: Axes, keepdim: bool) -> Array:
    return x.prod(axes, dtype=accumulator(xp, x), keepdims=keepdim)


@prod_op.gradient("x")
def _(grad: Tensor, x: Tensor, out: Tensor, axes: Axes, keepdim: bool) -> Tensor:
    return _product_gradient(
        grad,
        x,
        out,
        multiply=lambda each: prod_op(each, axes, keepdim),
        add=lambda each: sum(each, axes, None, keepdim),
        add_back=lambda each: realigned(each, axes, keepdim),
    )


@method
def prod(
    x: Tensor,
    axis: IntsLike | None = None,
    keepdim: bool = False,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Return the product, in ``dtype`` or else in that of ``x``."""
    axes = reduced_axes("prod", x, axis)
    return prod_op(as_requested(x, dtype), axes, bool(keepdim))


@op(infer=lambda x, axis, reverse: Spec(x.shape, total_dtype(x)), traits=Trait.AUTOCAST_FLOAT32)
def cumsum_op(xp: Xp, x: Array, axis: int, reverse: bool) -> Array:
    if reverse:
        return xp.flip(xp.flip(x, axis).cumsum(axis, dtype=accumulator(xp, x)), axis)
    return x.cumsum(axis, dtype=accumulator(xp, x))


@cumsum_op.gradient("x")
def _(grad: Tensor, axis: int, reverse: bool) -> Tensor:
    return cumsum_op(grad, axis, not reverse)


@op(infer=same_as_first, traits=Trait.AUTOCAST_FLOAT32)
def cumprod_op(xp: Xp, x: Array, axis: int) -> Array:
    return x.cumprod(axis, dtype=accumulator(xp, x))


@cumprod_op.gradient("x")
def _(grad: Tensor, x: Tensor, out: Tensor, axis: int) -> Tensor:
    return _product_gradient(
        grad,
        x,
        out,
        multiply=lambda each: cumprod_op(each, axis),
        add=lambda each: cumsum_op(each, axis, False),
        add_back=lambda each: cumsum_op(each, axis, True),
    )


def _scan(
    name: str, x: Tensor, axis: IntLike | None, run: Callable[[Tensor, int], Tensor]
) -> Tensor:
    if axis is None:
        return run(flatten(x), 0)
    index = as_axis(name, axis, x.ndim)
    return run(x, index) if x.ndim else reshape(run(flatten(x), 0), [])


@method
def cumsum(
    x: Tensor, axis: IntLike | None = None, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """Return the running sum along ``axis``, or the flattened ``x``. Dtypes are as in `sum`."""
    totals = _scan("cumsum", as_requested(x, dtype), axis, lambda x, a: cumsum_op(x, a, False))
    return as_requested(totals, dtype)


@method
def cumprod(x: Tensor, dim: IntLike | None = None, name: str | None = None) -> Tensor:
    """Return the running product along ``dim``, or along the flattened ``x``."""
    return _scan("cumprod", x, dim, cumprod_op)


cumprod_ = in_place(cumprod)
cumsum_ = in_place(cumsum)

_END = 2**62


def _lines(name: str, x: Tensor, axis: int | None) -> tuple[Tensor, int]:
    position = 0 if axis is None else as_axis(name, axis, x.ndim)
    return x.flatten() if axis is None or x.ndim == 0 else x, position


def _infer_records(x: Spec, axis: int, largest: bool) -> Spec:
    require_kind(REAL, x=x)
    return Spec(x.shape, DType.INT64)


@op(infer=_infer_records, constants=["x"])
def records_op(xp: Xp, x: Array, axis: int, largest: bool) -> Array:
    """Return the index of the extreme so far: the last of equals, and the first NaN."""
    lines = xp.moveaxis(x, axis, -1)
    best, is_nan = running(xp, "maximum" if largest else "minimum", lines), lines != lines
    is_record = (lines == best) | (is_nan & (is_nan.cumsum(-1) == 1))
    return xp.moveaxis(running(xp, "maximum", is_record * xp.arange(lines.shape[-1])), -1, axis)


def _running(name: str, x: Tensor, axis: int | None, dtype: DTypeLike) -> Found:
    lines, axis = _lines(name, x, axis)
    indices = records_op(lines, axis, name == "cummax")
    return Found(take_along_axis(lines, indices, axis), indices.astype(as_index_dtype(name, dtype)))


@method
def cummax(
    x: Tensor, axis: int | None = None, dtype: DTypeLike = "int64", name: str | None = None
) -> Found:
    """Return the largest element so far, and its index. Without ``axis``, ``x`` is flattened."""
    return _running("cummax", x, axis, dtype)


@method
def cummin(
    x: Tensor, axis: int | None = None, dtype: DTypeLike = "int64", name: str | None = None
) -> Found:
    """Return the least element so far, and its index. Without ``axis``, ``x`` is flattened."""
    return _running("cummin", x, axis, dtype)


@op(infer=lambda x, axis: elementwise(FLOATING)(x))
def logcumsumexp_op(xp: Xp, x: Array, axis: int) -> Array:
    return running(xp, "logaddexp", x, axis)


@logcumsumexp_op.gradient("x")
def _(grad: Tensor, x: Tensor, out: Tensor, axis: int) -> Tensor:
    def part(weights: Tensor) -> Tensor:
        # Each sign is summed from the far end in logarithms, where nothing overflows.
        is_used = weights > 0
        terms = where(is_used, log(where(is_used, weights, 1)) - out, -1e30)
        return exp(x + flip(logcumsumexp_op(flip(terms, axis), axis), axis))

    return part(grad) - part(-grad)


@method
def logcumsumexp(
    x: Tensor, axis: int | None = None, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """Return ``log(cumsum(exp(x)))`` without overflow."""
    return logcumsumexp_op(*_lines("logcumsumexp", x if dtype is None else x.astype(dtype), axis))


def _trapezoids(name: str, y: Tensor, x: Tensor | None, dx: float | None, axis: int) -> Tensor:
    if x is not None and dx is not None:
        raise ValueError(f"{name}: give x or dx, but not both.")
    axis = as_axis(name, axis, y.ndim)
    heights = (slice(y, [axis], [1], [_END]) + slice(y, [axis], [0], [-1])) / 2
    if x is None:
        return heights if dx is None else heights * dx
    spots = x.reshape([-1] + [1] * (y.ndim - 1 - axis)) if x.ndim == 1 else x
    return heights * diff(spots, 1, axis - y.ndim)


@method
def trapezoid(
    y: Tensor,
    x: Tensor | None = None,
    dx: float | None = None,
    axis: int = -1,
    name: str | None = None,
) -> Tensor:
    """Integrate the samples ``y``, which lie at ``x`` or else ``dx`` apart."""
    return _trapezoids("trapezoid", y, x, dx, axis).sum(axis)


@method
def cumulative_trapezoid(
    y: Tensor,
    x: Tensor | None = None,
    dx: float | None = None,
    axis: int = -1,
    name: str | None = None,
) -> Tensor:
    """Return the `trapezoid` integral up to each sample after the first."""
    return cumsum(_trapezoids("cumulative_trapezoid", y, x, dx, axis), axis)
