"""Reads and writes the elements that tensors of indices pick, as NumPy's advanced indexing does.

There is one tensor of indices for each of the ascending ``axes``. They broadcast together, and
their shape replaces those axes: in place if the axes are adjacent, and otherwise at the front.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sampan.core._tensor import Tensor, method
from sampan.core.dispatch import Array, Xp, op
from sampan.core.dtypes import DType, Kind
from sampan.core.inference import UNKNOWN, Spec, broadcast_shapes, require_fit, require_kind
from sampan.core.ops._ufuncs import combine_at
from sampan.core.ops.creation import zeros_like

__all__ = ["nonzero"]

Axes = tuple[int, ...]


def _infer_take_at(x: Spec, indices: Sequence[Spec], axes: Axes) -> Spec:
    if not axes or len(axes) != len(indices) or list(axes) != sorted({*axes} & {*range(x.ndim)}):
        raise IndexError(
            f"{len(indices)} indices for the axes {list(axes)} do not fit shape {x.shape}."
        )
    for index in indices:
        require_kind([Kind.INTEGER], index=index)
    picked = broadcast_shapes(*(index.shape for index in indices))
    rest = [size for axis, size in enumerate(x.shape) if axis not in axes]
    at = axes[0] if axes[-1] - axes[0] == len(axes) - 1 else 0
    return Spec([*rest[:at], *picked, *rest[at:]], x.dtype)


def _checked_key(x: Array, indices: Sequence[Array], axes: Axes) -> tuple[Any, ...]:
    key: list[Any] = [slice(None)] * x.ndim
    for axis, index in zip(axes, indices, strict=True):
        size = x.shape[axis]
        for extreme in (int(index.min()), int(index.max())) if index.size else ():
            if not -size <= extreme < size:
                raise IndexError(
                    f"the index {extreme} is out of range for axis {axis} of shape {list(x.shape)}."
                )
        key[axis] = index
    return tuple(key)


@op(infer=_infer_take_at)
def take_at(xp: Xp, x: Array, indices: Sequence[Array], axes: Axes) -> Array:
    """Return the picked elements of ``x``."""
    return x[_checked_key(x, indices, axes)]


@take_at.gradient("x")
def _(grad: Tensor, like_x: Tensor, indices: list[Tensor], axes: Axes) -> Tensor:
    return put_at(zeros_like(like_x), indices, grad, axes, True)


def _infer_put_at(x: Spec, indices: Sequence[Spec], value: Spec, axes: Axes, _: bool) -> Spec:
    require_fit(value, _infer_take_at(x, indices, axes))
    return x


@op(infer=_infer_put_at)
def put_at(
    xp: Xp, x: Array, indices: Sequence[Array], value: Array, axes: Axes, accumulate: bool = False
) -> Array:
    """Return a copy of ``x`` with ``value`` written or added to the picked elements.

    Where an element is picked twice, the last write wins.
    """
    result, key = x.copy(), _checked_key(x, indices, axes)
    if accumulate:
        combine_at(xp, "add", result, key, value)
    else:
        result[key] = value
    return result


@put_at.gradient("x")
def _(
    grad: Tensor, indices: list[Tensor], like_value: Tensor, axes: Axes, accumulate: bool
) -> Tensor:
    return grad if accumulate else put_at(grad, indices, zeros_like(like_value), axes)


@put_at.gradient("value")
def _(grad: Tensor, indices: list[Tensor], axes: Axes, accumulate: bool) -> Tensor:
    return (take_at if accumulate else _take_last)(grad, indices, axes)


@op(infer=_infer_take_at)
def _take_last(xp: Xp, x: Array, indices: Sequence[Array], axes: Axes) -> Array:
    """Like `take_at`, with zeros for every pick of an element but the last."""
    key = _checked_key(x, indices, axes)
    picked = x[key]
    turns = xp.arange(picked.size).reshape(picked.shape)
    last_turn = xp.empty(x.shape, turns.dtype)
    last_turn[key] = turns
    return xp.where(last_turn[key] == turns, picked, 0)


@_take_last.gradient("x")
def _(grad: Tensor, like_x: Tensor, indices: list[Tensor], axes: Axes) -> Tensor:
    return put_at(zeros_like(like_x), indices, grad, axes)


@op(infer=lambda x: Spec([UNKNOWN, x.ndim], DType.INT64), constants=["x"])
def _nonzero(xp: Xp, x: Array) -> Array:
    return xp.argwhere(x)


@method
def nonzero(x: Tensor, as_tuple: bool = False) -> Any:
    """Return the indices of the nonzero elements: a row for each, or a 1-D tensor for each axis."""
    found = _nonzero(x)
    return tuple(found[:, axis] for axis in range(found._shape[1])) if as_tuple else found
