"""Extremes, sorting, searching and counting."""

from __future__ import annotations

from typing import Any

from sampan.core import DType, Tensor, ops
from sampan.core.dispatch.shape_inference import UNKNOWN, Spec
from sampan.core.ops.indexing import put_at, take_at
from sampan.core.ops.pad import pad_op
from sampan.core.ops.search import argmax_op, argsort_op
from sampan.core.ops.sizes import positions, size_of
from sampan.inference.onnx.emit import emit, emit_many, scalar, vector
from sampan.inference.onnx.exporter import (
    export_op,
    exports,
    literal,
    result_spec,
)
from sampan.inference.onnx.sizes import (
    are_fixed,
    expand_to,
    sizes_of,
)

export_op("argmax", lambda x, axis: emit("ArgMax", x, axis=axis))
export_op("argmin", lambda x, axis: emit("ArgMin", x, axis=axis))


@exports("topk")
def _topk(x: Tensor, axis: int, k: Any, largest: bool) -> Tensor:
    indices = result_spec()
    if 0 in indices.shape:
        return expand_to(
            literal(0), [scalar(k) if a == axis else n for a, n in enumerate(sizes_of(x))]
        )
    specs = [Spec(indices.shape, x.dtype), indices]
    return emit_many("TopK", specs, x, [k], axis=axis, largest=largest)[1]


export_op("argsort", lambda x, axis, descending: _topk(x, axis, size_of(x, axis), descending))


@exports("searchsorted")
def _searchsorted(sequence: Tensor, values: Tensor, _: bool, right: bool) -> Tensor:
    """Bisect in a fixed number of steps. A spare element gives an empty sequence one to read."""
    last, size = sequence.ndim - 1, size_of(sequence, -1)
    padded = pad_op(sequence, (0,) * sequence.ndim, (*[0] * last, 1), 0)
    found = ops.zeros_like(values, "int64")
    for bit in reversed(range(size.bit_length() if are_fixed(size) else 32)):
        further = (found + 2**bit).clip(max=size)
        at = (further - 1).clip(min=0)
        probe = take_at(
            padded, [*(positions(at, a) for a in range(last)), at], tuple(range(last + 1))
        )
        is_before = probe <= values if right else probe < values
        found = ops.where(is_before | values.isnan(), further, found)
    return found


@exports("isin")
def _isin(x: Tensor, among: Tensor) -> Tensor:
    ordered = ops.sort(among.flatten())
    left, right = (ops.searchsorted(ordered, x, False, side) for side in (False, True))
    return left < right


@exports("unique")
def _unique(x: Tensor, axis: int, _: DType) -> list[Tensor]:
    wide = x if x.dtype.is_floating_point else x.astype("int64")
    specs = [Spec(result_spec().shape, wide.dtype), *[Spec([UNKNOWN], DType.INT64)] * 3]
    return emit_many("Unique", specs, wide, **({"axis": axis} if x.ndim > 1 else {}))


@exports("bincount")
def _bincount(x: Tensor, weights: Tensor | None, least: Any) -> Tensor:
    dtype, ids = result_spec().dtype, x.astype("int64")
    count = ops.concat([ids + 1, vector([least])]).max()
    addends = literal(1, dtype) if weights is None else weights.astype(dtype)
    return put_at(expand_to(literal(0, dtype), [count]), [ids], addends, (0,), True)


@exports("median")
def _median(x: Tensor, axis: int) -> Tensor:
    size, is_nan = size_of(x, axis), x.isnan()
    middle = take_at(argsort_op(x, axis, False), [vector([(size - 1) // 2, size // 2])], (axis,))
    return ops.where(is_nan.any(axis, True), argmax_op(is_nan, axis), middle)


@exports("mode_index")
def _mode_index(x: Tensor) -> Tensor:
    last = x.ndim - 1
    order = argsort_op(x, last, False)
    ordered = ops.take_along_axis(x, order, last, False)
    earlier = positions(x, last) - ops.searchsorted(ordered, ordered)
    return ops.take_along_axis(order, argmax_op(earlier, last), last, False)
