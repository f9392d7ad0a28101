"""Sums, means and extremes."""

from __future__ import annotations

import enum
import math
from collections.abc import Collection

from sampan.core.dtypes import DType
from sampan.cuda import nvrtc
from sampan.cuda.backend import REAL, kernel
from sampan.cuda.elementwise import apply, dense, number, resident, wide_dtype
from sampan.cuda.launcher import Launcher
from sampan.cuda.library import UnsupportedError
from sampan.cuda.teams import form_teams, split_axes
from sampan.cuda.views import View

_Axes = Collection[int]


class Kind(enum.IntEnum):
    """The values of kKind in reduction.cu."""

    SUM = 0
    MAX = 1
    MIN = 2


def reduce(
    go: Launcher,
    y: View,
    x: View,
    axes: _Axes,
    kind: Kind = Kind.SUM,
    divisor: float = 1,
    is_logical: bool = False,
) -> None:
    """Reduce ``x`` over ``axes`` into the dense ``y``, in an order that only the layout decides."""
    x = resident(go, x)
    if max(map(len, split_axes(x, axes))) > 2:
        kept = [axis for axis in range(x.ndim) if axis not in axes]
        x, axes = dense(go, x.permute(*kept, *axes)), range(len(kept), x.ndim)
    total = wide_dtype(x.dtype) if x.dtype.is_floating_point else DType.INT64
    teams = form_teams([x], axes, may_split=True)
    is_last = teams.splits == 1
    parts = y if is_last else go.scratch([teams.groups, teams.splits], total)
    types = {"T": x.dtype, "Total": total, "Result": parts.dtype}
    source = nvrtc.source(
        "reduction.cu", **types, kPack=teams.pack, kKind=kind, kIsLogical=is_logical
    )
    teams.launch(go, source, "reduce", x, parts, float(divisor if is_last else 1))
    if not is_last:
        reduce(go, y, parts, [1], kind, divisor)


@kernel("sum", dtypes=REAL)
def sum_over(go: Launcher, x: View, axes: _Axes, keepdim: bool) -> None:
    reduce(go, go.outputs[0], x, axes)


@kernel(dtypes=REAL)
def sum_like(go: Launcher, x: View, like: View) -> None:
    padded = (1,) * (x.ndim - like.ndim) + like.shape
    reduce(go, go.outputs[0], x, [axis for axis, size in enumerate(padded) if size == 1])


@kernel(dtypes=REAL)
def mean(go: Launcher, x: View, axes: _Axes, keepdim: bool) -> None:
    if not x.dtype.is_floating_point:
        raise UnsupportedError("The body rounds the mean of integers.")
    reduce(go, go.outputs[0], x, axes, divisor=math.prod(x.shape[axis] for axis in axes))


@kernel(dtypes=REAL)
def divide_by_count(go: Launcher, x: View, like: View, axes: _Axes, correction: int) -> None:
    if not x.dtype.is_floating_point:
        raise UnsupportedError("The body divides integers in float64.")
    count = max(math.prod(like.shape[axis] for axis in axes) - correction, 0)
    apply(go, "divide_by_count", [(go.outputs[0], "x / count")], x=x, count=number(count, x.dtype))


@kernel("max", dtypes=REAL)
def largest(go: Launcher, x: View, axes: _Axes, keepdim: bool) -> None:
    reduce(go, go.outputs[0], x, axes, Kind.MAX)


@kernel("min", dtypes=REAL)
def smallest(go: Launcher, x: View, axes: _Axes, keepdim: bool) -> None:
    reduce(go, go.outputs[0], x, axes, Kind.MIN)


@kernel("any", dtypes=REAL)
def any_of(go: Launcher, x: View, axes: _Axes, keepdim: bool) -> None:
    reduce(go, go.outputs[0], x, axes, Kind.MAX, is_logical=True)


@kernel("all", dtypes=REAL)
def all_of(go: Launcher, x: View, axes: _Axes, keepdim: bool) -> None:
    reduce(go, go.outputs[0], x, axes, Kind.MIN, is_logical=True)
