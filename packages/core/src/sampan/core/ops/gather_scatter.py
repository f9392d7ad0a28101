"""Gathers and scatters elements by tensors of indices. Negative ones count from the end."""

from __future__ import annotations

from collections.abc import Sequence

from sampan.core.arguments import IntLike, IntsLike, as_axis, require_tensors
from sampan.core.conversion import to_tensor
from sampan.core.dispatch.op import Array, Xp, op
from sampan.core.dispatch.shape_inference import (
    UNKNOWN,
    Spec,
    broadcast_shapes,
    can_broadcast,
    dims_match,
    require_kind,
    shapes_match,
)
from sampan.core.dtypes import DType, Kind
from sampan.core.ops.assertions import checked, reported_as
from sampan.core.ops.concat_split import stack, unstack
from sampan.core.ops.copy import astype
from sampan.core.ops.creation import diagonal, diagonal_grad_op, full, ones_like, zeros, zeros_like
from sampan.core.ops.indexing import nonzero, put_at, take_at
from sampan.core.ops.inplace import in_place, write_inplace
from sampan.core.ops.logic import where
from sampan.core.ops.shape import (
    broadcast_like,
    broadcast_tensors,
    flatten,
    reshape_like,
    squeeze,
    unsqueeze,
)
from sampan.core.ops.sizes import fixed_size, is_shape_fixed, positions, size_of
from sampan.core.ops.ufuncs import ufunc_at
from sampan.core.tensor import Tensor, method

__all__ = [
    "diagonal_scatter",
    "gather",
    "gather_nd",
    "index_add",
    "index_add_",
    "index_fill",
    "index_fill_",
    "index_sample",
    "index_select",
    "masked_scatter",
    "masked_scatter_",
    "masked_select",
    "multiplex",
    "put_along_axis",
    "scatter",
    "scatter_",
    "scatter_nd",
    "scatter_nd_add",
    "select_scatter",
    "shard_index",
    "take",
    "take_along_axis",
]


def as_index_list(op_name: str, index: Tensor) -> Tensor:
    """Return ``index`` as a vector or a 0-D tensor. A column counts as a vector."""
    require_tensors(op_name, index=index)
    if index.ndim < 2:
        return index
    if not shapes_match(index._shape[1:], [1]):
        raise ValueError(
            f"{op_name}: index has shape {index.shape}, but must be [], [N] or [N, 1]."
        )
    return squeeze(index, 1)


def coordinates(op_name: str, x: Tensor, index: Tensor) -> tuple[Tensor, list[Tensor]]:
    """Return ``x`` and an index for each of its leading axes, from the last axis of ``index``."""
    require_tensors(op_name, x=x, index=index)
    if index.ndim == 0 or not 0 <= index._shape[-1] <= x.ndim:
        raise ValueError(
            f"{op_name}: index has shape {index.shape}, but its last size must be at most the "
            f"{x.ndim} dimensions of x."
        )
    if index._shape[-1] == 0:
        # Every index picks all of x, which is entry 0 of a new axis.
        return unsqueeze(x, 0), [zeros_like(index.sum(-1))]
    return x, unstack(index, -1)


def indices_along(
    op_name: str, x: Tensor, index: Tensor, axis: int, broadcast: bool
) -> list[Tensor]:
    """Return an index for every axis of ``x``: ``index`` for ``axis``, and counts for the rest."""
    if index.ndim != x.ndim:
        raise ValueError(
            f"{op_name}: the indices have shape {index.shape}, but must have as many dimensions "
            f"as the shape {x.shape}."
        )
    like = x if broadcast else index
    return [index if each == axis else positions(like, each) for each in range(x.ndim)]


def _take(op_name: str, x: Tensor, indices: list[Tensor], out_of_range: type[Exception]) -> Tensor:
    with reported_as(op_name, out_of_range):
        return take_at(x, indices, tuple(range(len(indices))))


@method
def gather(
    x: Tensor, index: Tensor, axis: IntLike | None = None, name: str | None = None
) -> Tensor:
    """Return the slices of ``x`` at ``index`` along ``axis``, which a 0-D index removes.

    Args:
        x: A tensor.
        index: A 0-D or 1-D tensor of integers.
        axis: The axis to index, by default the first.

    >>> paddle.gather(paddle.to_tensor([10, 20, 30]), paddle.to_tensor([2, 0])).tolist()
    [30, 10]
    """
    require_tensors("gather", x=x)
    axis = 0 if axis is None else as_axis("gather", axis, x.ndim)
    with reported_as("gather"):
        return take_at(x, [as_index_list("gather", index)], (axis,))


@method
def index_select(x: Tensor, index: Tensor, axis: IntLike = 0, name: str | None = None) -> Tensor:
    """Return the slices of ``x`` at ``index`` along ``axis``.

    Args:
        x: A tensor.
        index: A 1-D tensor of integers.
        axis: The axis to index.

    >>> paddle.index_select(paddle.to_tensor([[1, 2], [3, 4]]), paddle.to_tensor([1]), 1).tolist()
    [[2], [4]]
    """
    require_tensors("index_select", x=x)
    with reported_as("index_select", ValueError):
        index = flatten(as_index_list("index_select", index))
        return take_at(x, [index], (as_axis("index_select", axis, x.ndim),))


@method
def gather_nd(x: Tensor, index: Tensor, name: str | None = None) -> Tensor:
    """Return the slices of ``x`` whose leading coordinates lie along the last axis of ``index``.

    Args:
        x: A tensor.
        index: Integers of the shape ``[..., k]``, which index the first ``k`` axes.

    >>> paddle.gather_nd(paddle.to_tensor([[1, 2], [3, 4]]), paddle.to_tensor([[1, 0]])).tolist()
    [3]
    """
    return _take("gather_nd", *coordinates("gather_nd", x, index), ValueError)


@method
def take_along_axis(arr: Tensor, indices: Tensor, axis: IntLike, broadcast: bool = True) -> Tensor:
    """Pick from each line of ``arr`` along ``axis`` by the matching line of ``indices``.

    On the other axes the two broadcast, or else ``indices`` may cover just a corner of ``arr``.
    """
    require_tensors("take_along_axis", arr=arr, indices=indices)
    if arr.ndim == indices.ndim == 0:
        return squeeze(take_along_axis(flatten(arr), flatten(indices), axis))
    axis = as_axis("take_along_axis", axis, arr.ndim)
    key = indices_along("take_along_axis", arr, indices, axis, broadcast)
    return _take("take_along_axis", arr, key, IndexError)


def _take_by_row(op_name: str, x: Tensor, index: Tensor) -> Tensor:
    if index.ndim != 2 or x.ndim < 2 or not dims_match(index._shape[0], x._shape[0]):
        raise ValueError(
            f"{op_name}: index has shape {index.shape}, but must be a matrix with a row for each "
            f"row of the shape {x.shape}."
        )
    return _take(op_name, x, [positions(index, 0), index], ValueError)


@method
def index_sample(x: Tensor, index: Tensor) -> Tensor:
    """Pick from each row of the matrix ``x`` by the same row of ``index``."""
    require_tensors("index_sample", x=x, index=index)
    return _take_by_row("index_sample", x, index)


def multiplex(inputs: Sequence[Tensor], index: Tensor, name: str | None = None) -> Tensor:
    """Return a tensor whose row ``i`` is that row of ``inputs[index[i]]``."""
    with reported_as("multiplex"):
        candidates, choices = stack(inputs, 1), flatten(as_index_list("multiplex", index))
    return squeeze(_take_by_row("multiplex", candidates, unsqueeze(choices, 1)), 1)


def _infer_wrap_or_clip(index: Spec, like: Spec, mode: str) -> Spec:
    require_kind([Kind.INTEGER], index=index)
    if mode not in ("wrap", "clip"):
        raise ValueError(f"mode is {mode!r}, but must be 'raise', 'wrap' or 'clip'.")
    return Spec(index.shape, DType.INT64)


@op(infer=_infer_wrap_or_clip, constants=["like"])
def wrap_or_clip_op(xp: Xp, index: Array, like: Array, mode: str) -> Array:
    wide = index.astype(xp.int64)
    return wide % like.size if mode == "wrap" else wide.clip(0, like.size - 1)


@method
def take(x: Tensor, index: Tensor, mode: str = "raise", name: str | None = None) -> Tensor:
    """Pick from the flattened ``x``. An index out of range can "raise", "wrap" or "clip"."""
    require_tensors("take", x=x, index=index)
    with reported_as("take", ValueError):
        return take_at(
            flatten(x), [index if mode == "raise" else wrap_or_clip_op(index, x, mode)], (0,)
        )


@method
def masked_select(x: Tensor, mask: Tensor, name: str | None = None) -> Tensor:
    """Return a vector of the elements of ``x`` where ``mask`` holds. The two broadcast.

    Args:
        x: A tensor.
        mask: A tensor of booleans.

    >>> x = paddle.to_tensor([[1, 2], [3, 4]])
    >>> x.masked_select(x > 1).tolist()
    [2, 3, 4]
    """
    require_tensors("masked_select", x=x, mask=mask)
    if mask.dtype is not DType.BOOL:
        raise ValueError(f"masked_select: mask has dtype {mask.dtype.label}, but must be bool.")
    if x._shape != mask._shape or not (is_shape_fixed(x) and is_shape_fixed(mask)):
        with reported_as("masked_select"):
            x, mask = broadcast_tensors([x, mask])
    return take_at(flatten(x), [flatten(nonzero(flatten(mask)))], (0,))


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
    sizes = [fixed_size(each, 0) for each in (index, updates) if each.ndim]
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


def _infer_reduce_at(x: Spec, indices: Sequence[Spec], value: Spec, ufunc: str) -> Spec:
    picked = broadcast_shapes(*(index.shape for index in indices))
    if not indices or len(indices) != x.ndim or not can_broadcast(value.shape, picked):
        raise ValueError(f"the indices {list(indices)} and the value {value} do not fit {x}.")
    return x


@op(infer=_infer_reduce_at)
def reduce_at_op(xp: Xp, x: Array, indices: Sequence[Array], value: Array, ufunc: str) -> Array:
    """Combine ``value`` into a copy of ``x``, given valid indices for every axis."""
    result = x.copy()
    ufunc_at(xp, ufunc, result, tuple(indices), value)
    return result


@reduce_at_op.gradient("x", "value")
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
        others = picked(grad * reduce_at_op(x, indices, safe, ufunc)) / safe
        return reduce_at_op(grad, indices, value, ufunc), where(zero_count > is_zero, 0, others)
    # Equal extremes share the gradient.
    x_wins, value_wins = astype(x == out, x.dtype), astype(value == picked(out), x.dtype)
    share = grad / put_at(x_wins, indices, value_wins, axes, True)
    return share * x_wins, picked(share) * value_wins


def _scatter_reduce(
    x: Tensor, indices: list[Tensor], values: Tensor, reduce: str, include_self: bool
) -> Tensor:
    axes = tuple(range(x.ndim))
    # This also checks the indices, which `reduce_at_op` does not.
    assigned = put_at(x, indices, values, axes)
    if reduce == "assign":
        return assigned
    if reduce in ("amax", "amin"):
        return reduce_at_op(x if include_self else assigned, indices, values, _UFUNCS[reduce])
    if not include_self:
        x = put_at(x, indices, full([], reduce in _UFUNCS, x.dtype), axes)
    if reduce in _UFUNCS:
        return reduce_at_op(x, indices, values, _UFUNCS[reduce])
    total = put_at(x, indices, values, axes, True)
    if reduce == "add":
        return total
    counts = _scatter_reduce(ones_like(x), indices, ones_like(values), "add", include_self)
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
    old value of an element that is written does not count toward it.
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
        return _scatter_reduce(arr, key, values, reduce, include_self)


@method
def diagonal_scatter(
    x: Tensor, y: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1, name: str | None = None
) -> Tensor:
    """Return a copy of ``x`` whose `diagonal` is ``y``, which as in Paddle gets no gradient."""
    part = broadcast_like(y.detach(), diagonal(x, offset, axis1, axis2))
    is_new = diagonal_grad_op(ones_like(part, "bool"), x, offset, axis1, axis2)
    return where(is_new, diagonal_grad_op(part, x, offset, axis1, axis2), x)


@method
def fill_diagonal_tensor(
    x: Tensor, y: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1, name: str | None = None
) -> Tensor:
    """Do `diagonal_scatter`."""
    return diagonal_scatter(x, y, offset, dim1, dim2)


@method
def fill_diagonal_(
    x: Tensor, value: float, offset: int = 0, wrap: bool = False, name: str | None = None
) -> Tensor:
    """Write ``value`` on the diagonal, which with ``wrap`` starts again further down a matrix."""
    if x.ndim < 2 or (x.ndim > 2 and len(set(x.shape) - {UNKNOWN}) > 1):
        raise ValueError(f"fill_diagonal_: x has shape {x.shape}, but must be a matrix or a cube.")
    rows = positions(x, 0) % (size_of(x, 1) + 1) if wrap else positions(x, 0)
    is_new = rows + offset == positions(x, x.ndim - 1)
    for axis in range(1, x.ndim - 1):
        is_new = is_new & (rows == positions(x, axis))
    return write_inplace("fill_diagonal_", x, x.masked_fill(is_new, value))


@method
def select_scatter(
    x: Tensor, values: Tensor, axis: int, index: int, name: str | None = None
) -> Tensor:
    """Return a copy of ``x`` whose slice at ``index`` along ``axis`` is ``values``."""
    return put_at(x, [to_tensor(index)], values, (as_axis("select_scatter", axis, x.ndim),))


@method
def masked_scatter(x: Tensor, mask: Tensor, value: Tensor, name: str | None = None) -> Tensor:
    """Return a copy of ``x`` with the elements of ``value``, in order, where ``mask`` is true."""
    flat_indices = broadcast_like(mask, x).flatten().nonzero().flatten()
    taken = take_at(value.flatten(), [positions(flat_indices, 0)], (0,))
    return reshape_like(put_at(x.flatten(), [flat_indices], taken, (0,)), x)


@method
def shard_index(
    input: Tensor, index_num: int, nshards: int, shard_id: int, ignore_value: int = -1
) -> Tensor:
    """Return each id's place in one of ``nshards`` equal ranges, or ``ignore_value`` outside it."""
    if not 0 <= shard_id < nshards:
        raise ValueError(f"shard_index: shard_id is {shard_id}, but must be in [0, {nshards}).")
    ids = checked(
        input,
        (input >= 0) & (input < index_num),
        f"shard_index: the id {{}} is not in [0, {index_num}).",
    )
    size = -(-index_num // nshards)
    return where(ids // size == shard_id, ids % size, ignore_value)


fill_diagonal_tensor_ = in_place(fill_diagonal_tensor)
index_add_ = in_place(index_add)
index_fill_ = in_place(index_fill)
masked_scatter_ = in_place(masked_scatter)
put_along_axis_ = in_place(put_along_axis)
scatter_ = in_place(scatter)
