"""Symbolic strides, which tell whether eager code would reshape a view in place or copy it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from sampan.core.dispatch.traits import Trait
from sampan.core.ops.indexing import slice_op
from sampan.core.ops.shape import broadcast_like, transpose_op
from sampan.core.symbolic import Dim
from sampan.jit.tracer.functionalization import ViewOp

Dims = Sequence[Dim]


def contiguous_strides(shape: Dims, last: Dim = 1) -> list[Dim]:
    """Return the strides of row-major order."""
    return [last * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def strides_after(view_ops: Sequence[ViewOp], shapes: Sequence[Dims]) -> Dims | None:
    """Return the strides of a view of contiguous storage, or None if they cannot be told.

    ``shapes`` has the storage's, and then that of each op's result.
    """
    strides: Dims | None = contiguous_strides(shapes[0])
    for view, old, new in zip(view_ops, shapes, shapes[1:], strict=False):
        if strides is None or view.op is None:
            continue
        if view.op is transpose_op:
            strides = [strides[axis] for axis in view.arguments[0]]
        elif view.op is slice_op and all(type(step) is int for step in view.arguments[2]):
            steps = [*view.arguments[2], *[1] * len(old)]
            strides = [stride * step for stride, step in zip(strides, steps, strict=False) if step]
        elif view.op is broadcast_like:
            kept = [0 if size == 1 else stride for size, stride in zip(old, strides, strict=True)]
            strides = [0] * (len(new) - len(old)) + kept
        elif Trait.RESHAPE in view.op.traits:
            strides = reshaped_strides(old, strides, new)
        else:
            strides = None
    return strides


def runs_of(shape: Dims, strides: Dims) -> list[tuple[Dim, Dim]]:
    """Return the length and the stride of each run of axes that could be one axis."""
    runs: list[tuple[Any, Any]] = []
    for size, stride in zip(shape, strides, strict=True):
        if size == 1:
            continue
        if runs and runs[-1][1] == size * stride:
            runs[-1] = runs[-1][0] * size, stride
        else:
            runs.append((size, stride))
    return runs


def reshaped_strides(shape: Dims, strides: Dims, new: Dims) -> list[Dim] | None:
    """Return the strides of a reshape that is a view at every size, or else None."""
    runs, rest = runs_of(shape, strides) or [(1, 1)], list(new)
    before: list[Dim] = []
    after: list[Dim] = []
    # Matching from both ends leaves to the last run a size of -1, which may be an opaque quotient.
    while len(runs) > 1:
        cuts = range(len(rest) + 1)
        if cut := next((at for at in cuts if math.prod(rest[:at]) == runs[0][0]), None):
            before, rest = before + contiguous_strides(rest[:cut], runs.pop(0)[1]), rest[cut:]
        elif cut := next((at for at in cuts if math.prod(rest[at:]) == runs[-1][0]), None):
            after, rest = contiguous_strides(rest[cut:], runs.pop()[1]) + after, rest[:cut]
        else:
            return None
    return before + contiguous_strides(rest, runs[0][1]) + after
