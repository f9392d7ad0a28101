"""Views with arbitrary strides or another dtype, and sliding windows."""

from __future__ import annotations

from typing import Any

from sampan.core.arguments import IntsLike, as_axis, as_int, as_ints, as_operand, as_shape
from sampan.core.dispatch.modes import overridable
from sampan.core.dispatch.op import Array, Xp, composite, op
from sampan.core.dispatch.shape_inference import Spec, any_below, is_divisible, require_fit
from sampan.core.dispatch.traits import Trait
from sampan.core.dtypes import DType, as_dtype
from sampan.core.ops.creation import arange, full, zeros_like
from sampan.core.ops.indexing import put_at, take_at
from sampan.core.ops.inplace import is_recorded
from sampan.core.ops.shape import reshape, reshape_like
from sampan.core.ops.sizes import size_of
from sampan.core.symbolic import certainly, possibly
from sampan.core.tensor import Tensor, method

__all__ = ["as_strided", "unfold", "view", "view_as"]

Sizes = tuple[int, ...]


def _infer_windows(x: Spec, axis: int, size: int, step: int) -> Spec:
    if any_below([step - 1, size, x.shape[axis] - size], 0):
        raise ValueError(f"windows of {size}, {step} apart, do not fit axis {axis} of {x.shape}.")
    count = (x.shape[axis] - size) // step + 1
    return Spec([*x.shape[:axis], count, *x.shape[axis + 1 :], size], x.dtype)


def _window_indices(x: Tensor, axis: int, size: int, step: int) -> Tensor:
    size, step = as_operand(size), as_operand(step)
    return arange(0, size_of(x, axis) - size + 1, step).unsqueeze(1) + arange(size)


@composite(infer=_infer_windows, traits=Trait.VIEW)
def sliding_windows_op(x: Tensor, axis: int, size: int, step: int) -> Tensor:
    return take_at(x, [_window_indices(x, axis, size, step)], (axis,)).moveaxis(axis + 1, -1)


@sliding_windows_op.gradient("x")
def _(grad: Tensor, like_x: Tensor, axis: int, size: int, step: int) -> Tensor:
    indices = _window_indices(like_x, axis, size, step)
    return put_at(zeros_like(like_x), [indices], grad.moveaxis(-1, axis + 1), (axis,), True)


@method
def unfold(x: Tensor, axis: int, size: int, step: int, name: str | None = None) -> Tensor:
    """Return a view of the windows along ``axis``, with their elements along a new last axis."""
    if x.ndim == 0:
        raise ValueError("unfold: x is 0-D, so it has no axis to slide along.")
    size, step = as_int("unfold", "size", size), as_int("unfold", "step", step)
    return sliding_windows_op(x, as_axis("unfold", axis, x.ndim), size, step)


def _infer_strided(x: Spec, sizes: Sizes, steps: Sizes, start: int) -> Spec:
    if x.ndim != 1 or len(sizes) != len(steps) or any_below([start, *sizes, *steps], 0):
        raise ValueError(
            f"the shape {list(sizes)} and the stride {list(steps)}, from element {start}, are no "
            "layout."
        )
    last = start + sum((size - 1) * step for size, step in zip(sizes, steps, strict=True))
    if not any(possibly(size < 1) for size in sizes) and certainly(last >= x.shape[0]):
        raise IndexError(
            f"the shape {list(sizes)} and the stride {list(steps)} reach the index {last}, which "
            f"is out of range for memory of {x.shape[0]} elements."
        )
    return Spec(sizes, x.dtype)


def _strided_indices(sizes: Sizes, steps: Sizes, start: int) -> Tensor:
    index = full([], start, DType.INT64)
    for size, step in zip(sizes, steps, strict=True):
        index = index.unsqueeze(-1) + arange(size) * step
    return index


@composite(infer=_infer_strided, traits=Trait.VIEW)
def strided_view_op(x: Tensor, sizes: Sizes, steps: Sizes, start: int) -> Tensor:
    return take_at(x, [_strided_indices(sizes, steps, start)], (0,))


def _infer_strided_grad(grad: Spec, like: Spec, sizes: Sizes, steps: Sizes, start: int) -> Spec:
    require_fit(grad, _infer_strided(like, sizes, steps, start))
    return like


@strided_view_op.gradient("x", arguments=["grad", "like_x", "sizes", "steps", "start"])
@composite(infer=_infer_strided_grad, constants=["like"])
def strided_view_grad_op(
    grad: Tensor, like: Tensor, sizes: Sizes, steps: Sizes, start: int
) -> Tensor:
    return put_at(zeros_like(like), [_strided_indices(sizes, steps, start)], grad, (0,), True)


@overridable
def memory_of(x: Tensor) -> Tensor:
    """Return all the memory that ``x`` lies in, as a vector. A graph's variable has its own."""
    root = x if x._base is None or x._base.dtype is not x.dtype else x._base
    if not root._is_initialized():
        return x.flatten()
    memory = root._whole_memory()
    if root.is_contiguous() and root.size == memory.size:
        return root.flatten()
    if not is_recorded(root):
        return memory
    start = (root.data_ptr() - memory.data_ptr()) // root.dtype.itemsize
    positions = _strided_indices(root._shape, root._strides, start)
    return put_at(memory, [positions], root, (0,))


@method
def as_strided(
    x: Tensor, shape: IntsLike, stride: IntsLike, offset: int = 0, name: str | None = None
) -> Tensor:
    """Return a view of the elements ``stride`` apart in the memory that ``x`` lies in.

    ``offset`` counts bytes from the start of that memory, which for a slice is its source's.
    """
    if offset % x.dtype.itemsize:
        raise ValueError(
            f"as_strided: offset is {offset}, but an element of {x.dtype.label} takes "
            f"{x.dtype.itemsize} bytes."
        )
    sizes, steps = as_shape("as_strided", shape), as_ints("as_strided", "stride", stride)
    return strided_view_op(memory_of(x), sizes, steps, offset // x.dtype.itemsize)


def _infer_reinterpret(x: Spec, own: DType, dtype: DType) -> Spec:
    if own.itemsize == dtype.itemsize:
        return Spec(x.shape, dtype)
    if not x.shape or not is_divisible(x.shape[-1] * own.itemsize, dtype.itemsize):
        raise ValueError(
            f"rows of {own.label} in shape {x.shape} do not divide into {dtype.label}."
        )
    return Spec([*x.shape[:-1], x.shape[-1] * own.itemsize // dtype.itemsize], dtype)


@op(infer=_infer_reinterpret, constants=["x"], traits=Trait.VIEW)
def reinterpret_op(xp: Xp, x: Array, own: DType, dtype: DType) -> Array:
    return x.astype(own.numpy, order="C").view(dtype.numpy)


@method
def view(x: Tensor, shape_or_dtype: Any, *sizes: int, name: str | None = None) -> Tensor:
    """Do `reshape`, or view the bytes as elements of another dtype."""
    if isinstance(shape_or_dtype, (int, list, tuple, Tensor)):
        return reshape(x, shape_or_dtype, *sizes)
    dtype = as_dtype(shape_or_dtype)
    return x if dtype is x.dtype else reinterpret_op(x, x.dtype, dtype)


@method
def view_as(x: Tensor, other: Tensor, name: str | None = None) -> Tensor:
    """Return ``x`` in the shape of ``other``."""
    return reshape_like(x, other)
