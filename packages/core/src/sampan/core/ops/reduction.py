"""Reductions over axes.

``axis`` is an axis or several. None, or an empty list, stands for all of them. With ``keepdim``
the reduced axes stay, with size 1.
"""

from __future__ import annotations

import builtins
import math
from collections.abc import Callable
from typing import Any, TypeAlias

from sampan.core.arguments import IntsLike, as_axes
from sampan.core.dispatch.op import Array, Xp, composite, op
from sampan.core.dispatch.shape_inference import (
    FLOATING,
    REAL,
    Spec,
    can_broadcast,
    require_kind,
    shapes_match,
)
from sampan.core.dispatch.traits import Trait
from sampan.core.dtypes import DType, DTypeLike, Kind, dtype_or_default
from sampan.core.ops.copy import astype, upcast_half
from sampan.core.ops.fused.squares import is_fusible, sum_of_squares
from sampan.core.ops.logic import isnan, where
from sampan.core.ops.shape import broadcast_like, squeeze, sum_like, unsqueeze
from sampan.core.ops.unary import exp, fused_gradient, sqrt, square
from sampan.core.promotion import common_floating
from sampan.core.tensor import Tensor, method

__all__ = [
    "all",
    "amax",
    "amin",
    "any",
    "count_nonzero",
    "logsumexp",
    "max",
    "mean",
    "min",
    "nanmean",
    "nansum",
    "prod",
    "reduce_as",
    "std",
    "sum",
    "var",
]

Axes: TypeAlias = tuple[int, ...]


def reduced_axes(name: str, x: Tensor, axis: IntsLike | None) -> Axes:
    """Return the axes of ``x`` that the function ``name`` is asked to reduce, in order."""
    if not isinstance(x, Tensor):
        raise TypeError(f"{name}: x must be a Tensor, not {type(x).__name__}. to_tensor makes one.")
    ndim = x.ndim
    if type(axis) is int and -ndim <= axis < ndim:
        return (axis % ndim,)
    axes = () if axis is None else as_axes(name, axis, ndim)
    return tuple(sorted(axes) if axes else range(ndim))


def _require_axes(x: Spec, axes: Axes) -> None:
    if not set(axes) <= set(range(x.ndim)):
        raise ValueError(f"axes is {list(axes)}, which the shape {x.shape} does not have.")


def infer_reduced(x: Spec, axes: Axes, keepdim: bool, dtype: DType | None = None) -> Spec:
    """Return the spec of ``x`` reduced over ``axes``."""
    sizes = [1 if a in axes else size for a, size in enumerate(x.shape) if keepdim or a not in axes]
    return Spec(sizes, dtype or x.dtype)


def restore_axes(result: Tensor, axes: Axes, keepdim: bool) -> Tensor:
    """Return a reduction's result in a shape that broadcasts against its input."""
    is_aligned = keepdim or not axes or axes[-1] == len(axes) - 1
    return result if is_aligned else unsqueeze(result, axes)


def sum_dtype(x: Spec) -> DType:
    """Return the dtype of a sum of elements of ``x``."""
    return x.dtype if x.dtype.is_differentiable else DType.INT64


def accumulator_dtype(xp: Xp, x: Array) -> Any:
    """Return the dtype to add in. In float32, NumPy's error grows along all axes but the last."""
    return xp.result_type(x.dtype, xp.int64)


def maybe_cast(x: Tensor, dtype: DTypeLike | None) -> Tensor:
    """Return ``x`` in ``dtype``, if one was given."""
    return x if dtype is None else astype(x, dtype)


def _inexact(x: Tensor) -> Tensor:
    return x if x.dtype.is_differentiable else astype(x, dtype_or_default(None))


@op(
    infer=lambda x, axes, keepdim: infer_reduced(x, axes, keepdim, sum_dtype(x)),
    traits=Trait.AUTOCAST_FLOAT32,
)
def sum_op(xp: Xp, x: Array, axes: Axes, keepdim: bool) -> Array:
    return x.sum(axes, dtype=accumulator_dtype(xp, x), keepdims=keepdim)


@sum_op.gradient("x")
def _(grad: Tensor, like_x: Tensor, axes: Axes, keepdim: bool) -> Tensor:
    return broadcast_like(restore_axes(grad, axes, keepdim), like_x)


@method
def sum(
    x: Tensor,
    axis: IntsLike | None = None,
    dtype: DTypeLike | None = None,
    keepdim: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return the sum, in ``dtype`` if given. Integers and booleans otherwise add up in int64.

    Args:
        x: A tensor.
        axis: The axis or axes to reduce, by default all.
        dtype: The dtype that ``x`` is converted to first.
        keepdim: Whether reduced axes stay, with size 1.

    >>> paddle.to_tensor([[1, 2], [3, 4]]).sum(axis=1).tolist()
    [3, 7]
    """
    axes = reduced_axes("sum", x, axis)
    return maybe_cast(sum_op(maybe_cast(x, dtype), axes, bool(keepdim)), dtype)


@method
def reduce_as(x: Tensor, target: Tensor, name: str | None = None) -> Tensor:
    """Sum ``x`` over the axes along which ``target`` would be broadcast to it."""
    if not can_broadcast(target.shape, x.shape):
        raise ValueError(f"reduce_as: the shape {target.shape} does not broadcast to {x.shape}.")
    return sum_like(x, target)


def product_gradient(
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
    return x.prod(axes, dtype=accumulator_dtype(xp, x), keepdims=keepdim)


def _infer_prod_grad(grad: Spec, x: Spec, out: Spec, axes: Axes, keepdim: bool) -> Spec:
    _require_axes(x, axes)
    reduced = infer_reduced(x, axes, keepdim).shape
    if not (shapes_match(grad.shape, reduced) and shapes_match(out.shape, reduced)):
        raise ValueError(
            f"grad has shape {grad.shape} and out has shape {out.shape}, but the product has "
            f"shape {reduced}."
        )
    return x


@prod_op.gradient("x")
@composite(infer=_infer_prod_grad)
def prod_grad_op(grad: Tensor, x: Tensor, out: Tensor, axes: Axes, keepdim: bool) -> Tensor:
    return product_gradient(
        grad,
        x,
        out,
        multiply=lambda each: prod_op(each, axes, keepdim),
        add=lambda each: sum(each, axes, None, keepdim),
        add_back=lambda each: restore_axes(each, axes, keepdim),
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
    return prod_op(maybe_cast(x, dtype), axes, bool(keepdim))


def _count(x: Array, axes: Axes) -> int:
    return math.prod(x.shape[axis] for axis in axes)


def _infer_divide_by_count(x: Spec, like: Spec, axes: Axes, correction: int) -> Spec:
    _require_axes(like, axes)
    return x


@op(infer=_infer_divide_by_count, constants=["like"])
def divide_by_count_op(xp: Xp, x: Array, like: Array, axes: Axes, correction: int) -> Array:
    """Divide ``x`` by the number of elements of ``like`` along ``axes``, less ``correction``."""
    return x / builtins.max(_count(like, axes) - correction, 0)


@divide_by_count_op.gradient("x")
def _(grad: Tensor, like_like: Tensor, axes: Axes, correction: int) -> Tensor:
    return divide_by_count_op(grad, like_like, axes, correction)


def _infer_mean(x: Spec, axes: Axes, keepdim: bool) -> Spec:
    if x.dtype.kind is Kind.INTEGER:
        _require_elements(x, axes)
    return infer_reduced(
        x, axes, keepdim, dtype_or_default(None) if x.dtype is DType.BOOL else None
    )


@op(infer=_infer_mean, traits=Trait.AUTOCAST_FLOAT32)
def mean_op(xp: Xp, x: Array, axes: Axes, keepdim: bool) -> Array:
    total, count = x.sum(axes, dtype=accumulator_dtype(xp, x), keepdims=keepdim), _count(x, axes)
    return xp.sign(total) * (xp.abs(total) // count) if x.dtype.kind in "iu" else total / count


@mean_op.gradient("x")
def _(grad: Tensor, like_x: Tensor, axes: Axes, keepdim: bool) -> Tensor:
    share = divide_by_count_op(grad, like_x, axes, 0)
    return broadcast_like(restore_axes(share, axes, keepdim), like_x)


@method
def mean(
    x: Tensor,
    axis: IntsLike | None = None,
    keepdim: bool = False,
    name: str | None = None,
    *,
    dtype: DTypeLike | None = None,
) -> Tensor:
    """Return the mean, which is NaN for no elements. That of integers rounds toward zero.

    Args:
        x: A tensor.
        axis: The axis or axes to reduce, by default all.
        keepdim: Whether reduced axes stay, with size 1.
        dtype: The dtype that ``x`` is converted to first.

    >>> paddle.to_tensor([[1.0, 2.0], [3.0, 4.0]]).mean(axis=0).tolist()
    [2.0, 3.0]
    """
    axes = reduced_axes("mean", x, axis)
    return mean_op(x if dtype is None else astype(x, dtype), axes, bool(keepdim))


def _require_elements(x: Spec, axes: Axes) -> None:
    for axis in axes:
        if x.shape[axis] == 0:
            raise ValueError(
                f"x has shape {x.shape}, so there is nothing along axis {axis} to reduce."
            )


def _infer_extreme(x: Spec, axes: Axes, keepdim: bool) -> Spec:
    require_kind(REAL, x=x)
    _require_elements(x, axes)
    return infer_reduced(x, axes, keepdim)


@op(infer=_infer_extreme)
def max_op(xp: Xp, x: Array, axes: Axes, keepdim: bool) -> Array:
    return x.max(axes, keepdims=keepdim)


@op(infer=_infer_extreme)
def min_op(xp: Xp, x: Array, axes: Axes, keepdim: bool) -> Array:
    return x.min(axes, keepdims=keepdim)


@max_op.gradient("x")
@min_op.gradient("x")
def _(grad: Tensor, x: Tensor, out: Tensor, axes: Axes, keepdim: bool) -> Tensor:
    is_chosen = x == restore_axes(out, axes, keepdim)
    ties = sum_op(astype(is_chosen, DType.FLOAT32), axes, keepdim)
    return where(is_chosen, restore_axes(astype(grad / ties, grad.dtype), axes, keepdim), 0)


@method
def max(
    x: Tensor, axis: IntsLike | None = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """Return the largest element, or NaN if there is one. Ties share the gradient equally.

    Args:
        x: A tensor.
        axis: The axis or axes to reduce, by default all.
        keepdim: Whether reduced axes stay, with size 1.

    >>> paddle.to_tensor([[1, 5], [3, 4]]).max(axis=1).tolist()
    [5, 4]
    """
    return max_op(x, reduced_axes("max", x, axis), bool(keepdim))


@method
def min(
    x: Tensor, axis: IntsLike | None = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """Return the smallest element, or NaN if there is one. Ties share the gradient equally."""
    return min_op(x, reduced_axes("min", x, axis), bool(keepdim))


@op(infer=lambda x, axes, keepdim: infer_reduced(x, axes, keepdim, DType.BOOL))
def all_op(xp: Xp, x: Array, axes: Axes, keepdim: bool) -> Array:
    return x.all(axes, keepdims=keepdim)


@op(infer=lambda x, axes, keepdim: infer_reduced(x, axes, keepdim, DType.BOOL))
def any_op(xp: Xp, x: Array, axes: Axes, keepdim: bool) -> Array:
    return x.any(axes, keepdims=keepdim)


@method
def all(
    x: Tensor, axis: IntsLike | None = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """Return whether every element is non-zero.

    Args:
        x: A tensor.
        axis: The axis or axes to reduce, by default all.
        keepdim: Whether reduced axes stay, with size 1.

    >>> paddle.all(paddle.to_tensor([1, 2]) > 1).item()
    False
    """
    return all_op(x, reduced_axes("all", x, axis), bool(keepdim))


@method
def any(
    x: Tensor, axis: IntsLike | None = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """Return whether some element is non-zero."""
    return any_op(x, reduced_axes("any", x, axis), bool(keepdim))


@method
def count_nonzero(
    x: Tensor, axis: IntsLike | None = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """Return the number of non-zero elements."""
    axes = reduced_axes("count_nonzero", x, axis)
    return sum_op(x != 0, axes, bool(keepdim))


@method
def nansum(
    x: Tensor,
    axis: IntsLike | None = None,
    dtype: DTypeLike | None = None,
    keepdim: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return the sum of the elements that are not NaN."""
    axes = reduced_axes("nansum", x, axis)
    return sum(where(isnan(x), False, x), axes, dtype, keepdim)


@method
def nanmean(
    x: Tensor, axis: IntsLike | None = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """Return the mean of the elements that are not NaN."""
    axes = reduced_axes("nanmean", x, axis)
    return astype(
        nansum(upcast_half(_inexact(x)), axes, None, keepdim) / sum(~isnan(x), axes, None, keepdim),
        _inexact(x).dtype,
    )


def _infer_logsumexp(x: Spec, axes: Axes, keepdim: bool) -> Spec:
    require_kind(FLOATING, x=x)
    return infer_reduced(x, axes, keepdim)


@op(infer=_infer_logsumexp, promote=common_floating, traits=Trait.AUTOCAST_FLOAT32)
def logsumexp_op(xp: Xp, x: Array, axes: Axes, keepdim: bool) -> Array:
    largest = x.max(axes, keepdims=True) if x.size else x.sum(axes, keepdims=True)
    shift = xp.where(xp.isfinite(largest), largest, 0)
    result = xp.log(xp.exp(x - shift).sum(axes, dtype=xp.float64, keepdims=True)) + shift
    return result if keepdim else result.squeeze(axes)


@fused_gradient
def logsumexp_grad_op(grad: Tensor, x: Tensor, out: Tensor) -> Tensor:
    return grad * exp(x - out)


@logsumexp_op.gradient("x")
def _(grad: Tensor, x: Tensor, out: Tensor, axes: Axes, keepdim: bool) -> Tensor:
    return logsumexp_grad_op(restore_axes(grad, axes, keepdim), x, restore_axes(out, axes, keepdim))


@method
def logsumexp(
    x: Tensor, axis: IntsLike | None = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """Return ``log(sum(exp(x)))`` without overflow."""
    return logsumexp_op(x, reduced_axes("logsumexp", x, axis), bool(keepdim))


@composite(
    infer=lambda x, axes, keepdim, correction: infer_reduced(x, axes, keepdim, x.dtype.real),
    traits=Trait.AUTOCAST_FLOAT32,
)
def variance_op(x: Tensor, axes: Axes, keepdim: bool, correction: int) -> Tensor:
    deviation = x - mean_op(x, axes, True)
    squares = square(deviation.abs() if x.dtype.is_complex else deviation)
    return divide_by_count_op(sum_op(squares, axes, keepdim), x, axes, correction)


@variance_op.gradient("x", survives_edits=True)
def _(grad: Tensor, x: Tensor, axes: Axes, keepdim: bool, correction: int) -> Tensor:
    # The deviations sum to zero, so the path through the mean would add only rounding error.
    deviation = x - mean_op(x, axes, True)
    weight = restore_axes(divide_by_count_op(grad * 2, x, axes, correction), axes, keepdim)
    return weight * (deviation.conj() if x.dtype.is_complex else deviation)


def _wide_variance(x: Tensor, axes: Axes, keepdim: bool, correction: int) -> Tensor:
    """Return the variance, that of half precision in float32."""
    if not is_fusible(x, axes):
        return variance_op(upcast_half(_inexact(x)), axes, keepdim, correction)
    squares = sum_of_squares(x, axes, True)
    return divide_by_count_op(squares if keepdim else squeeze(squares, axes), x, axes, correction)


@method
def var(
    x: Tensor,
    axis: IntsLike | None = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return the variance. Unless ``unbiased`` is false, it divides by one less than the count."""
    axes, correction = reduced_axes("var", x, axis), 1 if unbiased is None or unbiased else 0
    variance = _wide_variance(x, axes, bool(keepdim), correction)
    return astype(variance, x.dtype) if x.dtype.is_half else variance


@method
def std(
    x: Tensor,
    axis: IntsLike | None = None,
    unbiased: bool = True,
    keepdim: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return the standard deviation, which is the square root of `var`."""
    axes = reduced_axes("std", x, axis)
    deviation = sqrt(_wide_variance(x, axes, bool(keepdim), 1 if unbiased else 0))
    return astype(deviation, x.dtype) if x.dtype.is_half else deviation


amax = method(max, "amax")
amin = method(min, "amin")
