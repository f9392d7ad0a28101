"""Norms of vectors and matrices."""

from __future__ import annotations

import math

from sampan.core._tensor import Tensor, method
from sampan.core.arguments import IntsLike, as_axes, as_number
from sampan.core.dispatch import Array, Xp, op
from sampan.core.dtypes import DType, DTypeLike
from sampan.core.inference import Spec, same_as_first
from sampan.core.ops.copying import astype
from sampan.core.ops.elementary import abs, square
from sampan.core.ops.logic import where
from sampan.core.ops.reduction import Axes, max, min, reduced_axes, sum
from sampan.core.ops.views import moveaxis, squeeze, unsqueeze
from sampan.core.symbolic import least

__all__ = ["norm"]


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
def _singular_values(xp: Xp, x: Array) -> Array:
    return _decompose(xp, x)[1]


@op(infer=same_as_first)
def _singular_values_grad(xp: Xp, x: Array, weights: Array) -> Array:
    u, _, vh = _decompose(xp, x)
    return ((u * weights[..., None, :]) @ vh).conj()


@_singular_values.gradient("x")
def _(grad: Tensor, x: Tensor) -> Tensor:
    result: Tensor = _singular_values_grad(x, grad)
    return result


def _matrix_norm(x: Tensor, p: float | str, rows: int, columns: int) -> Tensor:
    if p in ("nuc", 2, -2):
        values = _singular_values(moveaxis(x, [rows, columns], [-2, -1]))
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
