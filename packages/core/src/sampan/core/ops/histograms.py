"""Counts of values in bins and in runs, and membership."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from sampan.core._conversion import to_tensor
from sampan.core._tensor import Tensor, method
from sampan.core.arguments import as_axis, as_int
from sampan.core.dispatch import Array, Xp, op
from sampan.core.dtypes import DType, DTypeLike
from sampan.core.inference import Spec
from sampan.core.ops.checks import checked
from sampan.core.ops.creation import ones_like, zeros
from sampan.core.ops.indexing import put_at
from sampan.core.ops.joining import concat
from sampan.core.ops.logic import where
from sampan.core.ops.ranges import arange
from sampan.core.ops.searching import as_index_dtype, searchsorted
from sampan.core.ops.sizes import numel, size_of

__all__ = ["histogram", "histogram_bin_edges", "histogramdd", "isin", "unique_consecutive"]


def _edges(name: str, x: Tensor, bins: int, low: float, high: float) -> Tensor:
    """Return equal steps in float64, over the range of ``x`` if none is given."""
    if as_int(name, "bins", bins) < 1 or not -math.inf < low <= high < math.inf:
        raise ValueError(f"{name}: there cannot be {bins} bins from {low} to {high}.")
    ends = (
        (x.min(), x.max())
        if low == high and 0 not in x._shape
        else (to_tensor(e, "float64") for e in (low, high))
    )
    first, last = (
        checked(e, e.isfinite(), f"{name}: the range ends at {{}}.").astype("float64") for e in ends
    )
    spare = (first == last).astype("float64") / 2
    shares = arange(bins + 1, dtype="float64") / bins
    return ((first - spare) * (1 - shares) + (last + spare) * shares).detach()


def _counted(
    columns: Sequence[Tensor], edges: Sequence[Tensor], weights: Tensor, density: bool
) -> Tensor:
    indices, weights = [], weights.detach()
    for column, edge in zip(columns, edges, strict=True):
        values, edge = column.astype("float64"), edge.astype("float64")
        weights = where((values >= edge[0]) & (values <= edge[-1]), weights, 0)
        indices.append((searchsorted(edge, values, right=True) - 1).clip(0, size_of(edge, 0) - 2))
    empty = zeros([size_of(edge, 0) - 1 for edge in edges], weights.dtype)
    counts = put_at(empty, indices, weights, tuple(range(len(edges))), True)
    if density:
        counts = counts / counts.sum()
        for axis, edge in enumerate(edges):
            widths = edge.diff().astype(counts.dtype)
            counts = counts / widths.reshape([-1] + [1] * (len(edges) - 1 - axis))
    return counts


@method
def histogram_bin_edges(
    input: Tensor, bins: int = 100, min: float = 0.0, max: float = 0.0, name: str | None = None
) -> Tensor:
    """Return the edges of the bins of `histogram`."""
    return _edges("histogram_bin_edges", input, bins, min, max).astype(DType.FLOAT32)


@method
def histogram(
    input: Tensor,
    bins: int = 100,
    min: float = 0.0,
    max: float = 0.0,
    weight: Tensor | None = None,
    density: bool = False,
    name: str | None = None,
) -> Tensor:
    """Count the elements in equal bins from ``min`` to ``max``, by default over their range."""
    values = input.flatten()
    weights = ones_like(values, "int64") if weight is None else weight.flatten().astype("float32")
    return _counted([values], [_edges("histogram", input, bins, min, max)], weights, density)


@method
def histogramdd(
    x: Tensor,
    bins: Any = 10,
    ranges: Sequence[float] | None = None,
    density: bool = False,
    weights: Tensor | None = None,
    name: str | None = None,
) -> tuple[Tensor, list[Tensor]]:
    """Count points, which lie along the last axis, in a grid of bins. Return its edges too.

    ``bins`` has for each coordinate a count or the edges, and ``ranges`` the two ends.
    """
    columns = [column.flatten() for column in x.unbind(-1)]
    counts = [bins] * len(columns) if isinstance(bins, int) else bins
    ends = [0.0] * 2 * len(columns) if ranges is None else ranges
    if not len(columns) == len(counts) == len(ends) / 2:
        raise ValueError(
            f"histogramdd: bins {bins} and ranges {ranges} do not fit shape {x.shape}."
        )
    edges = [
        count if isinstance(count, Tensor) else _edges("histogramdd", column, count, low, high)
        for column, count, low, high in zip(columns, counts, ends[::2], ends[1::2], strict=True)
    ]
    each = ones_like(columns[0]) if weights is None else weights.flatten()
    return _counted(columns, edges, each, density), [edge.astype(x.dtype) for edge in edges]


@op(infer=lambda x, _: Spec(x.shape, DType.BOOL), constants=["x", "among"])
def _isin(xp: Xp, x: Array, among: Array) -> Array:
    return xp.isin(x, among)


@method
def isin(
    x: Tensor,
    test_x: Tensor,
    assume_unique: bool = False,
    invert: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return whether each element is among ``test_x``. ``assume_unique`` is a hint."""
    return ~_isin(x, test_x) if invert else _isin(x, test_x)


@method
def unique_consecutive(
    x: Tensor,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    dtype: DTypeLike = "int64",
    name: str | None = None,
) -> Any:
    """Keep the first of each run of equal elements, and if asked say which run and how long."""
    index_dtype = as_index_dtype("unique_consecutive", dtype)
    position = 0 if axis is None else as_axis("unique_consecutive", axis, x.ndim)
    rows = x.flatten() if axis is None else x.moveaxis(position, 0)
    table = rows.unsqueeze(1).flatten(1)
    is_first = concat([ones_like(table[:1], "bool"), table[1:] != table[:-1]]).any(1)
    starts = is_first.nonzero().flatten()
    extras = [is_first.astype("int64").cumsum() - 1] if return_inverse else []
    extras += [starts.diff(append=numel(is_first).flatten())] if return_counts else []
    kept = rows.detach()[starts].moveaxis(0, position)
    return (kept, *(each.astype(index_dtype) for each in extras)) if extras else kept
