"""Reductions of rows by a target for each, and the messages along a graph's edges."""

from __future__ import annotations

from typing import Any

from sampan.core import DType, Tensor, ops
from sampan.core.ops.indexing import put_at
from sampan.core.ops.shape import broadcast_like
from sampan.core.ops.sizes import size_of

REDUCTIONS = ("sum", "mean", "max", "min")
MESSAGES = {"add": ops.add, "sub": ops.subtract, "mul": ops.multiply, "div": ops.divide}


def reduce_rows(x: Tensor, targets: Tensor, count: Any, kind: str) -> Tensor:
    """Combine the rows of ``x`` into ``count`` others. One that gets none is zero."""
    zeros = ops.zeros([count, *(size_of(x, axis) for axis in range(1, x.ndim))], x.dtype)
    targets, column = targets.reshape([-1]), [-1, *[1] * (x.ndim - 1)]
    if kind in ("sum", "mean"):
        total = put_at(zeros, [targets], x, (0,), True)
        if kind == "sum":
            return total
        ones = ops.ones_like(targets, DType.INT64)
        counts = put_at(ops.zeros([count], DType.INT64), [targets], ones, (0,), True)
        counts = counts.clip(1).reshape(column).astype(x.dtype)
        return total / counts if x.dtype.is_differentiable else total // counts
    places, fixed = broadcast_like(targets.reshape(column), x), x.detach()
    extremes = ops.put_along_axis(zeros, places, fixed, 0, f"a{kind}", False, False)
    if x.stop_gradient:
        return extremes
    # Adding zeros gives each of several equal extremes the whole gradient, as Paddle does.
    wins = (fixed == ops.gather(extremes, targets)) & fixed.isfinite()
    return put_at(extremes, [targets], ops.where(wins, x - fixed, 0), (0,), True)


def receive(x: Tensor, messages: Tensor, targets: Tensor, size: Tensor | int, kind: str) -> Tensor:
    """Reduce ``messages`` into ``size`` nodes, or if that is not positive as many as ``x`` has."""
    if isinstance(size, Tensor):
        count = ops.where((size := size.reshape([]).astype("int64")) > 0, size, size_of(x, 0))
        return reduce_rows(messages, targets, count, kind)
    return reduce_rows(messages, targets, size if size > 0 else size_of(x, 0), kind)


def combine(x: Tensor, y: Tensor, kind: str) -> Tensor:
    """Return the message of each edge. Its two features broadcast, behind the axis of the edges."""
    rank = max(x.ndim, y.ndim)
    return MESSAGES[kind](*(each.unsqueeze([1] * (rank - each.ndim)) for each in (x, y)))
