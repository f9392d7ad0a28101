"""Builds tensors from blocks, diagonals and combinations of others."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np

from sampan.core._conversion import to_tensor
from sampan.core._tensor import Tensor, method
from sampan.core.arguments import as_axes, as_axis, as_int, as_shape
from sampan.core.dtypes import DTypeLike
from sampan.core.inference import UNKNOWN
from sampan.core.ops.broadcasting import broadcast_like
from sampan.core.ops.copying import row_major
from sampan.core.ops.creation import full_like, ones, ones_like
from sampan.core.ops.diagonals import _diagonal_grad, diagonal, tril, triu
from sampan.core.ops.indexing import put_at, take_at
from sampan.core.ops.inplace import become, in_place
from sampan.core.ops.joining import concat, stack
from sampan.core.ops.logic import where
from sampan.core.ops.padding import pad_axes
from sampan.core.ops.ranges import meshgrid
from sampan.core.ops.rearranging import atleast_2d
from sampan.core.ops.sizes import positions, size_of
from sampan.core.ops.views import reshape_like

__all__ = [
    "block_diag",
    "cartesian_prod",
    "column_stack",
    "combinations",
    "diag_embed",
    "diagonal_scatter",
    "masked_scatter",
    "masked_scatter_",
    "select_scatter",
    "tril_indices",
    "triu_indices",
]


def block_diag(inputs: Sequence[Tensor], name: str | None = None) -> Tensor:
    """Return a matrix of zeros with the inputs along its diagonal."""
    blocks = [atleast_2d(each) for each in inputs]
    if not blocks or any(block.ndim > 2 for block in blocks):
        raise ValueError(f"block_diag: the shapes {[x.shape for x in inputs]} are not of matrices.")
    edges = [0, *itertools.accumulate(size_of(block, 1) for block in blocks)]
    return concat(
        [
            pad_axes(block, ((0, 0), (start, edges[-1] - end)))
            for block, (start, end) in zip(blocks, itertools.pairwise(edges), strict=True)
        ]
    )


def column_stack(x: Sequence[Tensor], name: str | None = None) -> Tensor:
    """Join tensors along axis 1, with vectors as columns."""
    return concat([each if each.ndim > 1 else each.reshape([-1, 1]) for each in x], 1)


def cartesian_prod(x: Sequence[Tensor], name: str | None = None) -> Tensor:
    """Return a row for each way to take one element from every vector."""
    return x[0] if len(x) == 1 else stack([grid.flatten() for grid in meshgrid(*x)], 1)


@method
def combinations(
    x: Tensor, r: int = 2, with_replacement: bool = False, name: str | None = None
) -> Tensor:
    """Return a row for each way to choose ``r`` elements of the vector ``x``."""
    if x.ndim != 1 or as_int("combinations", "r", r) < 0:
        raise ValueError(f"combinations: cannot choose {r} elements from the shape {x.shape}.")
    choose = itertools.combinations_with_replacement if with_replacement else itertools.combinations
    indices = np.fromiter(itertools.chain.from_iterable(choose(range(len(x)), r)), "int64")
    return x[to_tensor(indices.reshape(-1, r) if r else indices)]


def tril_indices(row: int, col: int | None, offset: int = 0, dtype: DTypeLike = "int64") -> Tensor:
    """Return the rows and the columns of the elements that `tril` keeps."""
    shape = as_shape("tril_indices", [row, row if col is None else col])
    return tril(ones(shape, "bool"), offset).nonzero().t().cast(dtype)


def triu_indices(
    row: int, col: int | None = None, offset: int = 0, dtype: DTypeLike = "int64"
) -> Tensor:
    """Return the rows and the columns of the elements that `triu` keeps."""
    shape = as_shape("triu_indices", [row, row if col is None else col])
    return triu(ones(shape, "bool"), offset).nonzero().t().cast(dtype)


def diagonal_planes(input: Tensor, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """Do `diag_embed`, and let gradients through."""
    if input.ndim == 0:
        raise ValueError("diag_embed: input is 0-D, but needs an axis to lay on the diagonal.")
    axes = as_axes("diag_embed", [dim1, dim2], input.ndim + 1, "dim1 and dim2")
    column = input.unsqueeze(-1)
    planes = where(
        positions(column, input.ndim - 1) == positions(input, input.ndim - 1),
        column,
        full_like(column, 0),
    )
    if offset:
        up, down = max(offset, 0), max(-offset, 0)
        planes = pad_axes(planes, (*[(0, 0)] * (input.ndim - 1), (down, up), (up, down)))
    return planes.moveaxis([-2, -1], axes)


@method
def diag_embed(input: Tensor, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """Put the vectors along the last axis on the diagonals of new planes of zeros.

    As in Paddle, no gradient flows through it.
    """
    return row_major(diagonal_planes(input.detach(), offset, dim1, dim2))


@method
def diagonal_scatter(
    x: Tensor, y: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1, name: str | None = None
) -> Tensor:
    """Return a copy of ``x`` whose `diagonal` is ``y``, which as in Paddle gets no gradient."""
    part = broadcast_like(y.detach(), diagonal(x, offset, axis1, axis2))
    is_new = _diagonal_grad(ones_like(part, "bool"), x, offset, axis1, axis2)
    return where(is_new, _diagonal_grad(part, x, offset, axis1, axis2), x)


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
    return become("fill_diagonal_", x, x.masked_fill(is_new, value))


@method
def select_scatter(
    x: Tensor, values: Tensor, axis: int, index: int, name: str | None = None
) -> Tensor:
    """Return a copy of ``x`` whose slice at ``index`` along ``axis`` is ``values``."""
    return put_at(x, [to_tensor(index)], values, (as_axis("select_scatter", axis, x.ndim),))


@method
def masked_scatter(x: Tensor, mask: Tensor, value: Tensor, name: str | None = None) -> Tensor:
    """Return a copy of ``x`` with the elements of ``value``, in order, where ``mask`` is true."""
    spots = broadcast_like(mask, x).flatten().nonzero().flatten()
    taken = take_at(value.flatten(), [positions(spots, 0)], (0,))
    return reshape_like(put_at(x.flatten(), [spots], taken, (0,)), x)


fill_diagonal_tensor_ = in_place(fill_diagonal_tensor)
masked_scatter_ = in_place(masked_scatter)
