"""Ops that read shapes, or that reshape, join, split and pad."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from sampan.core import Tensor, ops
from sampan.core.dispatch.shape_inference import UNKNOWN
from sampan.core.ops.indexing import slice_along
from sampan.core.ops.shape import broadcast_like
from sampan.core.ops.sizes import size_of
from sampan.core.symbolic import is_known
from sampan.inference.onnx.emit import emit, emit_many, scalar, vector
from sampan.inference.onnx.exporter import (
    export_op,
    exporter,
    exports,
    literal,
    result_spec,
)
from sampan.inference.onnx.sizes import (
    as_tensor,
    count_up,
    declared,
    expand_to,
    larger,
    reshape_to,
    sizes_of,
)

export_op("shape", functools.partial(emit, "Shape"))
export_op("numel", lambda x: ops.shape(x).prod())
export_op("rank", lambda x: literal(x.ndim))
export_op("reshape_like", lambda x, like: reshape_to(x, sizes_of(like)))
export_op("broadcast_like", lambda x, like: expand_to(x, sizes_of(like)))
export_op("squeeze", lambda x, axes: emit("Squeeze", x, axes=axes) if axes else x)
export_op(
    "concat", lambda parts, axis: emit("Concat", *parts, axis=axis) if parts[1:] else parts[0]
)


@exports("transpose")
def _transpose(x: Tensor, perm: Sequence[int]) -> Tensor:
    return x if list(perm) == sorted(perm) else emit("Transpose", x, perm=perm)


@exports("reshape")
def _reshape(x: Tensor, shape: Sequence[Any]) -> Tensor:
    sizes = []
    for axis, (given, size) in enumerate(zip(shape, result_spec().shape, strict=True)):
        if is_known(size):
            sizes.append(size)
        elif size in x._dims[axis : axis + 1]:
            sizes.append(size_of(x, axis))
        else:
            sizes.append(scalar(given) if getattr(given, "size", None) == size else None)
    missing = [axis for axis, size in enumerate(sizes) if size is None]
    if not missing or (0 not in declared(sizes) and declared(sizes).count(UNKNOWN) == 1):
        return reshape_to(x, sizes)
    if len(missing) == 1 and shape[missing[0]] == -1 and 0 in shape:
        # Runtimes cannot work out the -1 if a size that is copied turns out to be 0.
        have = math.prod(n for axis, n in enumerate(sizes_of(x)) if 0 not in shape[axis : axis + 1])
        want = math.prod(n for n, given in zip(sizes, shape, strict=True) if given not in (0, -1))
        return reshape_to(x, [have // want if size is None else size for size in sizes])
    return emit("Reshape", x, shape)


@exports("flatten")
def _flatten(x: Tensor, start: int, stop: int) -> Tensor:
    if x.ndim and start % x.ndim == stop % x.ndim:
        return x
    sizes, first, last = sizes_of(x), start % max(x.ndim, 1), stop % max(x.ndim, 1)
    merged = functools.reduce(operator.mul, sizes[first : last + 1] or [1])
    return reshape_to(x, [*sizes[:first], merged, *sizes[last + 1 :]])


@exports("unsqueeze")
def _unsqueeze(x: Tensor, axes: Sequence[int]) -> Tensor:
    are_new = [False] * x.ndim
    for axis in axes:
        are_new.insert(axis % (len(are_new) + 1), True)
    return emit("Unsqueeze", x, axes=np.flatnonzero(are_new).tolist()) if axes else x


@exports("expand")
def _expand(x: Tensor, shape: Sequence[Any]) -> Tensor:
    # ONNX keeps a size where it is given 1, and Sampan where it is given -1.
    return emit("Expand", x, vector(shape).abs())


@exports("broadcast_tensors")
def _broadcast_tensors(inputs: Sequence[Tensor]) -> list[Tensor]:
    whole = inputs[0]
    for x in inputs[1:]:
        whole = emit("Expand", whole, ops.shape(x))
    return [broadcast_like(x, whole) for x in inputs]


def _split_into(x: Tensor, sizes: Any, axis: int) -> list[Tensor]:
    specs = [result_spec(at) for at in range(len(exporter().stack[-1].outputs))]
    if all(is_known(spec.shape[axis]) for spec in specs):
        sizes = [spec.shape[axis] for spec in specs]
    return emit_many("Split", specs, x, axis=axis, split=sizes)


@exports("split")
def _split(x: Tensor, sections: Any, axis: int) -> list[Tensor]:
    total = size_of(x, axis)
    if not isinstance(sections, Sequence):
        return _split_into(x, vector([total // operator.index(sections)] * sections), axis)
    sizes = vector(sections)
    return _split_into(x, ops.where(sizes < 0, total - 1 - sizes.sum(), sizes), axis)


export_op(
    "split_like", lambda x, like, axis: _split_into(x, vector(size_of(y, axis) for y in like), axis)
)


@exports("roll")
def _roll(x: Tensor, shifts: Sequence[Any], axes: Sequence[int]) -> Tensor:
    for shift, axis in zip(shifts, axes, strict=True):
        cut, axis = -scalar(shift) % larger(size_of(x, axis), 1), axis % x.ndim
        x = ops.concat([slice_along(x, axis, at) for at in (slice(cut, None), slice(cut))], axis)
    return x


@exports("pad")
def _pad(x: Tensor, before: Sequence[Any], after: Sequence[Any], value: Any) -> Tensor:
    return emit("Pad", x, [*before, *after], as_tensor(value, x.dtype)) if x.ndim else x


@exports("pad_border")
def _pad_border(x: Tensor, before: Sequence[Any], after: Sequence[Any], mode: str) -> Any:
    if mode == "circular":
        return NotImplemented
    return emit("Pad", x, [*before, *after], mode="edge" if mode == "replicate" else mode)


@exports("pad_positions")
def _pad_positions(like: Tensor, axis: int, before: Any, after: Any, mode: str) -> Any:
    size = size_of(like, axis)
    places = count_up(size + scalar(before) + scalar(after)) - scalar(before)
    if mode == "reflect":
        return size - 1 - (places % larger(2 * size - 2, 1) - (size - 1)).abs()
    return places % size if mode == "circular" else places.clip(0, size - 1)
