"""Cumulative sums, products and extremes, and trapezoidal integrals."""

from __future__ import annotations

from collections.abc import Callable

from sampan.core.arguments import IntLike, as_axis
from sampan.core.dispatch.op import Array, Xp, composite, op
from sampan.core.dispatch.shape_inference import (
    FLOATING,
    REAL,
    Spec,
    elementwise,
    require_kind,
    same_as_first,
    shapes_match,
)
from sampan.core.dispatch.traits import Trait
from sampan.core.dtypes import DType, DTypeLike
from sampan.core.ops.gather_scatter import take_along_axis
from sampan.core.ops.indexing import slice_along
from sampan.core.ops.inplace import in_place
from sampan.core.ops.logic import where
from sampan.core.ops.manipulation import diff, flip
from sampan.core.ops.reduction import accumulator_dtype, maybe_cast, product_gradient, sum_dtype
from sampan.core.ops.search import ValuesIndices, as_index_dtype, flatten_unless_axis
from sampan.core.ops.shape import flatten, reshape
from sampan.core.ops.ufuncs import ufunc_accumulate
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
    "trapezoid",
]


@op(infer=lambda x, axis, reverse: Spec(x.shape, sum_dtype(x)), traits=Trait.AUTOCAST_FLOAT32)
def cumsum_op(xp: Xp, x: Array, axis: int, reverse: bool) -> Array:
    if reverse:
        return xp.flip(xp.flip(x, axis).cumsum(axis, dtype=accumulator_dtype(xp, x)), axis)
    return x.cumsum(axis, dtype=accumulator_dtype(xp, x))


@cumsum_op.gradient("x")
def _(grad: Tensor, axis: int, reverse: bool) -> Tensor:
    return cumsum_op(grad, axis, not reverse)


@op(infer=same_as_first, traits=Trait.AUTOCAST_FLOAT32)
def cumprod_op(xp: Xp, x: Array, axis: int) -> Array:
    return x.cumprod(axis, dtype=accumulator_dtype(xp, x))


def _infer_cumprod_grad(grad: Spec, x: Spec, out: Spec, axis: int) -> Spec:
    if not (0 <= axis < x.ndim and all(shapes_match(each.shape, x.shape) for each in (grad, out))):
        raise ValueError(
            f"grad, x and out have the shapes {grad.shape}, {x.shape} and {out.shape}, but must "
            f"have the same one, with an axis {axis}."
        )
    return x


@cumprod_op.gradient("x")
@composite(infer=_infer_cumprod_grad)
def cumprod_grad_op(grad: Tensor, x: Tensor, out: Tensor, axis: int) -> Tensor:
    return product_gradient(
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
    """Return the running sum along ``axis``, or the flattened ``x``. Dtypes are as in `sum`.

    Args:
        x: A tensor.
        axis: The axis to add along.
        dtype: The dtype that ``x`` is converted to first.

    >>> paddle.cumsum(paddle.to_tensor([1, 2, 3])).tolist()
    [1, 3, 6]
    """
    totals = _scan("cumsum", maybe_cast(x, dtype), axis, lambda x, a: cumsum_op(x, a, False))
    return maybe_cast(totals, dtype)


@method
def cumprod(
    x: Tensor, dim: IntLike | None = None, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """Return the running product along ``dim``, or along the flattened ``x``."""
    return _scan("cumprod", maybe_cast(x, dtype), dim, cumprod_op)


def _infer_cumulative_index(x: Spec, axis: int, largest: bool) -> Spec:
    require_kind(REAL, x=x)
    return Spec(x.shape, DType.INT64)


@op(infer=_infer_cumulative_index, constants=["x"])
def cumulative_index_op(xp: Xp, x: Array, axis: int, largest: bool) -> Array:
    """Return the index of the extreme so far: the last of equals, and the first NaN."""
    lines = xp.moveaxis(x, axis, -1)
    best, is_nan = ufunc_accumulate(xp, "maximum" if largest else "minimum", lines), lines != lines
    is_new_extreme = (lines == best) | (is_nan & (is_nan.cumsum(-1) == 1))
    return xp.moveaxis(
        ufunc_accumulate(xp, "maximum", is_new_extreme * xp.arange(lines.shape[-1])), -1, axis
    )


def _cumulative_extreme(name: str, x: Tensor, axis: int | None, dtype: DTypeLike) -> ValuesIndices:
    lines, axis = flatten_unless_axis(name, x, axis)
    indices = cumulative_index_op(lines, axis, name == "cummax")
    return ValuesIndices(
        take_along_axis(lines, indices, axis), indices.astype(as_index_dtype(name, dtype))
    )


@method
def cummax(
    x: Tensor, axis: int | None = None, dtype: DTypeLike = "int64", name: str | None = None
) -> ValuesIndices:
    """Return the largest element so far, and its index. Without ``axis``, ``x`` is flattened."""
    return _cumulative_extreme("cummax", x, axis, dtype)


@method
def cummin(
    x: Tensor, axis: int | None = None, dtype: DTypeLike = "int64", name: str | None = None
) -> ValuesIndices:
    """Return the least element so far, and its index. Without ``axis``, ``x`` is flattened."""
    return _cumulative_extreme("cummin", x, axis, dtype)


@op(infer=lambda x, axis: elementwise(FLOATING)(x))
def logcumsumexp_op(xp: Xp, x: Array, axis: int) -> Array:
    return ufunc_accumulate(xp, "logaddexp", x, axis)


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
    return logcumsumexp_op(
        *flatten_unless_axis("logcumsumexp", x if dtype is None else x.astype(dtype), axis)
    )


def _trapezoids(name: str, y: Tensor, x: Tensor | None, dx: float | None, axis: int) -> Tensor:
    if x is not None and dx is not None:
        raise ValueError(f"{name}: give x or dx, but not both.")
    axis = as_axis(name, axis, y.ndim)
    heights = (slice_along(y, axis, slice(1, None)) + slice_along(y, axis, slice(-1))) / 2
    if x is None:
        return heights if dx is None else heights * dx
    points = x.reshape([-1] + [1] * (y.ndim - 1 - axis)) if x.ndim == 1 else x
    return heights * diff(points, 1, axis - y.ndim)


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


cumprod_ = in_place(cumprod)
cumsum_ = in_place(cumsum)
