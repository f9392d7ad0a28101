"""Reductions over axes, and norms.

``axis`` is an axis or several. None, or an empty list, stands for all of them. With ``keepdim``
the reduced axes stay, with size 1.
"""

from __future__ import annotations

import builtins
import math
from typing import Any, TypeAlias

from sampan.core.arguments import IntsLike, as_axes, as_number
from sampan.core.dispatch.op import Array, Xp, composite, op
from sampan.core.dispatch.shape_inference import FLOATING, REAL, Spec, require_kind, same_as_first
from sampan.core.dispatch.traits import Trait
from sampan.core.dtypes import DType, DTypeLike, Kind, dtype_or_default
from sampan.core.ops.copy import astype
from sampan.core.ops.logic import isnan, where
from sampan.core.ops.shape import broadcast_like, moveaxis, squeeze, unsqueeze
from sampan.core.ops.unary import abs, exp, sqrt, square
from sampan.core.promotion import common_floating
from sampan.core.symbolic import least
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
    "norm",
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


def infer_reduced(x: Spec, axes: Axes, keepdim: bool, dtype: DType | None = None) -> Spec:
    """Return the spec of ``x`` reduced over ``axes``."""
    sizes = [1 if a in axes else size for a, size in enumerate(x.shape) if keepdim or a not in axes]
    return Spec(sizes, dtype or x.dtype)


def realigned(result: Tensor, axes: Axes, keepdim: bool) -> Tensor:
    """Return a reduction's result in a shape that broadcasts against its input."""
    is_aligned = keepdim or not axes or axes[-1] == len(axes) - 1
    return result if is_aligned else unsqueeze(result, axes)


def total_dtype(x: Spec) -> DType:
    """Return the dtype of a sum of elements of ``x``."""
    return x.dtype if x.dtype.is_differentiable else DType.INT64


def accumulator(xp: Xp, x: Array) -> Any:
    """Return the dtype to add in. In float32, NumPy's error grows along all axes but the last."""
    return xp.result_type(x.dtype, xp.int64)


def as_requested(x: Tensor, dtype: DTypeLike | None) -> Tensor:
    """Return ``x`` in ``dtype``, if one was given."""
    return x if dtype is None else astype(x, dtype)


def _inexact(x: Tensor) -> Tensor:
    return x if x.dtype.is_differentiable else astype(x, dtype_or_default(None))


@op(
    infer=lambda x, axes, keepdim: infer_reduced(x, axes, keepdim, total_dtype(x)),
    traits=Trait.AUTOCAST_FLOAT32,
)
def sum_op(xp: Xp, x: Array, axes: Axes, keepdim: bool) -> Array:
    return x.sum(axes, dtype=accumulator(xp, x), keepdims=keepdim)


@sum_op.gradient("x")
def _(grad: Tensor, like_x: Tensor, axes: Axes, keepdim: bool) -> Tensor:
    return broadcast_like(realigned(grad, axes, keepdim), like_x)


@method
def sum(
    x: Tensor,
    axis: IntsLike | None = None,
    dtype: DTypeLike | None = None,
    keepdim: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return the sum, in ``dtype`` if given. Integers and booleans otherwise add up in int64."""
    axes = reduced_axes("sum", x, axis)
    return as_requested(sum_op(as_requested(x, dtype), axes, bool(keepdim)), dtype)


def _count(x: Array, axes: Axes) -> int:
    return math.prod(x.shape[axis] for axis in axes)


@op(infer=same_as_first, constants=["like"])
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
    total, count = x.sum(axes, dtype=accumulator(xp, x), keepdims=keepdim), _count(x, axes)
    return xp.sign(total) * (xp.abs(total) // count) if x.dtype.kind in "iu" else total / count


@mean_op.gradient("x")
def _(grad: Tensor, like_x: Tensor, axes: Axes, keepdim: bool) -> Tensor:
    share = divide_by_count_op(grad, like_x, axes, 0)
    return broadcast_like(realigned(share, axes, keepdim), like_x)


@method
def mean(
    x: Tensor,
    axis: IntsLike | None = None,
    keepdim: bool = False,
    name: str | None = None,
    *,
    dtype: DTypeLike | None = None,
) -> Tensor:
    """Return the mean, which is NaN for no elements. That of integers rounds towards zero.

    ``x`` is first converted to ``dtype``, if that is given.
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
    is_chosen = x == realigned(out, axes, keepdim)
    ties = sum_op(astype(is_chosen, DType.FLOAT32), axes, keepdim)
    return where(is_chosen, realigned(grad / ties, axes, keepdim), 0)


@method
def max(
    x: Tensor, axis: IntsLike | None = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """Return the largest element, or NaN if there is one. Ties share the gradient equally."""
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
    """Return whether every element is non-zero."""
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
        nansum(_summable(x), axes, None, keepdim) / sum(~isnan(x), axes, None, keepdim),
        _inexact(x).dtype,
    )


def _summable(x: Tensor) -> Tensor:
    """Return ``x`` in a dtype that holds a long sum, and fractions of it."""
    return astype(x, DType.FLOAT32) if x.dtype.is_half else _inexact(x)


def _infer_logsumexp(x: Spec, axes: Axes, keepdim: bool) -> Spec:
    require_kind(FLOATING, x=x)
    return infer_reduced(x, axes, keepdim)


@op(infer=_infer_logsumexp, promote=common_floating, traits=Trait.AUTOCAST_FLOAT32)
def logsumexp_op(xp: Xp, x: Array, axes: Axes, keepdim: bool) -> Array:
    largest = x.max(axes, keepdims=True) if x.size else x.sum(axes, keepdims=True)
    shift = xp.where(xp.isfinite(largest), largest, 0)
    result = xp.log(xp.exp(x - shift).sum(axes, dtype=xp.float64, keepdims=True)) + shift
    return result if keepdim else result.squeeze(axes)


@logsumexp_op.gradient("x")
def _(grad: Tensor, x: Tensor, out: Tensor, axes: Axes, keepdim: bool) -> Tensor:
    return realigned(grad, axes, keepdim) * exp(x - realigned(out, axes, keepdim))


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
    weight = realigned(divide_by_count_op(grad * 2, x, axes, correction), axes, keepdim)
    return weight * (deviation.conj() if x.dtype.is_complex else deviation)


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
    variance = variance_op(_summable(x), axes, bool(keepdim), correction)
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
    deviation = sqrt(variance_op(_summable(x), axes, bool(keepdim), 1 if unbiased else 0))
    return astype(deviation, x.dtype) if x.dtype.is_half else deviation


amax = method(max, "amax")
amin = method(min, "amin")


def _vector_norm(x: Tensor, p: float, axes: Axes) -> Tensor:
    if p == 0:
        return sum(x != 0, axes, x.dtype.real, True)
    if math.isinf(p):
        return (max if p > 0 else min)(abs(x), axes, True)
    if p == 1:
        return sum(abs(x), axes, None, True)
    if p == 2 and not x.dtype.is_complex:
        powers = square(x)
    else:
        powers = _power(abs(x), p) if p > 0 else abs(x) ** p
    total = sum(powers, axes, None, True)
    return _power(total, 1 / p) if p > 0 else total ** (1 / p)


def _power(x: Tensor, p: float) -> Tensor:
    """Return ``x ** p`` for a positive ``p``, with a slope of 0 and not of infinity at 0."""
    is_zero = x == 0
    return where(is_zero, 0, where(is_zero, 1, x) ** p)


def _infer_singular_values(x: Spec) -> Spec:
    *batch, rows, columns = x.shape
    return Spec([*batch, least(rows, columns)], x.dtype.real)


def _decompose(xp: Xp, x: Array) -> tuple[Array, Array, Array]:
    """Return the thin SVD, with NaN for the values of a matrix that is not finite."""
    is_finite = xp.isfinite(x)
    u, values, vh = xp.linalg.svd(xp.where(is_finite, x, 0), full_matrices=False)
    return u, xp.where(is_finite.all((-2, -1))[..., None], values, xp.nan), vh


@op(infer=_infer_singular_values)
def singular_values_op(xp: Xp, x: Array) -> Array:
    return _decompose(xp, x)[1]


@op(infer=same_as_first)
def singular_values_grad_op(xp: Xp, x: Array, weights: Array) -> Array:
    u, _, vh = _decompose(xp, x)
    return ((u * weights[..., None, :]) @ vh).conj()


@singular_values_op.gradient("x")
def _(grad: Tensor, x: Tensor) -> Tensor:
    result: Tensor = singular_values_grad_op(x, grad)
    return result


def _matrix_norm(x: Tensor, p: float | str, rows: int, columns: int) -> Tensor:
    if p in ("nuc", 2, -2):
        values = singular_values_op(moveaxis(x, [rows, columns], [-2, -1]))
        result = sum(values, -1) if p == "nuc" else (max if p == 2 else min)(values, -1)
        return unsqueeze(result, sorted([rows, columns]))
    if p not in (1, -1, math.inf, -math.inf):
        raise ValueError(
            f'norm: p is {p!r}, but a matrix takes "fro", "nuc", or 1, 2 or inf with either sign.'
        )
    summed, compared = (rows, columns) if p in (1, -1) else (columns, rows)
    totals = sum(abs(x), summed, None, True)
    return max(totals, compared, True) if float(p) > 0 else min(totals, compared, True)


@method
def norm(
    x: Tensor,
    p: float | str | None = None,
    axis: IntsLike | None = None,
    keepdim: bool = False,
    *,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Return the ``p``-norm of all elements, of vectors along an axis, or of matrices along two.

    The default is "fro", the root of the sum of squares. A matrix's other norms are "nuc" and the
    induced ones. Those that need singular values have no second derivative.
    """
    axes = reduced_axes("norm", x, axis)
    x = x if dtype is None else astype(x, dtype)
    if not x.dtype.is_differentiable:
        raise TypeError(f"norm: x has dtype {x.dtype.label}, but must be floating or complex.")
    wide = astype(x, DType.FLOAT32) if x.dtype.is_half else x
    named = () if axis is None else as_axes("norm", axis, x.ndim)
    if p is None or p == "fro":
        result = _vector_norm(wide, 2, axes)
    elif len(named) == 2 or (p == "nuc" and len(axes) == 2):
        result = _matrix_norm(wide, p, *(named or axes))
    elif isinstance(p, str):
        raise ValueError(
            f'norm: p is {p!r}, but over the axes {list(axes)} must be a number or "fro".'
        )
    else:
        result = _vector_norm(wide, as_number("norm", "p", p), axes)
    return astype(result if keepdim else squeeze(result, axes), x.dtype.real)
