"""Layers that rearrange, select or describe elements."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from paddle.fluid._adapting import as_sizes, at_least_1d, builds, layer, operator
from paddle.fluid.layers._arithmetic import _finish
from sampan.core import Tensor, ops
from sampan.core.arguments import (
    IntLike,
    IntsLike,
    as_ints,
    as_list,
    require_choice,
    require_tensors,
)
from sampan.core.dispatch.shape_inference import UNKNOWN
from sampan.nn import functional as F
from sampan.static.control_flow import tensor_array
from sampan.static.control_flow.tensor_array import TensorArray

__all__ = [
    "expand",
    "expand_as",
    "flatten",
    "gather",
    "gather_nd",
    "label_smooth",
    "multiplex",
    "one_hot",
    "pad",
    "pad2d",
    "rank",
    "reshape",
    "scatter",
    "scatter_nd",
    "scatter_nd_add",
    "shape",
    "size",
    "slice",
    "split",
    "squeeze",
    "stack",
    "strided_slice",
    "transpose",
    "unsqueeze",
    "unstack",
    "where",
]

_PAD_MODES = {"constant": "constant", "reflect": "reflect", "edge": "replicate"}


@builds
def reshape(
    x: Tensor,
    shape: IntsLike,
    actual_shape: Tensor | None = None,
    act: str | None = None,
    inplace: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return ``x`` in ``shape``, or in ``actual_shape`` if given. ``inplace`` is a hint."""
    with operator("reshape2"):
        rank = None if isinstance(shape, Tensor) else len(as_ints("reshape", "shape", shape))
        result = ops.reshape(x, as_sizes(shape if actual_shape is None else actual_shape, rank))
    return _finish("reshape2", result, act, name)


@layer("squeeze2")
def squeeze(input: Tensor, axes: IntsLike, name: str | None = None) -> Tensor:
    """Remove those of ``axes`` that have size 1, or for an empty list all that have."""
    return at_least_1d(ops.squeeze(input, axes))


@layer("unsqueeze2")
def unsqueeze(input: Tensor, axes: IntsLike, name: str | None = None) -> Tensor:
    """Insert an axis of size 1 at each of ``axes``, one after the other."""
    return ops.unsqueeze(input, axes)


@layer("transpose2")
def transpose(x: Tensor, perm: IntsLike, name: str | None = None) -> Tensor:
    """Reorder the axes so that axis ``i`` is the old ``perm[i]``."""
    return ops.transpose(x, perm)


@layer("flatten2")
def flatten(x: Tensor, axis: int = 1, name: str | None = None) -> Tensor:
    """Return a matrix whose rows are the axes before ``axis``, and its columns the rest."""
    require_tensors("flatten", x=x)
    if not 0 <= axis <= x.ndim:
        raise ValueError(f"flatten: axis is {axis}, but must be in [0, {x.ndim}].")
    if axis in (0, x.ndim):
        return x.flatten().unsqueeze(1 if axis else 0)
    return x.flatten(axis).flatten(0, axis - 1)


@layer()
def split(
    input: Tensor, num_or_sections: IntsLike, dim: IntLike = -1, name: str | None = None
) -> list[Tensor]:
    """Cut ``input`` along ``dim`` into so many equal parts, or into parts of these sizes."""
    return ops.split(input, num_or_sections, dim)


@layer()
def stack(x: Any, axis: int = 0) -> Tensor:
    """Join tensors of one shape, or the elements of an array, along a new axis."""
    parts: Any = [x] if isinstance(x, (Tensor, TensorArray)) else x
    if len(parts) == 1 and isinstance(parts[0], TensorArray):
        return tensor_array.tensor_array_to_tensor(parts[0], axis, True)[0]
    return ops.stack(parts, axis)


@layer()
def unstack(x: Tensor, axis: int = 0, num: int | None = None) -> list[Tensor]:
    """Return the ``num`` slices of ``x`` along ``axis``."""
    return [at_least_1d(each) for each in ops.unstack(x, axis, num)]


@layer()
def expand(x: Tensor, expand_times: IntsLike, name: str | None = None) -> Tensor:
    """Repeat ``x`` so many times along each axis, as the later ``tile`` does."""
    times = as_ints("expand", "expand_times", expand_times)
    if len(times) != x.ndim:
        raise ValueError(
            f"expand: expand_times has {len(times)} numbers, but x has shape {x.shape}."
        )
    return ops.tile(x, expand_times)


@layer()
def expand_as(x: Tensor, target_tensor: Tensor, name: str | None = None) -> Tensor:
    """Repeat ``x`` along each axis until it has the shape of ``target_tensor``."""
    require_tensors("expand_as", x=x, target_tensor=target_tensor)
    pairs = zip(x.shape, target_tensor.shape, strict=False)
    times = [wanted // size if min(size, wanted) > 1 else 1 for size, wanted in pairs]
    return ops.expand_as(ops.tile(x, times) if max(times) > 1 else x, target_tensor)


@layer()
def slice(input: Tensor, axes: IntsLike, starts: IntsLike, ends: IntsLike) -> Tensor:
    """Keep the part from ``starts`` up to ``ends`` along ``axes``."""
    return ops.slice(input, axes, starts, ends)


def _backward_end(end: Any, step: Any) -> Any:
    if not isinstance(step, Tensor) and step > 0:
        return end
    is_open = (end == -1) & (step < 0)
    return end - (is_open.astype("int32") if isinstance(is_open, Tensor) else is_open) * (1 << 30)


@layer()
def strided_slice(
    input: Tensor, axes: IntsLike, starts: IntsLike, ends: IntsLike, strides: IntsLike
) -> Tensor:
    """Like `slice`, in steps of ``strides``. Going backwards, an end of -1 is before the start."""
    count = len(as_list(axes))
    lasts, steps = (
        as_sizes(x, count).unbind() if isinstance(x, Tensor) else as_list(x)
        for x in (ends, strides)
    )
    if len(lasts) == len(steps):
        lasts = list(map(_backward_end, lasts, steps))
    return ops.strided_slice(input, axes, starts, lasts, strides)


@layer()
def gather(input: Tensor, index: Tensor, overwrite: bool = True) -> Tensor:
    """Return the rows ``index``. The gradients of a repeated row add up, whatever ``overwrite``."""
    return ops.gather(input, at_least_1d(index))


@layer()
def gather_nd(input: Tensor, index: Tensor, name: str | None = None) -> Tensor:
    """Return the slices whose positions lie along the last axis of ``index``."""
    return at_least_1d(ops.gather_nd(input, index))


@layer()
def scatter(
    input: Tensor, index: Tensor, updates: Tensor, name: str | None = None, overwrite: bool = True
) -> Tensor:
    """Return ``input`` with its rows ``index`` replaced by ``updates``, or by their sums."""
    return ops.scatter(input, index, updates, overwrite)


@layer()
def scatter_nd_add(ref: Tensor, index: Tensor, updates: Tensor, name: str | None = None) -> Tensor:
    """Return ``ref`` with ``updates`` added at the positions that `gather_nd` would read."""
    return ops.scatter_nd_add(ref, index, updates)


scatter_nd = layer("scatter_nd_add")(ops.scatter_nd)
multiplex = layer()(ops.multiplex)


@layer("where_index")
def where(condition: Tensor) -> Tensor:
    """Return the position of each true element, one to a row."""
    positions: Tensor = ops.nonzero(condition)
    return positions


@layer()
def shape(input: Tensor) -> Tensor:
    """Return the shape as an int32 tensor."""
    return ops.shape(input).astype("int32")


@layer()
def size(input: Tensor) -> Tensor:
    """Return the number of elements, in the shape [1]."""
    return at_least_1d(ops.numel(input))


@layer("assign_value")
def rank(input: Tensor) -> Tensor:
    """Return the number of axes."""
    return ops.rank(input)


@layer()
def pad(x: Tensor, paddings: IntsLike, pad_value: float = 0.0, name: str | None = None) -> Tensor:
    """Widen ``x`` by a flat list of (before, after) widths for every axis."""
    if len(widths := as_ints("pad", "paddings", paddings)) != 2 * x.ndim:
        raise ValueError(f"pad: paddings has {len(widths)} widths, but x has shape {x.shape}.")
    return F.pad(x, paddings, value=pad_value)


@layer()
def pad2d(
    input: Tensor,
    paddings: Sequence[IntLike] | Tensor = (0, 0, 0, 0),
    mode: str = "constant",
    pad_value: float = 0.0,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Pad images by the widths (top, bottom, left, right)."""
    require_choice("pad2d", "mode", mode, tuple(_PAD_MODES))
    top, bottom, left, right = paddings
    return F.pad(input, [left, right, top, bottom], _PAD_MODES[mode], pad_value, data_format)


def _without_last_axis(op: str, ids: Tensor) -> Tensor:
    """Return ids without the last axis of size 1 that the oldest layers ask for."""
    require_tensors(op, input=ids)
    if ids.shape[-1:] not in ([1], [UNKNOWN]):
        raise ValueError(
            f"{op}: input has shape {ids.shape}, but its last size must be 1. fluid.{op} takes ids "
            "of any shape."
        )
    return ids.reshape([0] * (ids.ndim - 1))


def _one_hot(ids: Tensor, depth: IntLike, allow_out_of_range: bool) -> Tensor:
    if not allow_out_of_range:
        return F.one_hot(ids, depth)
    return (ids.unsqueeze(-1) == ops.arange(depth, dtype=ids.dtype)).astype("float32")


@layer()
def one_hot(input: Tensor, depth: IntLike, allow_out_of_range: bool = False) -> Tensor:
    """Replace the last axis, of size 1, with ``depth`` zeros that have a 1 at the id."""
    return _one_hot(_without_last_axis("one_hot", input), depth, allow_out_of_range)


@layer()
def label_smooth(
    label: Tensor,
    prior_dist: Tensor | None = None,
    epsilon: float = 0.1,
    dtype: str = "float32",
    name: str | None = None,
) -> Tensor:
    """Move the share ``epsilon`` of each distribution to ``prior_dist``, or to a uniform one."""
    return F.label_smooth(label, prior_dist, epsilon).astype(dtype)
