"""Reductions and scans."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from sampan.core import DType, Tensor, ops
from sampan.core.loops import scan
from sampan.core.ops.reduction import sum_op
from sampan.core.ops.shape import broadcast_like
from sampan.core.ops.sizes import positions, size_of
from sampan.inference.onnx.emit import emit, scalar
from sampan.inference.onnx.exporter import (
    UnsupportedError,
    export_op,
    exports,
    literal,
    result_spec,
    with_control_flow,
)
from sampan.inference.onnx.sizes import (
    as_tensor,
    reshape_to,
    sizes_of,
)


def _reduce(op_type: str, x: Tensor, axes: Sequence[int], keepdim: bool) -> Tensor:
    x = x.astype(result_spec().dtype)
    return emit(op_type, x, axes=axes, keepdims=keepdim) if axes else x


for _name in ("Sum", "Prod", "Mean", "Max", "Min", "LogSumExp"):
    export_op(_name.lower(), functools.partial(_reduce, f"Reduce{_name}"))


@exports("any")
def _any(x: Tensor, axes: Sequence[int], keepdim: bool) -> Tensor:
    # Unlike a maximum, a sum is defined for no elements.
    return sum_op(x.astype("bool"), axes, keepdim) > 0


export_op("all", lambda x, axes, keepdim: ~_any(~x.astype("bool"), axes, keepdim))


@exports("divide_by_count")
def _divide_by_count(x: Tensor, like: Tensor, axes: Sequence[int], correction: float) -> Any:
    count = math.prod(size_of(like, axis) for axis in axes)
    real = DType.FLOAT32 if x.dtype.is_half else x.dtype
    return x.astype(real) / (as_tensor(count, real) - scalar(correction)).clip(min=0)


@exports("sum_like")
def _sum_like(x: Tensor, like: Tensor) -> Tensor:
    padded = [1] * (x.ndim - like.ndim) + list(like._dims)
    pairs = enumerate(zip(padded, x._dims, strict=True))
    axes = tuple(axis for axis, (size, own) in pairs if size != own)
    if any(padded[axis] != 1 for axis in axes):
        raise UnsupportedError("with sizes that may or may not be broadcast")
    return reshape_to(sum_op(x, axes, True), sizes_of(like))


@exports("cumsum")
def _cumsum(x: Tensor, axis: int, reverse: bool) -> Tensor:
    dtype = result_spec().dtype
    wide = x.astype("float32" if dtype.is_half else dtype)
    return emit("CumSum", wide, literal(axis), reverse=reverse, like=wide)


def _running(combine: Callable[..., Tensor], x: Tensor, axis: int, start: float) -> Tensor:
    def step(item: Tensor, total: Tensor) -> tuple[Tensor, Tensor]:
        return (total := combine(total, item)), total

    lines = x.moveaxis(axis, 0)
    first = ops.full([1, *sizes_of(lines)[1:]], start, x.dtype)  # A scan needs a step.
    totals: Tensor = scan(step, ops.concat([first, lines]), first[0], False)[0]
    return totals[1:].moveaxis(0, axis)


export_op("cumprod", with_control_flow(lambda x, axis: _running(ops.multiply, x, axis, 1)))
export_op(
    "logcumsumexp", with_control_flow(lambda x, axis: _running(ops.logaddexp, x, axis, -math.inf))
)


@exports("cumulative_index")
@with_control_flow
def _cumulative_index(x: Tensor, axis: int, largest: bool) -> Tensor:
    def step(item: list[Tensor], state: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        value, best = item[0], state[0]
        is_better = (value >= best if largest else value <= best) | (value.isnan() & ~best.isnan())
        state = [ops.where(is_better, *pair) for pair in zip(item, state, strict=True)]
        return state[1], state

    lines = [each.moveaxis(axis, 0) for each in (x, broadcast_like(positions(x, axis), x))]
    indices: Tensor = scan(step, lines, [each[0] for each in lines], False)[0]
    return indices.moveaxis(0, axis)
