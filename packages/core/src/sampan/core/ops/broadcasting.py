"""Broadcasting, and the sum that undoes it.

The ``_like`` ops take a shape from a second tensor, which serves gradient rules when some of its
sizes are not known yet.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sampan.core._tensor import Tensor, method
from sampan.core.arguments import IntsLike, as_ints
from sampan.core.dispatch import Array, Xp, op
from sampan.core.inference import Spec, broadcast_shapes, can_broadcast
from sampan.core.ops.copying import astype, clone
from sampan.core.symbolic import Dim, certainly, derive, is_known

__all__ = ["broadcast_shape", "broadcast_tensors", "broadcast_to", "expand", "expand_as"]


def _require_broadcast(source: list[int], target: list[int]) -> None:
    if not can_broadcast(source, target):
        raise ValueError(
            f"the shape {source} cannot be broadcast to {target}: from the last, each size must "
            "be 1 or equal the new one."
        )


def _infer_broadcast_like(x: Spec, like: Spec) -> Spec:
    _require_broadcast(x.shape, like.shape)
    return Spec(like.shape, x.dtype)


@op(infer=_infer_broadcast_like, constants=["like"])
def broadcast_like(xp: Xp, x: Array, like: Array) -> Array:
    """Return a view of ``x`` in the shape of ``like``. Its elements repeat, so never edit it."""
    return xp.broadcast_to(x, like.shape)


def _infer_sum_like(x: Spec, like: Spec) -> Spec:
    _require_broadcast(like.shape, x.shape)
    return Spec(like.shape, x.dtype)


@op(infer=_infer_sum_like, constants=["like"])
def sum_like(xp: Xp, x: Array, like: Array) -> Array:
    """Sum ``x`` over the axes along which ``like`` broadcasts to it."""
    padded = (1,) * (x.ndim - like.ndim) + like.shape
    axes = tuple(axis for axis, size in enumerate(padded) if size == 1)
    return x.sum(axes, dtype=xp.result_type(x.dtype, xp.int64)).reshape(like.shape)


@sum_like.gradient("x")
def _(grad: Tensor, like_x: Tensor) -> Tensor:
    return broadcast_like(grad, like_x)


@method
def _fit_gradient(grad: Tensor, like: Tensor, is_leaf: bool = False) -> Tensor:
    """Give a rule's result the shape and dtype of the input that it is for."""
    if grad._shape != like._shape:
        grad = sum_like(grad, like)
    return astype(grad, like.dtype)


def given_or_kept(size: Dim, old: Dim) -> Any:
    """Return ``size``, or ``old`` if that is -1."""
    if size == -1:
        return old
    return size if is_known(size) or certainly(size >= 0) else derive(given_or_kept, size, old)


def _expanded(current: Sequence[int], shape: Sequence[int]) -> list[int]:
    added = len(shape) - len(current)
    if any(certainly(size < (0 if axis < added else -1)) for axis, size in enumerate(shape)):
        raise ValueError(
            f"shape is {list(shape)}, but a size must be at least 0, or -1 to keep one of the "
            f"sizes of x, {list(current)}."
        )
    return [
        size if axis < added else given_or_kept(size, current[axis - added])
        for axis, size in enumerate(shape)
    ]


def _infer_expand(x: Spec, shape: Sequence[int]) -> Spec:
    target = _expanded(x.shape, shape)
    _require_broadcast(x.shape, target)
    for axis, size in enumerate(x.shape, len(target) - x.ndim):
        target[axis] = size if is_known(size) and size != 1 else target[axis]
    return Spec(target, x.dtype)


@op(infer=_infer_expand)
def _expand(xp: Xp, x: Array, shape: tuple[int, ...]) -> Array:
    return xp.broadcast_to(x, _expanded(x.shape, shape))


@_expand.gradient("x")
@broadcast_like.gradient("x")
def _(grad: Tensor) -> Tensor:
    return grad


@method
def expand(x: Tensor, shape: IntsLike, *sizes: int, name: str | None = None) -> Tensor:
    """Return a copy of ``x`` broadcast to ``shape``, in which -1 keeps a size."""
    return _expand(x, as_ints("expand", "shape", (shape, *sizes) if sizes else shape))


@method
def broadcast_to(x: Tensor, shape: IntsLike, name: str | None = None) -> Tensor:
    """Return a copy of ``x`` broadcast to ``shape``, in which -1 keeps a size."""
    return _expand(x, as_ints("broadcast_to", "shape", shape))


@method
def expand_as(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Return a copy of ``x`` broadcast to the shape of ``y``."""
    return clone(broadcast_like(x, y))


def _infer_broadcast_tensors(input: Sequence[Spec]) -> list[Spec]:
    shape = broadcast_shapes(*(spec.shape for spec in input))
    return [Spec(shape, spec.dtype) for spec in input]


@op(infer=_infer_broadcast_tensors)
def broadcast_tensors(xp: Xp, input: Sequence[Array]) -> Sequence[Array]:
    """Return copies of the tensors, broadcast to one shape."""
    return list(xp.broadcast_arrays(*input))


@broadcast_tensors.gradient("input")
def _(grad: list[Tensor]) -> list[Tensor]:
    return grad


def broadcast_shape(x_shape: Sequence[int], y_shape: Sequence[int]) -> list[int]:
    """Return the shape that tensors of the two shapes broadcast to."""
    return broadcast_shapes(x_shape, y_shape)
