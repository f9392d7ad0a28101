"""Medians, quantiles, modes, unique values and histograms."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

from sampan.core.arguments import IntLike, IntsLike, as_axis, as_int, require_choice
from sampan.core.conversion import to_tensor
from sampan.core.dispatch.op import Array, Xp, op
from sampan.core.dispatch.shape_inference import REAL, UNKNOWN, Spec, require_kind, shapes_match
from sampan.core.dtypes import DType, DTypeLike, Kind
from sampan.core.ops.assertions import checked
from sampan.core.ops.concat_split import concat
from sampan.core.ops.copy import astype
from sampan.core.ops.creation import arange, ones_like, zeros
from sampan.core.ops.gather_scatter import take_along_axis
from sampan.core.ops.indexing import put_at
from sampan.core.ops.logic import where
from sampan.core.ops.reduction import Axes, reduced_axes
from sampan.core.ops.search import (
    ValuesIndices,
    argsort,
    as_index_dtype,
    copy_entry,
    flatten_unless_axis,
    infer_search,
    searchsorted,
    shape_as_reduced,
    sort,
)
from sampan.core.ops.sizes import numel, size_of
from sampan.core.ops.ufuncs import ufunc_accumulate
from sampan.core.symbolic import certainly
from sampan.core.tensor import Tensor, method

__all__ = [
    "bincount",
    "histogram",
    "histogram_bin_edges",
    "histogramdd",
    "isin",
    "median",
    "mode",
    "nanmedian",
    "nanquantile",
    "quantile",
    "unique",
    "unique_consecutive",
]

_INTERPOLATIONS = ("linear", "lower", "higher", "midpoint", "nearest")


def _merge_axes(name: str, x: Tensor, axis: IntsLike | None) -> tuple[Tensor, Axes]:
    """Return ``x`` with the reduced axes merged into a last one, and which they were."""
    axes = reduced_axes(name, x, axis)
    if any(x.shape[each] == 0 for each in axes):
        raise ValueError(f"{name}: x has shape {x.shape}, so there is nothing to choose from.")
    kept = [each for each in range(x.ndim) if each not in axes]
    return x.transpose([*kept, *axes]).flatten(len(kept)), axes


def _take_last_axis(lines: Tensor, index: Tensor) -> Tensor:
    return take_along_axis(lines, index.astype(DType.INT64), -1, False)


def _quantile(name: str, x: Tensor, q: Any, axis: Any, keepdim: bool, how: str) -> Tensor:
    require_choice(name, "interpolation", how, _INTERPOLATIONS)
    fractions = (q.detach() if isinstance(q, Tensor) else to_tensor(q, DType.FLOAT64)).flatten()
    fractions = checked(
        fractions, (fractions >= 0) & (fractions <= 1), f"{name}: q is {{}}, not in [0, 1]."
    )
    lines, axes = _merge_axes(
        name, x if x.dtype.is_floating_point else x.astype(DType.FLOAT32), axis
    )
    is_nan, ordered = lines.isnan(), sort(lines, -1)
    place = ((~is_nan).sum(-1, keepdim=True) - 1).clip(min=0) * fractions.astype(DType.FLOAT64)
    if how in ("linear", "midpoint"):
        low, high = _take_last_axis(ordered, place.floor()), _take_last_axis(ordered, place.ceil())
        weight = (place - place.floor()).astype(low.dtype) if how == "linear" else 0.5
        # Written so that equal infinite neighbors give no NaN.
        found = where(place == place.floor(), low, low * (1 - weight) + high * weight)
    else:
        rounding = {"lower": "floor", "higher": "ceil", "nearest": "round"}[how]
        found = _take_last_axis(ordered, getattr(place, rounding)())
    found = where((is_nan.any if name == "quantile" else is_nan.all)(-1, True), math.nan, found)
    found = found.moveaxis(-1, 0)
    found = found.unsqueeze([each + 1 for each in axes]) if keepdim else found
    return (found[0] if fractions.shape == [1] else found).clone()


@method
def quantile(
    x: Tensor,
    q: float | Sequence[float] | Tensor,
    axis: IntsLike | None = None,
    keepdim: bool = False,
    interpolation: str = "linear",
    name: str | None = None,
) -> Tensor:
    """Return the value below which the fraction ``q`` lies. Several give a leading axis."""
    return _quantile("quantile", x, q, axis, keepdim, interpolation)


@method
def nanquantile(
    x: Tensor,
    q: float | Sequence[float] | Tensor,
    axis: IntsLike | None = None,
    keepdim: bool = False,
    interpolation: str = "linear",
    name: str | None = None,
) -> Tensor:
    """Return the `quantile` of the elements that are not NaN."""
    return _quantile("nanquantile", x, q, axis, keepdim, interpolation)


def _values_indices(lines: Tensor, index: Tensor, axes: Axes, keepdim: bool) -> ValuesIndices:
    parts = (part.squeeze(-1) for part in (_take_last_axis(lines, index), index))
    return ValuesIndices(*(part.unsqueeze(axes) if keepdim else part for part in parts))


@op(infer=lambda x, axis: infer_search(x, axis, 2))
def median_op(xp: Xp, x: Array, axis: int) -> Array:
    """Return the indices of the two middle elements, or twice that of a NaN."""
    size = x.shape[axis]
    order = xp.argsort(x, axis, kind="stable")
    middle = order.take(xp.asarray([(size - 1) // 2, size // 2]), axis)
    is_nan = xp.isnan(x)
    return xp.where(is_nan.any(axis, keepdims=True), is_nan.argmax(axis, keepdims=True), middle)


@method
def median(
    x: Tensor,
    axis: IntLike | None = None,
    keepdim: bool = False,
    mode: str = "avg",
    name: str | None = None,
) -> Any:
    """Return the middle element along ``axis`` or among all, or NaN if there is one.

    Of two middle elements, the mode "avg" takes the mean, in float64 for float64 and otherwise in
    float32. The mode "min" takes the lesser, and returns its index too if ``axis`` is given.
    """
    if mode not in ("avg", "min"):
        raise ValueError(f"median: mode is {mode!r}, but must be 'avg' or 'min'.")
    lines, position = flatten_unless_axis("median", x, axis)
    indices = median_op(lines, position)
    middle = take_along_axis(lines, indices, position)

    def entry(pair: Tensor, which: int) -> Tensor:
        return shape_as_reduced(copy_entry(pair, position, which), x, axis, keepdim)

    if mode == "min":
        return (
            entry(middle, 0) if axis is None else ValuesIndices(entry(middle, 0), entry(indices, 0))
        )
    halves = astype(middle, DType.FLOAT64 if x.dtype is DType.FLOAT64 else DType.FLOAT32) / 2
    return entry(halves, 0) + entry(halves, 1)


@method
def nanmedian(
    x: Tensor,
    axis: IntsLike | None = None,
    keepdim: bool = False,
    mode: str = "avg",
    name: str | None = None,
) -> Any:
    """Return the `median` of the elements that are not NaN."""
    require_choice("nanmedian", "mode", mode, ("avg", "min"))
    if mode == "avg":
        return _quantile("nanmedian", x, 0.5, axis, keepdim, "midpoint")
    lines, axes = _merge_axes("nanmedian", x, axis)
    middle = ((~lines.isnan()).sum(-1, keepdim=True) - 1).clip(min=0) // 2
    found = _values_indices(
        lines, _take_last_axis(argsort(lines, -1, stable=True), middle), axes, keepdim
    )
    return found if isinstance(axis, int) else found.values


@op(infer=lambda x: Spec([*x.shape[:-1], 1], DType.INT64), constants=["x"])
def mode_index_op(xp: Xp, x: Array) -> Array:
    order, steps = xp.argsort(x, -1, kind="stable"), xp.arange(x.shape[-1])
    ordered = xp.take_along_axis(x, order, -1)
    starts = ufunc_accumulate(xp, "maximum", (ordered != xp.roll(ordered, 1, -1)) * steps)
    return xp.take_along_axis(order, (steps - starts).argmax(-1)[..., None], -1)


@method
def mode(
    x: Tensor, axis: int = -1, keepdim: bool = False, name: str | None = None
) -> ValuesIndices:
    """Return the most frequent element, the least if there are several, and its last index."""
    lines, axes = _merge_axes("mode", x, as_axis("mode", axis, x.ndim))
    return _values_indices(lines, mode_index_op(lines), axes, keepdim)


def _infer_unique(x: Spec, axis: int, dtype: DType) -> list[Spec]:
    values = Spec([*x.shape[:axis], UNKNOWN, *x.shape[axis + 1 :]], x.dtype)
    return [values, Spec([UNKNOWN], dtype), Spec([x.shape[axis]], dtype), Spec([UNKNOWN], dtype)]


@op(infer=_infer_unique, constants=["x"])
def unique_op(xp: Xp, x: Array, axis: int, dtype: DType) -> list[Array]:
    values, first, inverse, counts = xp.unique(x, True, True, True, axis if x.ndim > 1 else None)
    return [values, first, inverse.ravel(), counts]


@method
def unique(
    x: Tensor,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: IntLike | None = None,
    dtype: DTypeLike = "int64",
    sorted: bool = True,
    name: str | None = None,
) -> Any:
    """Return the distinct elements of ``x``, or its distinct slices along ``axis``, always sorted.

    If asked, they are followed by where each first occurs, by which of them each element of ``x``
    is, and by how often each occurs.
    """
    slices, position = flatten_unless_axis("unique", x, axis)
    values, *extras = unique_op(slices, position, as_index_dtype("unique", dtype))
    wanted = (return_index, return_inverse, return_counts)
    return (values, *itertools.compress(extras, wanted)) if any(wanted) else values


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


@op(infer=lambda x, _: Spec(x.shape, DType.BOOL), constants=["x", "among"])
def isin_op(xp: Xp, x: Array, among: Array) -> Array:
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
    return ~isin_op(x, test_x) if invert else isin_op(x, test_x)


def _infer_bincount(x: Spec, weights: Spec | None, minlength: int) -> Spec:
    require_kind([Kind.INTEGER], x=x)
    require_kind(REAL, weights=weights)
    if x.ndim != 1:
        raise ValueError(f"x has shape {x.shape}, but must be 1-D.")
    if certainly(minlength < 0):
        raise ValueError(f"minlength is {minlength}, but must be at least 0.")
    if weights is None:
        return Spec([UNKNOWN], DType.INT64)
    if not shapes_match(weights.shape, x.shape):
        raise ValueError(f"weights has shape {weights.shape}, but x has shape {x.shape}.")
    return Spec([UNKNOWN], DType.FLOAT32 if weights.dtype is DType.FLOAT32 else DType.FLOAT64)


@op(infer=_infer_bincount, constants=["weights"])
def bincount_op(xp: Xp, x: Array, weights: Array | None, minlength: int) -> Array:
    # NumPy adds 1 to the greatest element, and writes out of bounds if that overflows.
    if x.size and not 0 <= int(x.min()) <= int(x.max()) < 2**62:
        raise ValueError(
            f"x ranges from {x.min()} to {x.max()}, but must be non-negative and less than 2**62."
        )
    return xp.bincount(x, weights, minlength)


@method
def bincount(
    x: Tensor, weights: Tensor | None = None, minlength: IntLike = 0, name: str | None = None
) -> Tensor:
    """Return how often each of 0, 1, 2, ... occurs in ``x``, or the sum of its ``weights``."""
    return bincount_op(x, weights, as_int("bincount", "minlength", minlength))


def _bin_edges(name: str, x: Tensor, bins: int, low: float, high: float) -> Tensor:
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
    margin = (first == last).astype("float64") / 2
    fractions = arange(bins + 1, dtype="float64") / bins
    return ((first - margin) * (1 - fractions) + (last + margin) * fractions).detach()


def _bin_counts(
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
    return _bin_edges("histogram_bin_edges", input, bins, min, max).astype(DType.FLOAT32)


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
    return _bin_counts([values], [_bin_edges("histogram", input, bins, min, max)], weights, density)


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
        count if isinstance(count, Tensor) else _bin_edges("histogramdd", column, count, low, high)
        for column, count, low, high in zip(columns, counts, ends[::2], ends[1::2], strict=True)
    ]
    each = ones_like(columns[0]) if weights is None else weights.flatten()
    return _bin_counts(columns, edges, each, density), [edge.astype(x.dtype) for edge in edges]
