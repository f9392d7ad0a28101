"""A tensor's sizes: as numbers where every run has the same ones, and otherwise as tensors."""

from __future__ import annotations

from typing import Any

from sampan.core.dispatch.modes import overridable
from sampan.core.dispatch.op import Array, Xp, composite, op
from sampan.core.dispatch.shape_inference import UNKNOWN, Spec, same_as_first
from sampan.core.dispatch.traits import Trait
from sampan.core.dtypes import DType
from sampan.core.tensor import Tensor, method

__all__ = ["numel", "rank", "shape"]


@op(infer=lambda x: Spec([x.ndim], DType.INT64), traits=Trait.SHAPE_ONLY)
def shape(xp: Xp, input: Array) -> Array:
    """Return the shape of ``input`` as a 1-D tensor.

    Args:
        input: A tensor. In a graph, its sizes are read on each run.

    >>> paddle.shape(paddle.zeros([2, 3])).tolist()
    [2, 3]
    """
    return xp.asarray(input.shape, xp.int64)


@method
@op(infer=lambda x: Spec([], DType.INT64), traits=Trait.SHAPE_ONLY)
def numel(xp: Xp, x: Array) -> Array:
    """Return the number of elements as a 0-D tensor."""
    return xp.asarray(x.size)


@method
@op(infer=lambda x: Spec([], DType.INT32), traits=Trait.SHAPE_ONLY)
def rank(xp: Xp, input: Array) -> Array:
    """Return the number of dimensions as a 0-D tensor."""
    return xp.asarray(input.ndim)


@overridable
def is_size_fixed(x: Tensor, axis: int) -> bool:
    """Return whether every run has the size that ``x.shape`` shows along ``axis``.

    A saved model can be fed other sizes than it declares, so a graph's numbers are not enough.
    """
    return x._shape[axis] != UNKNOWN


def fixed_size(x: Tensor, axis: int) -> int:
    """Return the size along ``axis`` if `is_size_fixed`, and otherwise UNKNOWN."""
    return x._shape[axis] if is_size_fixed(x, axis) else UNKNOWN


def is_shape_fixed(x: Tensor) -> bool:
    """Return whether `is_size_fixed` holds for every axis."""
    return all(is_size_fixed(x, axis) for axis in range(x.ndim))


@overridable
def pinned_size(op_name: str, x: Tensor, axis: int) -> int:
    """Return ``x.shape[axis]``. A graph that is run at another size raises."""
    return x._shape[axis]


def size_of(x: Tensor, axis: int) -> Any:
    """Return the size along ``axis``: an int, or a 0-D tensor if only a run can tell it."""
    return x._shape[axis] if is_size_fixed(x, axis) else shape(x)[axis]


@composite(infer=same_as_first)
def scale_size(size: Tensor, factor: float) -> Tensor:
    """Return ``int(size * factor)``. It is an op so that inference can follow it."""
    return (size.astype("float64") * factor).astype(size.dtype)


def scaled_size(x: Tensor, axis: int, factor: float) -> Any:
    """Return ``int(size * factor)`` for the size along ``axis``, as `size_of` would."""
    size = size_of(x, axis)
    return scale_size(size, factor) if isinstance(size, Tensor) else int(size * factor)


def shorter_side(x: Tensor) -> Any:
    """Return the lesser of the last two sizes, as `size_of` would."""
    rows, columns = size_of(x, -2), size_of(x, -1)
    return (rows + columns - abs(rows - columns)) // 2


def known_size(op_name: str, x: Tensor, axis: int) -> int:
    """Return `pinned_size`, or raise if the graph does not even declare one."""
    if x._shape[axis] == UNKNOWN:
        raise ValueError(
            f"{op_name}: x has shape {x.shape}, but its size along axis {axis} must be known when "
            "the graph is built."
        )
    return pinned_size(op_name, x, axis)


def _only_axis(sizes: list[int], axis: int) -> list[int]:
    return [size if each == axis else 1 for each, size in enumerate(sizes)]


@op(infer=lambda like, axis: Spec(_only_axis(like.shape, axis), DType.INT64))
def positions(xp: Xp, like: Array, axis: int) -> Array:
    """Return 0, 1, 2, ... along ``axis``, in a shape that broadcasts to that of ``like``."""
    return xp.arange(like.shape[axis]).reshape(_only_axis(like.shape, axis))
