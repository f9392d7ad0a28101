"""Sums of squares and unit vectors, with no temporary as large as the input."""

from __future__ import annotations

from sampan.core.dispatch.op import composite
from sampan.core.dispatch.shape_inference import FLOATING, Spec, require_kind, shapes_match
from sampan.core.dispatch.traits import Trait
from sampan.core.dtypes import DType
from sampan.core.ops.copy import astype, upcast_half
from sampan.core.ops.logic import where
from sampan.core.tensor import Tensor

__all__: list[str] = []


def is_fusible(x: Tensor, axes: tuple[int, ...]) -> bool:
    """Return whether kernels take the dtype of ``x``, and the ascending ``axes`` are its last."""
    has_kernels = x.dtype is DType.FLOAT32 or x.dtype.is_half
    return has_kernels and bool(axes) and axes[0] == x.ndim - len(axes)


def _infer_sums(x: Spec, axes: tuple[int, ...], *_: object) -> Spec:
    require_kind(FLOATING, x=x)
    if not axes or list(axes) != [axis for axis in range(x.ndim) if axis in axes]:
        raise ValueError(f"axes is {list(axes)}, but must be ascending axes of shape {x.shape}.")
    sizes = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
    return Spec(sizes, DType.FLOAT32 if x.dtype.is_half else x.dtype)


def _infer_gradient(grad: Spec, x: Spec, out: Spec) -> Spec:
    if grad.dtype is not out.dtype or not shapes_match(grad.shape, out.shape):
        raise ValueError(f"grad is {grad}, but the result is {out}.")
    return x


def _deviations(x: Tensor, axes: tuple[int, ...], centered: bool) -> Tensor:
    wide = upcast_half(x)
    return wide - wide.mean(axes, keepdim=True) if centered else wide


@composite(infer=_infer_sums, traits=Trait.AUTOCAST_EXEMPT)
def sum_of_squares(x: Tensor, axes: tuple[int, ...], centered: bool) -> Tensor:
    """Sum the squares, about their mean if ``centered``, in at least float32. The axes stay."""
    return _deviations(x, axes, centered).square().sum(axes, keepdim=True)


@sum_of_squares.gradient("x", survives_edits=True)
@composite(
    infer=lambda grad, x, axes, centered: _infer_gradient(grad, x, _infer_sums(x, axes)),
    traits=Trait.AUTOCAST_EXEMPT,
)
def sum_of_squares_grad(grad: Tensor, x: Tensor, axes: tuple[int, ...], centered: bool) -> Tensor:
    """Return the gradient of `sum_of_squares`."""
    return astype(_deviations(x, axes, centered) * (grad * 2), x.dtype)


def _infer_units(x: Spec, axes: tuple[int, ...], *_: object) -> Spec:
    _infer_sums(x, axes)
    return x


def _lengths(wide: Tensor, axes: tuple[int, ...]) -> Tensor:
    squares = wide.square().sum(axes, keepdim=True)
    # The root's slope at 0 would make a derivative NaN.
    return where(squares == 0, 0, where(squares == 0, 1, squares).sqrt())


@composite(infer=_infer_units, traits=Trait.AUTOCAST_EXEMPT)
def unit_vectors(x: Tensor, axes: tuple[int, ...], epsilon: float) -> Tensor:
    """Divide ``x`` by its length over ``axes``, or by ``epsilon`` if that is larger."""
    wide = upcast_half(x)
    return astype(wide / _lengths(wide, axes).clip(epsilon), x.dtype)


@unit_vectors.gradient("x", survives_edits=True)
@composite(
    infer=lambda grad, x, axes, epsilon: _infer_gradient(grad, x, _infer_units(x, axes)),
    traits=Trait.AUTOCAST_EXEMPT,
)
def unit_vectors_grad(grad: Tensor, x: Tensor, axes: tuple[int, ...], epsilon: float) -> Tensor:
    """Return the gradient of `unit_vectors`."""
    dy, wide = upcast_half(grad), upcast_half(x)
    lengths = _lengths(wide, axes)
    divisors = lengths.clip(epsilon)
    units = wide / divisors
    along = where(lengths < epsilon, 0, (dy * units).sum(axes, keepdim=True))
    return astype((dy - units * along) / divisors, x.dtype)
