"""Products, and running sums and products, whose gradients are made of one another."""

from __future__ import annotations

from collections.abc import Callable

from sampan.core._tensor import Tensor, method
from sampan.core.arguments import IntLike, IntsLike, as_axis
from sampan.core.dispatch import Array, Xp, op
from sampan.core.dtypes import DTypeLike
from sampan.core.inference import Spec, same_as_first
from sampan.core.ops.inplace import in_place
from sampan.core.ops.logic import where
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
from sampan.core.ops.views import flatten, reshape

__all__ = ["cumprod", "cumprod_", "cumsum", "cumsum_", "prod"]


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


@op(infer=infer_reduced)
def _prod(xp: Xp, x: Array, axes: Axes, keepdim: bool) -> Array:
    return x.prod(axes, dtype=accumulator(xp, x), keepdims=keepdim)


@_prod.gradient("x")
def _(grad: Tensor, x: Tensor, out: Tensor, axes: Axes, keepdim: bool) -> Tensor:
    return _product_gradient(
        grad,
        x,
        out,
        multiply=lambda each: _prod(each, axes, keepdim),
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
    return _prod(as_requested(x, dtype), axes, bool(keepdim))


@op(infer=lambda x, axis, reverse: Spec(x.shape, total_dtype(x)))
def _cumsum(xp: Xp, x: Array, axis: int, reverse: bool) -> Array:
    if reverse:
        return xp.flip(xp.flip(x, axis).cumsum(axis, dtype=accumulator(xp, x)), axis)
    return x.cumsum(axis, dtype=accumulator(xp, x))


@_cumsum.gradient("x")
def _(grad: Tensor, axis: int, reverse: bool) -> Tensor:
    return _cumsum(grad, axis, not reverse)


@op(infer=same_as_first)
def _cumprod(xp: Xp, x: Array, axis: int) -> Array:
    return x.cumprod(axis, dtype=accumulator(xp, x))


@_cumprod.gradient("x")
def _(grad: Tensor, x: Tensor, out: Tensor, axis: int) -> Tensor:
    return _product_gradient(
        grad,
        x,
        out,
        multiply=lambda each: _cumprod(each, axis),
        add=lambda each: _cumsum(each, axis, False),
        add_back=lambda each: _cumsum(each, axis, True),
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
    totals = _scan("cumsum", as_requested(x, dtype), axis, lambda x, a: _cumsum(x, a, False))
    return as_requested(totals, dtype)


@method
def cumprod(x: Tensor, dim: IntLike | None = None, name: str | None = None) -> Tensor:
    """Return the running product along ``dim``, or along the flattened ``x``."""
    return _scan("cumprod", x, dim, _cumprod)


cumprod_ = in_place(cumprod)
cumsum_ = in_place(cumsum)
