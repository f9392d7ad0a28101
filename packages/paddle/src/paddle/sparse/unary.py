"""Functions of one sparse tensor."""

from __future__ import annotations

import math

import numpy as np

from paddle.sparse._tensor import SparseTensor, coords_of, on_values, require_sparse, take
from sampan.core import DType, Tensor, ops
from sampan.core.arguments import IntsLike, as_axes, as_ints
from sampan.core.dtypes import DTypeLike, as_dtype

__all__ = [
    "abs",
    "asin",
    "asinh",
    "atan",
    "atanh",
    "cast",
    "coalesce",
    "deg2rad",
    "expm1",
    "isnan",
    "log1p",
    "neg",
    "pow",
    "rad2deg",
    "reshape",
    "sin",
    "sinh",
    "slice",
    "sqrt",
    "square",
    "sum",
    "tan",
    "tanh",
    "transpose",
]

abs, neg, sqrt, square = map(on_values, (ops.abs, ops.neg, ops.sqrt, ops.square))
sin, sinh, asin, asinh = map(on_values, (ops.sin, ops.sinh, ops.asin, ops.asinh))
tan, tanh, atan, atanh = map(on_values, (ops.tan, ops.tanh, ops.atan, ops.atanh))
expm1, log1p, isnan = map(on_values, (ops.expm1, ops.log1p, ops.isnan))
deg2rad, rad2deg = map(on_values, (ops.deg2rad, ops.rad2deg))


@on_values
def pow(x: Tensor, factor: float, name: str | None = None) -> Tensor:
    """Raise the stored values to a power."""
    return ops.pow(x, factor)


def coalesce(x: SparseTensor, name: str | None = None) -> SparseTensor:
    """Sort the indices, and sum the values of equal ones."""
    require_sparse("coalesce", x=x)
    return x.coalesce()


def cast(
    x: SparseTensor,
    index_dtype: DTypeLike | None = None,
    value_dtype: DTypeLike | None = None,
    name: str | None = None,
) -> SparseTensor:
    """Convert the indices, the values or both."""
    require_sparse("cast", x=x)
    result = x.clone().astype(x.dtype if value_dtype is None else value_dtype)
    if index_dtype is not None:
        result._index_dtype = dtype = as_dtype(index_dtype)
        largest = max(int(x._coords.max(initial=0)), x.nnz() if x._is_csr else 0)
        if dtype.numpy.kind not in "iu" or largest > np.iinfo(dtype.numpy).max:
            raise ValueError(f"sparse.cast: {dtype.label} cannot hold the index {largest}.")
    return result


def transpose(x: SparseTensor, perm: IntsLike, name: str | None = None) -> SparseTensor:
    """Reorder the axes. The sparse ones must stay in front."""
    require_sparse("transpose", x=x)
    axes, count = as_axes("sparse.transpose", perm, x.ndim, "perm"), x.sparse_dim()
    if len(axes) != x.ndim or max(axes[:count]) >= count:
        raise ValueError(
            f"sparse.transpose: perm is {list(axes)}, but must name all {x.ndim} axes, and the "
            f"{count} sparse ones first."
        )
    values = x._values.transpose([0, *(axis - count + 1 for axis in axes[count:])])
    return x._with_entries(x._coords[list(axes[:count])], values, [x.shape[axis] for axis in axes])


def reshape(x: SparseTensor, shape: IntsLike, name: str | None = None) -> SparseTensor:
    """Give the sparse axes other sizes. One may be -1, and 0 keeps a size."""
    require_sparse("reshape", x=x)
    given = as_ints("sparse.reshape", "shape", shape)
    sizes = [x.shape[at] if size == 0 and at < x.ndim else size for at, size in enumerate(given)]
    if sizes.count(-1) == 1 and (known := -math.prod(sizes)):
        sizes[sizes.index(-1)] = x.size // known
    count = len(sizes) - x.dense_dim()
    is_valid = count > 0 and min(sizes) >= 0 and math.prod(sizes) == x.size
    if not is_valid or sizes[count:] != x._values.shape[1:]:
        raise ValueError(
            f"sparse.reshape: {x.shape}, with {x.dense_dim()} dense axes that must stay, cannot "
            f"become {list(given)}."
        )
    return x._with_entries(coords_of(x._keys(), sizes[:count]), x._values.clone(), sizes)


def slice(
    x: SparseTensor, axes: IntsLike, starts: IntsLike, ends: IntsLike, name: str | None = None
) -> SparseTensor:
    """Keep ``[start, end)`` along each of ``axes``."""
    require_sparse("slice", x=x)
    op = "sparse.slice"
    bounds = as_axes(op, axes, x.ndim), as_ints(op, "starts", starts), as_ints(op, "ends", ends)
    if len(set(map(len, bounds))) > 1:
        raise ValueError(f"{op}: axes, starts and ends must be equally long, but are {bounds}.")
    coords, values, shape = x._coords.copy(), x._values, list(x.shape)
    is_kept = np.ones(x.nnz(), bool)
    for axis, start, end in zip(*bounds, strict=True):
        kept = range(shape[axis])[start:end]
        shape[axis] = len(kept)
        if axis < len(coords):
            coords[axis] -= kept.start
            is_kept &= (coords[axis] >= 0) & (coords[axis] < len(kept))
        else:
            values = ops.slice(values, [axis - len(coords) + 1], [start], [end])
    return x._with_entries(coords[:, is_kept], take(values, np.flatnonzero(is_kept)), shape)


def sum(
    x: SparseTensor,
    axis: IntsLike | None = None,
    dtype: DTypeLike | None = None,
    keepdim: bool = False,
    name: str | None = None,
) -> SparseTensor:
    """Sum over some axes, or all. As in Paddle, COO keeps at least one axis and CSR two."""
    require_sparse("sum", x=x)
    axes = as_axes("sparse.sum", () if axis is None else axis, x.ndim) or tuple(range(x.ndim))
    count, is_csr = x.sparse_dim(), x._is_csr
    widens = dtype is None and x.dtype in (DType.BOOL, DType.INT32)
    values = x._values.astype(DType.INT64 if widens else dtype or x.dtype)
    keepdim = keepdim or (is_csr and x.ndim - len(axes) < 2 and len(axes) < x.ndim)
    if dense := [each - count + 1 for each in axes if each >= count]:
        values = values.sum(dense, values.dtype, keepdim)
    kept = [each for each in range(count) if keepdim or each not in axes]
    rows = [x._coords[each] * (each not in axes) for each in kept]
    sizes = [1 if each in axes else x.shape[each] for each in kept]
    while len(rows) < 1 + is_csr:
        rows, sizes = [*rows, np.zeros(x.nnz(), np.int64)], [*sizes, 1]
    return x._with_entries(np.stack(rows), values, [*sizes, *values.shape[1:]]).coalesce()
