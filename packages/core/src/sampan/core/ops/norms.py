"""Vector and matrix norms, and distances."""

from __future__ import annotations

import math

from sampan.core.arguments import IntsLike, as_axes, as_axis, as_number
from sampan.core.dispatch.op import Array, Xp, composite, op
from sampan.core.dispatch.shape_inference import Spec, broadcast_shapes, dims_match, same_as_first
from sampan.core.dispatch.traits import Trait
from sampan.core.dtypes import DType, DTypeLike
from sampan.core.ops.copy import astype, upcast_half
from sampan.core.ops.fused.squares import is_fusible, sum_of_squares
from sampan.core.ops.inplace import in_place
from sampan.core.ops.logic import where
from sampan.core.ops.reduction import Axes, infer_reduced, max, min, reduced_axes, sum
from sampan.core.ops.shape import moveaxis, squeeze, unsqueeze
from sampan.core.ops.sizes import positions
from sampan.core.ops.unary import abs, square
from sampan.core.symbolic import least
from sampan.core.tensor import Tensor, method

__all__ = ["cdist", "dist", "norm", "pdist", "renorm", "renorm_"]


@composite(
    infer=lambda x, axes, largest: infer_reduced(x, axes, True), traits=Trait.AUTOCAST_EXEMPT
)
def extreme_op(x: Tensor, axes: Axes, largest: bool) -> Tensor:
    """Do `max` or `min`, but give each tie the whole gradient, as Paddle's vector norms do."""
    return (max if largest else min)(x, axes, True)


@extreme_op.gradient("x")
def _(grad: Tensor, x: Tensor, out: Tensor) -> Tensor:
    return where(x == out, grad, 0)


def _vector_norm(x: Tensor, p: float, axes: Axes) -> Tensor:
    if p == 2 and is_fusible(x, axes):
        return _power(sum_of_squares(x, axes, False), 1 / p)
    if math.isinf(p):
        return extreme_op(abs(x), axes, p > 0)
    x = upcast_half(x)
    if p == 0:
        return sum(x != 0, axes, x.dtype.real, True)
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


def _finite_part(xp: Xp, x: Array) -> Array:
    return xp.where(xp.isfinite(x), x, 0)


@op(infer=_infer_singular_values)
def singular_values_op(xp: Xp, x: Array) -> Array:
    """Return the singular values, or NaN for a matrix that is not finite."""
    values = xp.linalg.svd(_finite_part(xp, x), compute_uv=False)
    return xp.where(xp.isfinite(x).all((-2, -1))[..., None], values, xp.nan)


@op(infer=same_as_first)
def singular_values_grad_op(xp: Xp, x: Array, weights: Array) -> Array:
    u, _, vh = xp.linalg.svd(_finite_part(xp, x), full_matrices=False)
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
    named = () if axis is None else as_axes("norm", axis, x.ndim)
    if p is None or p == "fro":
        result = _vector_norm(x, 2, axes)
    elif len(named) == 2 or (p == "nuc" and len(axes) == 2):
        result = _matrix_norm(upcast_half(x), p, *(named or axes))
    elif isinstance(p, str):
        raise ValueError(
            f'norm: p is {p!r}, but over the axes {list(axes)} must be a number or "fro".'
        )
    else:
        result = _vector_norm(x, as_number("norm", "p", p), axes)
    return astype(result if keepdim else squeeze(result, axes), x.dtype.real)


@method
def dist(x: Tensor, y: Tensor, p: float = 2, name: str | None = None) -> Tensor:
    """Return the ``p``-norm of all of ``x - y``."""
    return norm((x - y).flatten(), p)


def _distances(x: Tensor, y: Tensor, p: float) -> Tensor:
    # A product needs no room for all the differences. In float64 it is accurate enough for float32.
    if p != 2 or x.dtype is DType.FLOAT64:
        return norm(x.unsqueeze(-2) - y.unsqueeze(-3), p, -1)
    a, b = x.astype("float64"), y.astype("float64")
    squares = (
        a.square().sum(-1, keepdim=True)
        + b.square().sum(-1).unsqueeze(-2)
        - 2 * a @ b.swapaxes(-1, -2)
    )
    return where(squares <= 0, 0, where(squares <= 0, 1, squares).sqrt()).astype(x.dtype)


def _infer_cdist(x: Spec, y: Spec, p: int) -> Spec:
    return Spec([*broadcast_shapes(x.shape[:-2], y.shape[:-2]), x.shape[-2], y.shape[-2]], x.dtype)


@composite(infer=_infer_cdist, traits=Trait.AUTOCAST_FLOAT32)
def cdist_op(x: Tensor, y: Tensor, p: int) -> Tensor:
    return _distances(x, y, p)


@cdist_op.gradient("y", survives_edits=True)
@composite(infer=lambda grad, x, y, out, p: Spec([*out.shape[:-2], *y.shape[-2:]], y.dtype))
def cdist_grad_op(grad: Tensor, x: Tensor, y: Tensor, out: Tensor, p: int) -> Tensor:
    if p == 1:
        return (grad.unsqueeze(-1) * (y.unsqueeze(-3) - x.unsqueeze(-2)).sign()).sum(-3)
    weights = where(out == 0, 0, grad / where(out == 0, 1, out)).astype("float64").swapaxes(-1, -2)
    pulls = weights.sum(-1, keepdim=True) * y.astype("float64") - weights @ x.astype("float64")
    return pulls.astype(y.dtype)


@cdist_op.gradient("x", survives_edits=True)
def _(grad: Tensor, x: Tensor, y: Tensor, out: Tensor, p: int) -> Tensor:
    return cdist_grad_op(grad.swapaxes(-1, -2), y, x, out.swapaxes(-1, -2), p)


@method
def cdist(
    x: Tensor,
    y: Tensor,
    p: float = 2.0,
    compute_mode: str = "use_mm_for_euclid_dist_if_necessary",
    name: str | None = None,
) -> Tensor:
    """Return the ``p``-norm distance from each row of ``x`` to each row of ``y``.

    ``compute_mode`` is a tuning hint.
    """
    if x.ndim < 2 or y.ndim < 2 or not dims_match(x.shape[-1], y.shape[-1]) or p < 0:
        raise ValueError(
            f"cdist: the shapes {x.shape} and {y.shape} must be of matrices with equally long "
            f"rows, and p ({p}) at least 0."
        )
    if p in (1, 2) and x.dtype is y.dtype and x.dtype.is_floating_point:
        return cdist_op(x, y, int(p))
    return _distances(x, y, p)


def pdist(x: Tensor, p: float = 2.0, name: str | None = None) -> Tensor:
    """Return the distance between each pair of rows, in the order of a matrix's upper triangle."""
    if x.ndim != 2:
        raise ValueError(f"pdist: x has shape {x.shape}, but must be a matrix.")
    distances = cdist(x, x, p)
    return distances[positions(distances, 0) < positions(distances, 1)]


@method
def renorm(x: Tensor, p: float, axis: int, max_norm: float) -> Tensor:
    """Scale down each slice along ``axis`` whose ``p``-norm is above ``max_norm``."""
    axis = as_axis("renorm", axis, x.ndim)
    sizes = norm(x.moveaxis(axis, 0).unsqueeze(1).flatten(1), p, 1)
    factors = where(sizes > max_norm, max_norm / (sizes + 1e-7), 1)
    return x * factors.reshape([-1] + [1] * (x.ndim - 1 - axis))


renorm_ = in_place(renorm)
