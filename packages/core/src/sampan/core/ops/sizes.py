"""A tensor's sizes as tensors, which have values even where a program's sizes are unknown."""

from __future__ import annotations

from typing import Any

from sampan.core._tensor import Tensor, method
from sampan.core.dispatch import Array, Xp, op
from sampan.core.dtypes import DType
from sampan.core.inference import UNKNOWN, Spec

__all__ = ["numel", "rank", "shape"]


@op(infer=lambda x: Spec([x.ndim], DType.INT64))
def shape(xp: Xp, input: Array) -> Array:
    """Return the shape of ``input`` as a 1-D tensor."""
    return xp.asarray(input.shape, xp.int64)


@method
@op(infer=lambda x: Spec([], DType.INT64))
def numel(xp: Xp, x: Array) -> Array:
    """Return the number of elements as a 0-D tensor."""
    return xp.asarray(x.size)


@method
@op(infer=lambda x: Spec([], DType.INT32))
def rank(xp: Xp, input: Array) -> Array:
    """Return the number of dimensions as a 0-D tensor."""
    return xp.asarray(input.ndim)


def size_of(x: Tensor, axis: int) -> Any:
    """Return the size along ``axis``: an int, or a 0-D tensor if only a run can tell it."""
    size = x._shape[axis]
    return shape(x)[axis] if size == UNKNOWN else size


def scaled_size(x: Tensor, axis: int, factor: float) -> Any:
    """Return ``int(size * factor)`` for the size along ``axis``, as `size_of` would."""
    size = size_of(x, axis)
    if isinstance(size, Tensor):
        return (size.astype("float64") * factor).astype("int64")
    return int(size * factor)


def shorter_side(x: Tensor) -> Any:
    """Return the lesser of the last two sizes, as `size_of` would."""
    rows, columns = size_of(x, -2), size_of(x, -1)
    return (rows + columns - abs(rows - columns)) // 2


def known_size(op_name: str, x: Tensor, axis: int) -> int:
    """Return the size along ``axis``, or raise if only a run can tell it."""
    if x._shape[axis] == UNKNOWN:
        raise ValueError(
            f"{op_name}: x has shape {x.shape}, but its size along axis {axis} must be known when "
            "the graph is built."
        )
    return x._shape[axis]


def _along(sizes: list[int], axis: int) -> list[int]:
    return [size if each == axis else 1 for each, size in enumerate(sizes)]


@op(infer=lambda like, axis: Spec(_along(like.shape, axis), DType.INT64))
def positions(xp: Xp, like: Array, axis: int) -> Array:
    """Return 0, 1, 2, ... along ``axis``, in a shape that broadcasts to that of ``like``."""
    return xp.arange(like.shape[axis]).reshape(_along(like.shape, axis))
