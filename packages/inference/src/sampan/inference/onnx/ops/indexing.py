"""Slices, gathers and scatters."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sampan.core import DType, Tensor, ops
from sampan.core.dispatch.shape_inference import UNKNOWN, Spec
from sampan.core.ops.indexing import WHOLE_AXIS, slice_op, take_at
from sampan.core.ops.shape import broadcast_like
from sampan.core.ops.sizes import positions, size_of
from sampan.core.symbolic import certainly
from sampan.inference.onnx.emit import emit, scalar
from sampan.inference.onnx.exporter import (
    exporter,
    exports,
    known,
    require_opset,
    result_spec,
)
from sampan.inference.onnx.sizes import (
    are_fixed,
    as_tensor,
    count_up,
    reshape_to,
    sizes_of,
    smaller,
)


def _backward_stop(size: Any, start: Any, stop: Any) -> Any:
    """Return a stop that gives Python's empty slices, where runtimes would take elements."""
    stop = smaller(stop, 2**31 - 2)
    if are_fixed(start) and start >= -1:
        return stop
    return ops.where(as_tensor(start) < -as_tensor(size), 0, as_tensor(stop))


@exports("slice")
def _slice(x: Tensor, starts: Sequence[Any], stops: Sequence[Any], steps: Sequence[Any]) -> Tensor:
    cuts, picks, shape = [], [], list(x.shape)
    sizes = iter(result_spec().shape)
    for axis, bounds in enumerate(zip(starts, stops, steps, strict=True)):
        start, stop, step = map(scalar, bounds)
        if are_fixed(step) and step == 0:
            picks.append((axis, start))
            continue
        shape[axis] = next(sizes)
        if not certainly(bounds[2] > 0):
            backward = _backward_stop(size_of(x, axis), start, stop)
            stop = backward if are_fixed(step) else ops.where(step < 0, backward, stop)
        if bounds != WHOLE_AXIS:
            cuts.append((start, stop, axis, step))
    if cuts:
        x = emit("Slice", x, *zip(*cuts, strict=True), like=Spec(shape, x.dtype))
    for axis, index in reversed(picks):
        x = take_at(x, [as_tensor(index)], (axis,))
    return x


def _counts_along(index: Tensor, axis: int, like: Tensor) -> bool:
    """Return whether ``index`` holds 0, 1, 2, ... along that axis of ``like``."""
    if index.shape != [n if at == axis else 1 for at, n in enumerate(like.shape)]:
        return False
    if (values := known(index)) is not None:
        return np.array_equal(values.ravel(), np.arange(values.size))
    source = exporter().instruction_of.get(exporter().value_of(index))
    return source is not None and source.op is positions and index._dims[axis] == like._dims[axis]


@exports("take_at")
def _take_at(x: Tensor, given: Sequence[Tensor], axes: Sequence[int]) -> Tensor:
    indices = [index.astype("int64") for index in given]
    if len(axes) == 1:
        return emit("Gather", x, indices[0], axis=axes[0])
    for axis, index in enumerate(given if len(axes) == x.ndim else ()):
        others = (_counts_along(each, at, index) for at, each in enumerate(given) if at != axis)
        if index.ndim == x.ndim and all(others):
            return emit("GatherElements", x, indices[axis], axis=axis)
    rest = [axis for axis in range(x.ndim) if axis not in axes]
    key = ops.stack(ops.broadcast_tensors(indices), -1)
    like = Spec([*key._dims[:-1], *(x._dims[axis] for axis in rest)], x.dtype)
    picked = emit("GatherND", x.transpose([*axes, *rest]), key, like=like)
    first, count = axes[0] if axes[-1] - axes[0] < len(axes) else 0, key.ndim - 1
    order = list(range(count, picked.ndim))
    return picked.transpose([*order[:first], *range(count), *order[first:]])


def _scatter(x: Tensor, select: Callable[[Tensor], Tensor], value: Tensor, how: str = "") -> Tensor:
    """Combine ``value`` into the elements of ``x`` that ``select`` takes.

    ScatterND would need fewer indices, but runtimes let threads race where they repeat.
    """
    sizes, flat = sizes_of(x), x.flatten()
    places = select(reshape_to(count_up(size_of(flat, 0)), sizes))
    updates = broadcast_like(value.astype(x.dtype), places).flatten()
    if how in ("max", "min"):
        require_opset(18)
    if how and x.dtype is DType.FLOAT16:  # ONNX Runtime cannot combine these.
        flat, updates = flat.astype("float32"), updates.astype("float32")
    reduction = {"reduction": how} if how else {}
    whole = emit("ScatterElements", flat, places.flatten(), updates, like=flat, **reduction)
    return reshape_to(whole, sizes)


@exports("put_at")
def _put_at(x: Tensor, indices: Sequence[Tensor], value: Tensor, axes: Any, adds: bool) -> Tensor:
    return _scatter(x, lambda places: take_at(places, indices, axes), value, "add" if adds else "")


@exports("reduce_at")
def _reduce_at(x: Tensor, indices: Sequence[Tensor], value: Tensor, ufunc: str) -> Tensor:
    axes = tuple(range(x.ndim))
    return _scatter(x, lambda places: take_at(places, indices, axes), value, ufunc[:3])


@exports("set_slice")
def _set_slice(x: Tensor, value: Tensor, *bounds: Any) -> Tensor:
    return _scatter(x, lambda places: slice_op(places, *bounds), value)


@exports("slice_grad")
def _slice_grad(part: Tensor, like: Tensor, *bounds: Any) -> Tensor:
    return _set_slice(ops.zeros_like(like, part.dtype), part, *bounds)


@exports("diagonal_grad")
def _diagonal_grad(part: Tensor, like: Tensor, *plane: Any) -> Tensor:
    return _scatter(ops.zeros_like(like, part.dtype), lambda x: x.diagonal(*plane), part)


@exports("wrap_or_clip")
def _wrap_or_clip(index: Tensor, like: Tensor, mode: str) -> Tensor:
    wide, count = index.astype("int64"), ops.numel(like)
    return wide % count if mode == "wrap" else wide.clip(0, count - 1)


@exports("nonzero")
def _nonzero(x: Tensor) -> Tensor:
    mask = x.astype("bool") if x.ndim else x.astype("bool").unsqueeze(0)
    columns = emit("NonZero", mask, like=Spec([mask.ndim, UNKNOWN], DType.INT64))
    return columns.t() if x.ndim else columns.t()[:, :0]


@exports("embedding")
def _embedding(x: Tensor, weight: Tensor, padding_idx: int | None, _: bool) -> Tensor:
    rows = take_at(weight, [x], (0,))
    if padding_idx is None:
        return rows
    is_padding = x.astype("int64") == scalar(padding_idx) % size_of(weight, 0)
    return ops.where(is_padding.unsqueeze(-1), 0.0, rows)


@exports("one_hot")
def _one_hot(x: Tensor, classes: Any) -> Tensor:
    ids, count = x.astype("int64"), scalar(classes)
    if not certainly(classes >= 0):
        count = ops.where(as_tensor(count) < 0, (ids.max() + 1).clip(min=0), count)
    return ids.unsqueeze(-1) == count_up(count)
