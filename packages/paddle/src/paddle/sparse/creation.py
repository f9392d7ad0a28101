"""Makes sparse tensors, from indices or from dense tensors."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from paddle.sparse._tensor import Indices, SparseTensor, take
from sampan.core import DType, Tensor, to_tensor
from sampan.core.arguments import IntsLike, as_shape
from sampan.core.dtypes import DTypeLike
from sampan.core.places import PlaceLike

__all__ = ["sparse_coo_tensor", "sparse_csr_tensor"]


def _as_indices(op: str, name: str, given: Any, rank: int) -> tuple[Indices, DType]:
    array = np.asarray(given)
    if array.ndim != rank or (array.size and array.dtype.kind not in "iu"):
        raise (TypeError if array.ndim == rank else ValueError)(
            f"{op}: {name} has shape {list(array.shape)} and dtype {array.dtype}, but must hold "
            f"integers and be {rank}-D."
        )
    return array.astype(np.int64), DType.INT32 if array.dtype == np.int32 else DType.INT64


def _as_values(values: Any, dtype: Any, place: Any, stop_gradient: bool) -> Tensor:
    if not isinstance(values, Tensor):
        return to_tensor(values, dtype, place, stop_gradient)
    if stop_gradient:
        values = values.detach()
    else:
        values.stop_gradient = False  # As in Paddle, the caller's tensor gets the gradient.
    placed: Tensor = values if dtype is None and place is None else values.to(place, dtype)
    return placed


def _checked_shape(op: str, coords: Indices, values: Tensor, shape: IntsLike | None) -> list[int]:
    if values.shape[:1] != [coords.shape[1]] or not len(coords):
        raise ValueError(
            f"{op}: values has shape {values.shape}, but there are {coords.shape[1]} indices of "
            f"{len(coords)} coordinates."
        )
    if coords.size and coords.min() < 0:
        raise ValueError(f"{op}: the index {coords.min()} is negative.")
    least = (coords.max(1, initial=-1) + 1).tolist()
    sizes = [*least, *values.shape[1:]] if shape is None else list(as_shape(op, shape))
    is_short = len(sizes) < len(least) or any(a < b for a, b in zip(sizes, least, strict=False))
    if is_short or sizes[len(least) :] != values.shape[1:]:
        raise ValueError(
            f"{op}: shape is {sizes}, but the indices need at least {least}, followed by the "
            f"{values.shape[1:]} of each value."
        )
    return sizes


def sparse_coo_tensor(
    indices: Any,
    values: Any,
    shape: IntsLike | None = None,
    dtype: DTypeLike | None = None,
    place: PlaceLike | None = None,
    stop_gradient: bool = True,
) -> SparseTensor:
    """Return a tensor with ``values[i]`` at ``indices[:, i]``, by default the smallest such."""
    coords, index_dtype = _as_indices("sparse_coo_tensor", "indices", indices, 2)
    values = _as_values(values, dtype, place, stop_gradient)
    sizes = _checked_shape("sparse_coo_tensor", coords, values, shape)
    return SparseTensor(coords, values, sizes, False, index_dtype)


def sparse_csr_tensor(
    crows: Any,
    cols: Any,
    values: Any,
    shape: IntsLike | None = None,
    dtype: DTypeLike | None = None,
    place: PlaceLike | None = None,
    stop_gradient: bool = True,
) -> SparseTensor:
    """Return a matrix whose row ``i`` has the entries from ``crows[i]`` up to ``crows[i + 1]``.

    For a batch of matrices, join their ``crows``, each of which starts at 0, and give ``shape``.
    """
    op = "sparse_csr_tensor"
    starts, index_dtype = _as_indices(op, "crows", crows, 1)
    columns, _ = _as_indices(op, "cols", cols, 1)
    *batch, rows = [len(starts) - 1] if shape is None else as_shape(op, shape)[:-1] or [-1]
    if rows < 0 or len(starts) != math.prod(batch) * (rows + 1):
        raise ValueError(f"{op}: crows has {len(starts)} elements, which does not fit {shape=}.")
    table = starts.reshape(-1, rows + 1)
    counts = np.diff(table).ravel()
    if table[:, 0].any() or (counts < 0).any() or counts.sum() != len(columns):
        raise ValueError(
            f"{op}: crows is {starts}, but must start at 0, never fall, and count the "
            f"{len(columns)} elements of cols."
        )
    lines = np.arange(len(counts)).repeat(counts)
    coords = np.stack([*(divmod(lines, max(rows, 1)) if batch else [lines]), columns])
    if shape is None:
        shape = [rows, int(columns.max(initial=-1)) + 1]
    values = _as_values(values, dtype, place, stop_gradient)
    return SparseTensor(
        coords, values, _checked_shape(op, coords, values, shape), True, index_dtype
    )


def to_sparse_coo(x: Tensor, sparse_dim: int) -> SparseTensor:
    """Return the slices of ``x`` over its first ``sparse_dim`` axes that are not all zero."""
    if not 1 <= sparse_dim <= x.ndim:
        raise ValueError(f"to_sparse_coo: sparse_dim is {sparse_dim}, but x has shape {x.shape}.")
    is_stored = (x._array() != 0).any(tuple(range(sparse_dim, x.ndim)))
    coords = np.array(is_stored.nonzero(), np.int64)
    return SparseTensor(coords, take(x, *coords), x.shape, is_coalesced=True)


def to_sparse_csr(x: Tensor) -> SparseTensor:
    """Return the nonzero elements of a matrix, or of a batch of them."""
    return to_sparse_coo(x, x.ndim).to_sparse_csr()
