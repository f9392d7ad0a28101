"""Arithmetic and matrix products with sparse tensors."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from paddle.sparse._tensor import (
    SparseTensor,
    coords_of,
    flat_keys,
    require_sparse,
    sum_at,
    take,
    values_at,
)
from sampan.core import Tensor, ops
from sampan.core.arguments import require_tensors

__all__ = [
    "add",
    "addmm",
    "divide",
    "is_same_shape",
    "mask_as",
    "masked_matmul",
    "matmul",
    "multiply",
    "mv",
    "subtract",
]


def _elementwise(
    function: Callable[..., Tensor], x: SparseTensor, y: Any, fills: bool = False
) -> SparseTensor:
    """Compute where either has an entry, or with ``fills`` everywhere."""
    require_sparse(function.__name__, x=x, y=y)
    if x.shape != y.shape or x.sparse_dim() != y.sparse_dim():
        raise ValueError(
            f"sparse.{function.__name__}: x has shape {x.shape} and y has shape {y.shape}, with "
            f"{x.sparse_dim()} and {y.sparse_dim()} sparse axes, but they must agree."
        )
    sizes = x.shape[: x.sparse_dim()]
    keys = np.arange(math.prod(sizes)) if fills else np.union1d(x._keys(), y._keys())
    pair = (sum_at(t._values, [keys.searchsorted(t._keys())], [len(keys)]) for t in (x, y))
    coords = coords_of(keys, sizes)
    return SparseTensor(coords, function(*pair), x.shape, x._is_csr, x._index_dtype, True)


def add(x: SparseTensor, y: Tensor, name: str | None = None) -> SparseTensor:
    """Return ``x + y``. A dense ``y`` has the shape of one entry, and is added to each."""
    require_sparse("add", x=x)
    if isinstance(y, Tensor) and y.is_dense() and y.shape == x._values.shape[1:]:
        return (x := x._distinct())._with_values(x._values + y)
    return _elementwise(ops.add, x, y)


def subtract(x: SparseTensor, y: SparseTensor, name: str | None = None) -> SparseTensor:
    """Return ``x - y``."""
    return _elementwise(ops.subtract, x, y)


def multiply(x: SparseTensor, y: SparseTensor | float, name: str | None = None) -> SparseTensor:
    """Return ``x * y``, where ``y`` is sparse or a number."""
    require_sparse("multiply", x=x)
    if isinstance(y, Tensor):
        return _elementwise(ops.multiply, x, y)
    return x._with_values(x._values * y)


def divide(x: SparseTensor, y: SparseTensor | float, name: str | None = None) -> SparseTensor:
    """Return ``x / y``. With a sparse ``y`` every element is stored, since ``0 / 0`` is NaN."""
    require_sparse("divide", x=x)
    if isinstance(y, Tensor):
        return _elementwise(ops.divide, x, y, fills=True)
    return x._with_values(x._values / y)


def is_same_shape(x: Tensor, y: Tensor) -> bool:
    """Return whether two tensors, sparse or dense, have one shape."""
    return x.shape == y.shape


def mask_as(x: Tensor, mask: SparseTensor, name: str | None = None) -> SparseTensor:
    """Return the elements of ``x`` where ``mask`` has entries, in its layout."""
    require_tensors("sparse.mask_as", x=x)
    require_sparse("mask_as", mask=mask)
    return (mask := mask._distinct())._with_values(values_at(x, mask))


def _product_shape(op: str, x: Tensor, y: Tensor) -> list[int]:
    require_tensors(f"sparse.{op}", x=x, y=y)
    if min(x.ndim, y.ndim) < 2 or [*x.shape[:-2], x.shape[-1]] != y.shape[:-1]:
        raise ValueError(
            f"sparse.{op}: x has shape {x.shape} and y has shape {y.shape}, but they must be "
            "[..., M, K] and [..., K, N], with the same leading sizes."
        )
    if any(isinstance(each, SparseTensor) and each.dense_dim() for each in (x, y)):
        raise ValueError(f"sparse.{op}: every axis of a sparse operand must be sparse.")
    return [*x.shape[:-1], y.shape[-1]]


def matmul(x: SparseTensor, y: Tensor, name: str | None = None) -> Tensor:
    """Return ``x @ y``, which is dense if ``y`` is."""
    require_sparse("matmul", x=x)
    shape, inner = _product_shape("matmul", x, y), np.delete(x._coords, -2, 0)
    if not isinstance(y, SparseTensor):
        return sum_at(x._values.unsqueeze(1) * take(y, *inner), x._coords[:-1], shape[:-1])
    # Each entry of x meets the run of y's entries in the row that its column names.
    y = y.coalesce()
    rows, wanted = flat_keys(y._coords[:-1], y.shape), flat_keys(inner, y.shape)
    starts = rows.searchsorted(wanted)
    counts = rows.searchsorted(wanted, "right") - starts
    left = np.arange(x.nnz()).repeat(counts)
    right = np.arange(len(left)) + (starts - counts.cumsum() + counts)[left]
    coords = np.concatenate([x._coords[:-1, left], y._coords[-1:, right]])
    return x._with_entries(coords, take(x._values, left) * take(y._values, right), shape).coalesce()


def mv(x: SparseTensor, vec: Tensor, name: str | None = None) -> Tensor:
    """Return the product of a sparse matrix and a dense vector."""
    require_tensors("sparse.mv", vec=vec)
    return matmul(x, vec.unsqueeze(-1)).squeeze(-1)


def masked_matmul(
    x: Tensor, y: Tensor, mask: SparseTensor, name: str | None = None
) -> SparseTensor:
    """Return the product of two dense tensors, computed only where ``mask`` has entries."""
    require_sparse("masked_matmul", mask=mask)
    if (shape := _product_shape("masked_matmul", x, y)) != mask.shape or mask.dense_dim():
        raise ValueError(
            f"sparse.masked_matmul: mask has shape {mask.shape}, but must be {shape}, all sparse."
        )
    *batch, rows, columns = (mask := mask._distinct())._coords
    terms = take(x, *batch, rows) * take(y.swapaxes(-1, -2), *batch, columns)
    return mask._with_values(terms.sum(1, terms.dtype))


def addmm(
    input: Any,
    x: SparseTensor,
    y: Tensor,
    beta: float = 1.0,
    alpha: float = 1.0,
    name: str | None = None,
) -> Tensor:
    """Return ``beta * input + alpha * (x @ y)``. ``input`` is sparse just if ``y`` is."""
    product = matmul(x, y)
    if isinstance(product, SparseTensor):
        return add(multiply(input, beta), multiply(product, alpha))
    return ops.add(beta * input, alpha * product)
