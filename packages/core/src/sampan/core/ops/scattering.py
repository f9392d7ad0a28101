"""Paddle's ways of writing elements by tensors of indices. Each returns an edited copy."""

from __future__ import annotations

from collections.abc import Sequence

from sampan.core._tensor import Tensor, method
from sampan.core.arguments import IntLike, IntsLike, as_axis, require_tensors
from sampan.core.dispatch import Array, Xp, op
from sampan.core.dtypes import DType
from sampan.core.inference import UNKNOWN, same_as_first, shapes_match
from sampan.core.ops._ufuncs import combine_at
from sampan.core.ops.copying import astype
from sampan.core.ops.creation import full, ones_like, zeros, zeros_like
from sampan.core.ops.gathering import (
    as_index_list,
    coordinates,
    indices_along,
    reported_as,
)
from sampan.core.ops.indexing import put_at, take_at
from sampan.core.ops.inplace import in_place
from sampan.core.ops.logic import where
from sampan.core.ops.sizes import positions
from sampan.core.ops.views import flatten, reshape_like

__all__ = [
    "index_add",
    "index_add_",
    "index_fill",
    "index_fill_",
    "put_along_axis",
    "scatter",
    "scatter_",
    "scatter_nd",
    "scatter_nd_add",
]


def _require_shape(op_name: str, name: str, value: Tensor, shape: Sequence[int]) -> None:
    require_tensors(op_name, **{name: value})
    if not shapes_match(value._shape, shape):
        raise ValueError(
            f"{op_name}: {name} has shape {value.shape}, but the index picks the shape "
            f"{list(shape)}."
        )


def _as_value(value: Tensor | complex, dtype: DType) -> Tensor:
    return astype(value, dtype) if isinstance(value, Tensor) else full([], value, dtype)


@method
def scatter(
    x: Tensor, index: Tensor, updates: Tensor, overwrite: bool = True, name: str | None = None
) -> Tensor:
    """Replace the rows of ``x`` at ``index`` with the leading rows of ``updates``.

    A row that is named twice gets the last update, or without ``overwrite`` the sum of them.
    """
    require_tensors("scatter", x=x, updates=updates)
    index = as_index_list("scatter", index)
    if index.ndim == 0 and updates.ndim == x.ndim:
        index = flatten(index)
    sizes = index._shape[:1] + updates._shape[:1]
    if len(sizes) == 2 and (UNKNOWN in sizes or sizes[0] < sizes[1]):
        updates = take_at(updates, [positions(index, 0)], (0,))
    _require_shape("scatter", "updates", updates, index._shape + x._shape[1:])
    with reported_as("scatter"):
        if not overwrite:
            x = put_at(x, [index], zeros([], x.dtype), (0,))
        return put_at(x, [index], updates, (0,), not overwrite)


def _add_slices(op_name: str, x: Tensor, index: Tensor, updates: Tensor) -> Tensor:
    target, key = coordinates(op_name, x, index)
    _require_shape(op_name, "updates", updates, index._shape[:-1] + x._shape[index._shape[-1] :])
    with reported_as(op_name):
        return reshape_like(put_at(target, key, updates, tuple(range(len(key))), True), x)


@method
def scatter_nd_add(x: Tensor, index: Tensor, updates: Tensor, name: str | None = None) -> Tensor:
    """Add ``updates`` to the slices of ``x`` that `gather_nd` would take."""
    return _add_slices("scatter_nd_add", x, index, updates)


def scatter_nd(index: Tensor, updates: Tensor, shape: IntsLike, name: str | None = None) -> Tensor:
    """Do `scatter_nd_add` on zeros of ``shape``."""
    require_tensors("scatter_nd", updates=updates)
    return _add_slices("scatter_nd", zeros(shape, updates.dtype), index, updates)


@method
def index_add(
    x: Tensor,
    index: Tensor,
    axis: IntLike,
    value: Tensor,
    alpha: float = 1,
    name: str | None = None,
) -> Tensor:
    """Add ``alpha * value`` to the slices of ``x`` at ``index`` along ``axis``."""
    require_tensors("index_add", x=x)
    index, axis = flatten(as_index_list("index_add", index)), as_axis("index_add", axis, x.ndim)
    picked = x._shape[:axis] + index._shape + x._shape[axis + 1 :]
    _require_shape("index_add", "value", value, picked)
    with reported_as("index_add"):
        return put_at(x, [index], value if alpha == 1 else value * alpha, (axis,), True)


@method
def index_fill(
    x: Tensor, index: Tensor, axis: IntLike, value: Tensor | complex, name: str | None = None
) -> Tensor:
    """Set the slices of ``x`` at ``index`` along ``axis`` to ``value``."""
    require_tensors("index_fill", x=x)
    index, axis = as_index_list("index_fill", index), as_axis("index_fill", axis, x.ndim)
    with reported_as("index_fill"):
        return put_at(x, [index], _as_value(value, x.dtype), (axis,))


_UFUNCS = {"mul": "multiply", "multiply": "multiply", "amax": "maximum", "amin": "minimum"}


@op(infer=same_as_first)
def _reduce_at(xp: Xp, x: Array, indices: Sequence[Array], value: Array, ufunc: str) -> Array:
    """Combine ``value`` into a copy of ``x``, given valid indices for every axis."""
    result = x.copy()
    combine_at(xp, ufunc, result, tuple(indices), value)
    return result


@_reduce_at.gradient("x", "value")
def _(
    grad: Tensor, out: Tensor, x: Tensor, indices: list[Tensor], value: Tensor, ufunc: str
) -> tuple[Tensor, Tensor]:
    axes = tuple(range(x.ndim))

    def picked(whole: Tensor) -> Tensor:
        return take_at(whole, indices, axes)

    if ufunc == "multiply":
        # The product of the other factors, found without dividing by a zero.
        is_zero, safe = astype(value == 0, DType.INT64), where(value == 0, 1, value)
        zero_count = picked(put_at(zeros_like(x, DType.INT64), indices, is_zero, axes, True))
        others = picked(grad * _reduce_at(x, indices, safe, ufunc)) / safe
        return _reduce_at(grad, indices, value, ufunc), where(zero_count > is_zero, 0, others)
    # Equal extremes share the gradient.
    x_wins, value_wins = astype(x == out, x.dtype), astype(value == picked(out), x.dtype)
    share = grad / put_at(x_wins, indices, value_wins, axes, True)
    return share * x_wins, picked(share) * value_wins


def _combine(
    x: Tensor, indices: list[Tensor], values: Tensor, reduce: str, include_self: bool
) -> Tensor:
    axes = tuple(range(x.ndim))
    # This also checks the indices, which `_reduce_at` does not.
    assigned = put_at(x, indices, values, axes)
    if reduce == "assign":
        return assigned
    if reduce in ("amax", "amin"):
        return _reduce_at(x if include_self else assigned, indices, values, _UFUNCS[reduce])
    if not include_self:
        x = put_at(x, indices, full([], reduce in _UFUNCS, x.dtype), axes)
    if reduce in _UFUNCS:
        return _reduce_at(x, indices, values, _UFUNCS[reduce])
    total = put_at(x, indices, values, axes, True)
    if reduce == "add":
        return total
    counts = _combine(ones_like(x), indices, ones_like(values), "add", include_self)
    return total / counts if x.dtype.is_differentiable else total // counts


@method
def put_along_axis(
    arr: Tensor,
    indices: Tensor,
    values: Tensor | complex,
    axis: IntLike,
    reduce: str = "assign",
    include_self: bool = True,
    broadcast: bool = True,
) -> Tensor:
    """Write ``values`` to the elements of ``arr`` that `take_along_axis` would take.

    ``reduce`` is "assign", "add", "mul", "mean", "amax" or "amin". Without ``include_self``, the
    old value of an element that is written does not count towards it.
    """
    require_tensors("put_along_axis", arr=arr, indices=indices)
    if reduce not in ("assign", "add", "mean", *_UFUNCS):
        raise ValueError(
            f"put_along_axis: reduce is {reduce!r}, but must be assign, add, mul, mean, amax or "
            "amin."
        )
    axis = as_axis("put_along_axis", axis, arr.ndim)
    key = indices_along("put_along_axis", arr, indices, axis, broadcast)
    with reported_as("put_along_axis"):
        values = _as_value(values, arr.dtype)
        if not broadcast and values.ndim and set(values._shape) != {1}:
            axes = tuple(range(arr.ndim))
            values = take_at(values, [positions(indices, each) for each in axes], axes)
        return _combine(arr, key, values, reduce, include_self)


index_add_ = in_place(index_add)
index_fill_ = in_place(index_fill)
put_along_axis_ = in_place(put_along_axis)
scatter_ = in_place(scatter)
