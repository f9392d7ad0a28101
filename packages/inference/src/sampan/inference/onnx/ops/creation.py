"""Ops that make tensors, and diagonals and triangles."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from sampan.core import DType, Tensor, ops
from sampan.core.dispatch.shape_inference import Spec
from sampan.core.ops.indexing import put_at, take_at
from sampan.core.ops.sizes import positions, size_of
from sampan.inference.onnx.emit import emit, scalar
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
    expand_to,
    larger,
    sizes_of,
    smaller,
)


def _filled(sizes: Sequence[Any], value: Any, dtype: DType) -> Tensor:
    return expand_to(as_tensor(value, dtype), list(map(scalar, sizes)))


export_op("full", _filled)
export_op("full_like", lambda like, value, dtype: _filled(sizes_of(like), value, dtype))
export_op("full_from", lambda like, x, dtype: _filled(sizes_of(like), x.reshape([]), dtype))
export_op("symbolic_zeros", ops.zeros_like)
export_op("eye", lambda rows, columns, _: count_up(rows).unsqueeze(1) == count_up(columns))


@exports("ones_along")
def _ones_along(like: Tensor, axes: Sequence[int]) -> Tensor:
    return _filled([n if at in axes else 1 for at, n in enumerate(sizes_of(like))], 1, like.dtype)


@exports("positions")
def _positions(like: Tensor, axis: int) -> Tensor:
    axis %= like.ndim
    return count_up(size_of(like, axis)).unsqueeze([at for at in range(like.ndim) if at != axis])


@exports("arange", "arange_from")
def _arange(start: Any, end: Any, step: Any, dtype: DType) -> Tensor:
    given = [n.reshape([]) if isinstance(n, Tensor) else scalar(n) for n in (start, end, step)]
    like = Spec(result_spec().shape, DType.INT64)
    if not any(
        n.dtype.is_floating_point if isinstance(n, Tensor) else type(n) is float for n in given
    ):
        return emit("Range", *map(as_tensor, given), like=like)
    # Runtimes differ in how they round the length, and they add up the steps.
    real = DType.FLOAT32 if dtype is DType.FLOAT32 else DType.FLOAT64
    first, last, stride = (as_tensor(n, real) for n in given)
    count = ((last - first) / stride).ceil().astype("int64")
    steps = emit("Range", literal(0), count, literal(1), like=like).astype("float64")
    return steps * as_tensor(given[2], DType.FLOAT64) + as_tensor(given[0], DType.FLOAT64)


@exports("linspace")
def _linspace(start: Tensor, stop: Tensor, count: Any, dtype: DType) -> Tensor:
    start, stop, steps = start.reshape([]), stop.reshape([]), count_up(count)
    gaps = larger(scalar(count) - 1, 1)
    step = (stop - start) / as_tensor(gaps, DType.FLOAT64)
    return ops.where(steps == gaps, stop, steps.astype("float64") * step + start)


@exports("logspace")
def _logspace(start: Tensor, stop: Tensor, base: Tensor, count: Any, dtype: DType) -> Tensor:
    return base.reshape([]) ** _linspace(start, stop, count, dtype)


def _triangle(upper: bool, x: Tensor, diagonal: Any) -> Tensor:
    if exporter().opset >= 14:
        return emit("Trilu", x, as_tensor(diagonal), upper=upper)
    above = positions(x, x.ndim - 1) - positions(x, x.ndim - 2) - scalar(diagonal)
    return ops.where(above >= 0 if upper else above <= 0, x, literal(0, x.dtype))


export_op("tril", functools.partial(_triangle, False))
export_op("triu", functools.partial(_triangle, True))


@exports("diagonal")
def _diagonal(x: Tensor, offset: Any, axis1: int, axis2: int) -> Tensor:
    planes = x.moveaxis([axis1, axis2], [-2, -1])
    top, left = larger(-scalar(offset), 0), larger(scalar(offset), 0)
    steps = count_up(larger(smaller(size_of(x, axis1) - top, size_of(x, axis2) - left), 0))
    return take_at(
        planes.flatten(-2), [(steps + top) * size_of(x, axis2) + steps + left], (x.ndim - 2,)
    )


@exports("diag")
def _diag(x: Tensor, offset: Any, padding: Any) -> Tensor:
    offset = scalar(offset)
    steps, side = count_up(size_of(x, 0)), size_of(x, 0) + abs(offset)
    indices = [steps + larger(-offset, 0), steps + larger(offset, 0)]
    return put_at(_filled([side, side], padding, x.dtype), indices, x, (0, 1))
