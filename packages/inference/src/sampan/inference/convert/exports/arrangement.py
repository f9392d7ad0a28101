"""Ops that move, pick and replace elements."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Sequence
from typing import Any

from sampan.core import Tensor, ops
from sampan.core.dispatch.shape_inference import UNKNOWN, Spec, broadcast_shapes
from sampan.core.ops.indexing import put_at, slice_op
from sampan.core.ops.shape import size_of
from sampan.inference.convert.exporter import SPELLINGS, Array, emit, exporter, spells
from sampan.inference.convert.exports._sizes import fixed, number, numbers, sizes_of
from sampan.static.ir.graph import DynamicInt

# Paddle 2 keeps bounds in 32 bits.
_FARTHEST = 2**31 - 1


@spells("shape")
def _shape(x: Tensor) -> Any:
    if isinstance(array := exporter().found(x), Array):
        length = exporter().array_op("array_length", {"x": array}, [1], "int64")
        return ops.concat([length, length])
    return emit("shape", input=x).astype("int64") if x.ndim else ops.zeros([0], "int64")


def _is_same(a: Sequence[Any], b: Sequence[Any]) -> bool:
    return UNKNOWN not in a and list(a) == list(b)


@spells("reshape")
def _reshape(x: Tensor, shape: Sequence[Any]) -> Any:
    if _is_same(x.shape, shape):
        return x
    if x.ndim == 0 and list(shape) == [1]:
        return x.unsqueeze(0)
    return emit("reshape", x=x, shape=numbers(shape, "int32"))


@spells("flatten")
def _flatten(x: Tensor, start: int, stop: int) -> Any:
    if not x.ndim or start % x.ndim == stop % x.ndim:
        return x if x.ndim else x.reshape([1])
    if x.dtype.label == "bool":  # Paddle 2 has no kernel for these.
        return x.astype("int32").flatten(start, stop).astype("bool")
    return emit("flatten", x=x, start_axis=start, stop_axis=stop)


@spells("expand")
def _expand(x: Tensor, shape: Sequence[Any]) -> Any:
    if _is_same(x.shape, shape):
        return x
    return emit("expand", x=x.unsqueeze([0] * (len(shape) - x.ndim)), shape=numbers(shape, "int32"))


@spells("broadcast_tensors")
def _broadcast(tensors: Sequence[Tensor]) -> list[Tensor]:
    shape: Any = broadcast_shapes(*(x.shape for x in tensors))
    if UNKNOWN in shape:
        shape = sizes_of(
            functools.reduce(operator.add, (ops.zeros_like(x, "int32") for x in tensors))
        )
    return [x.expand(shape) for x in tensors]


@spells("sum_like")
def _sum_like(x: Tensor, like: Tensor) -> Tensor:
    """Sizes that only a run can tell are taken not to have been broadcast."""
    added = x.ndim - like.ndim
    axes = [*range(added), *(added + at for at, size in enumerate(like.shape) if size == 1)]
    return x.sum(axes, keepdim=True).reshape(sizes_of(like)) if axes else x


@spells("squeeze_output")
def _squeeze_output(x: Tensor, axes: frozenset[int], is_assumed: bool) -> Any:
    y = emit("squeeze", x=x, axis=sorted(axes))
    if not is_assumed:
        y._value.spec = Spec(x._shape, x.dtype)
    return y


@spells("squeeze")
def _squeeze(x: Tensor, axes: Sequence[int]) -> Any:
    return emit("squeeze", x=x, axis=list(axes)) if axes else x


@spells("split")
def _split(x: Tensor, sections: Any, axis: int) -> Any:
    if isinstance(sections, int):
        return emit("split_with_num", x=x, axis=axis, num=sections)
    sizes = [number(each) for each in sections]
    rest = size_of(x, axis) - sum(sizes) - 1
    ends = [0]
    for size in sizes:
        ends.append(ends[-1] + (rest if type(size) is int and size == -1 else size))
    return [x[(*[slice(None)] * axis, slice(a, b))] for a, b in itertools.pairwise(ends)]


def _bounded(bound: Any) -> Any:
    return (
        number(bound) if isinstance(bound, DynamicInt) else max(min(bound, _FARTHEST), -_FARTHEST)
    )


def _in_order(start: int, stop: int, size: int) -> tuple[int, int]:
    """Paddle 2 refuses an empty range that ends before it starts."""
    if size == UNKNOWN:
        is_empty = stop == 0 or (stop < start and (start < 0) == (stop < 0))
    else:
        is_empty = size > 0 and not range(size)[start:stop]
    return (0, 0) if is_empty else (start, stop)


@spells("slice")
def _take_slice(x: Any, starts: Sequence[Any], stops: Sequence[Any], steps: Sequence[int]) -> Any:
    plain, strided = list[tuple[Any, ...]](), list[tuple[Any, ...]]()
    for axis, (start, stop, step) in enumerate(
        zip(map(_bounded, starts), map(_bounded, stops), steps, strict=True)
    ):
        if fixed([step])[0] < 0:
            # Paddle 2 mishandles negative steps.
            x, start, stop, step = emit("flip", x=x, axis=[axis]), -1 - start, -1 - stop, -step
            start = start if isinstance(start, Tensor) else _bounded(start)
        if step and not (isinstance(start, Tensor) or isinstance(stop, Tensor)):
            start, stop = _in_order(start, stop, x.shape[axis])
        if step > 1:
            strided.append((axis, start, stop, _bounded(step)))
        elif step == 0:
            plain.append((axis, start, start + 1 + (start == -1) * _FARTHEST))
        elif (
            isinstance(start, Tensor) or isinstance(stop, Tensor) or (start, stop) != (0, _FARTHEST)
        ):
            plain.append((axis, start, stop))
    if strided:
        axes, *bounds = zip(*strided, strict=True)
        first, last, by = (numbers(each, "int32") for each in bounds)
        x = emit(
            "strided_slice",
            x=x,
            starts=first,
            ends=last,
            strides=by,
            axes=list(axes),
            infer_flags=[-1 if isinstance(first, Tensor) or isinstance(last, Tensor) else 1]
            * len(axes),
        )
    if plain:
        axes, *bounds = zip(*plain, strict=True)
        first, last = (numbers(each, "int32") for each in bounds)
        is_known = isinstance(first, list) and isinstance(last, list)
        dropped = [axis for axis, step in enumerate(steps) if step == 0]
        flags = [1 if is_known else -1] * len(axes)
        x = emit(
            "slice",
            input=x,
            starts=first,
            ends=last,
            axes=list(axes),
            infer_flags=flags,
            decrease_axis=dropped,
        )
    return x


@spells("set_slice")
def _set_slice(x: Tensor, value: Tensor, *bounds: Any) -> Tensor:
    places = ops.arange(ops.numel(x)).reshape(sizes_of(x))
    return put_at(x.flatten(), [slice_op(places, *bounds)], value, (0,)).reshape(sizes_of(x))


class _Rows:
    """``x`` with the indexed axes merged into its first, and one index into that."""

    def __init__(self, x: Tensor, indices: Sequence[Tensor], axes: Sequence[int]) -> None:
        self.order = [*axes, *(axis for axis in range(x.ndim) if axis not in axes)]
        self.moved, self.index = (
            x.transpose(self.order),
            _from_front(indices[0], size_of(x, axes[0])),
        )
        for index, axis in zip(indices[1:], axes[1:], strict=True):
            self.index = self.index * size_of(x, axis) + _from_front(index, size_of(x, axis))
        self.rows = self.moved.flatten(0, len(axes) - 1)
        self.picked = [*sizes_of(self.index), *sizes_of(self.rows, 1)]
        # Adjacent axes give way to the index's where they were.
        at, rank = axes[0] if axes[-1] - axes[0] == len(axes) - 1 else 0, self.index.ndim
        self.arranged = [*range(rank, rank + at), *range(rank), *range(rank + at, len(self.picked))]


def _from_front(index: Tensor, size: Any) -> Any:
    wide = index.astype("int64")
    return wide + (wide < 0).astype("int64") * size


def _undone(order: Sequence[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


@spells("take_at")
def _take_at(x: Tensor, indices: Sequence[Tensor], axes: Sequence[int]) -> Any:
    if len(axes) == indices[0].ndim == 1:
        return emit("gather", x=x, index=_from_front(indices[0], size_of(x, axes[0])), axis=axes[0])
    rows = _Rows(x, indices, axes)
    taken = emit("gather", x=rows.rows, index=rows.index.flatten())
    return taken.reshape(rows.picked).transpose(rows.arranged)


@spells("put_at")
def _put_at(
    x: Tensor, indices: Sequence[Tensor], value: Tensor, axes: Sequence[int], adds: bool
) -> Any:
    if x.dtype.label == "bool":
        return put_at(x.astype("int32"), indices, value.astype("int32"), axes, adds).astype("bool")
    rows = _Rows(x, indices, axes)
    spread = value.expand([rows.picked[at] for at in rows.arranged]).transpose(
        _undone(rows.arranged)
    )
    index = rows.index.flatten()
    updates = spread.reshape([size_of(index, 0), *sizes_of(rows.rows, 1)])
    name, index = ("scatter_nd_add", index.unsqueeze(1)) if adds else ("scatter", index)
    written = emit(name, x=rows.rows, index=index, updates=updates)
    return written.reshape(sizes_of(rows.moved)).transpose(_undone(rows.order))


@spells("pad_positions")
def _pad_positions(like: Tensor, axis: int, before: Any, after: Any, mode: str) -> Any:
    size = size_of(like, axis)
    places = ops.arange(-number(before), size + number(after))
    if mode == "reflect":
        return size - 1 - (size - 1 - places.abs()).abs()
    return places % size if mode == "circular" else places.clip(0, size - 1)


@spells("pad")
def _pad(x: Tensor, before: Sequence[Any], after: Sequence[Any], value: Any) -> Any:
    amounts = [amount for pair in zip(before, after, strict=True) for amount in pair]
    is_plain = x.dtype.is_differentiable and not value.imag and x.ndim <= 6
    if is_plain and not any(isinstance(n, DynamicInt) for n in amounts):
        return (
            emit("pad", x=x, pad_value=float(value.real), paddings=amounts) if any(amounts) else x
        )
    for axis, pair in enumerate(zip(before, after, strict=True)):
        left, right = (
            [ops.full([*sizes_of(x, 0, axis), number(n), *sizes_of(x, axis + 1)], value, x.dtype)]
            if n
            else []
            for n in pair
        )
        x = ops.concat([*left, x, *right], axis)
    return x


SPELLINGS |= {
    "numel": lambda x: math.prod(sizes_of(x), start=ops.ones([], "int64")),
    "rank": lambda x: ops.full([], x.ndim, "int32"),
    "positions": lambda like, at: ops.arange(size_of(like, at)).reshape(
        [-1 if each == at else 1 for each in range(like.ndim)]
    ),
    "reshape_like": lambda x, like: x.reshape(sizes_of(like)),
    "broadcast_like": lambda x, like: x.expand(sizes_of(like)),
    "unsqueeze": lambda x, axes: emit("unsqueeze", x=x, axis=fixed(axes)) if axes else x,
    "transpose": lambda x, perm: (
        x if list(perm) == sorted(perm) else emit("transpose", x=x, perm=list(perm))
    ),
    "concat": lambda x, axis: x[0] if len(x) == 1 else emit("concat", x=list(x), axis=axis),
    "roll": lambda x, shifts, axes: emit("roll", x=x, shifts=numbers(shifts), axis=list(axes)),
    "repeat_interleave": lambda like, repeats, axis: ops.searchsorted(
        ends := repeats.expand([size_of(like, axis)]).cumsum().astype("int64"),
        ops.arange(ends[-1]),
        right=True,
    ),
    "confine": lambda i, like, mode: (
        i.astype("int64") % ops.numel(like)
        if mode == "wrap"
        else i.astype("int64").clip(0, ops.numel(like) - 1)
    ),
    "tril": lambda x, diagonal: emit("tril", x=x, diagonal=fixed([diagonal])[0]),
    "triu": lambda x, diagonal: emit("triu", x=x, diagonal=fixed([diagonal])[0]),
    "diag": lambda x, offset, padding: emit("diag", x=x, offset=offset, padding_value=padding),
    "diagonal": lambda x, offset, a, b: emit("diagonal", x=x, offset=offset, axis1=a, axis2=b),
    "with_spare_row": lambda x, value: ops.concat(
        [x, ops.full([1, *sizes_of(x, 1)], value, x.dtype)]
    ),
    "sequence_offsets": lambda lengths: ops.concat(
        [ops.zeros([1], "int64"), lengths.astype("int64").cumsum()]
    ),
    "sequence_mask": lambda x, most: (
        ops.arange(x.max().astype("int64") if most is None else number(most)) < x.unsqueeze(-1)
    ),
    "gather_tree": lambda ids, parents: emit("gather_tree", ids=ids, parents=parents),
}
