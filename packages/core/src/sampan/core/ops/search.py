"""Finds and orders elements.

The primitives find indices, and the values are then gathered, which gives them their gradients.
Equal elements keep their order, and NaN counts as the greatest value.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from sampan.core.arguments import IntLike, as_axis, as_int, require_tensors
from sampan.core.dispatch.op import Array, Op, Xp, op
from sampan.core.dispatch.shape_inference import REAL, Spec, is_outside, require_kind, shapes_match
from sampan.core.dtypes import DType, DTypeLike, as_dtype
from sampan.core.ops.assertions import reported_as
from sampan.core.ops.copy import astype, clone
from sampan.core.ops.gather_scatter import take_along_axis
from sampan.core.ops.indexing import slice_along
from sampan.core.ops.shape import flatten, reshape, reshape_like, squeeze
from sampan.core.promotion import common
from sampan.core.tensor import Tensor, method

__all__ = ["argmax", "argmin", "argsort", "bucketize", "kthvalue", "searchsorted", "sort", "topk"]


class ValuesIndices(NamedTuple):
    """Elements, and where they are along the axis that was searched."""

    values: Tensor
    indices: Tensor


def as_index_dtype(op_name: str, dtype: DTypeLike) -> DType:
    """Return ``dtype``, which must be int32 or int64."""
    wanted = as_dtype(dtype)
    if wanted not in (DType.INT32, DType.INT64):
        raise ValueError(f"{op_name}: dtype is {wanted.label}, but must be int32 or int64.")
    return wanted


def infer_search(x: Spec, axis: int, count: int = 1) -> Spec:
    """Infer ``count`` indices along ``axis``."""
    require_kind(REAL, x=x)
    if x.shape[axis] == 0:
        raise ValueError(f"x is empty: the axis to search, {axis} of shape {x.shape}, has size 0.")
    return Spec([*x.shape[:axis], count, *x.shape[axis + 1 :]], DType.INT64)


def flatten_unless_axis(op_name: str, x: Tensor, axis: IntLike | None) -> tuple[Tensor, int]:
    """Return the tensor and the axis to search. None stands for all elements."""
    require_tensors(op_name, x=x)
    position = 0 if axis is None else as_axis(op_name, axis, x.ndim)
    return flatten(x) if axis is None or x.ndim == 0 else x, position


def shape_as_reduced(found: Tensor, x: Tensor, axis: IntLike | None, keepdim: bool) -> Tensor:
    """Shape what was found along ``axis`` of ``x`` like the result of a reduction."""
    if axis is None or x.ndim == 0:
        return reshape(found, [1] * x.ndim if keepdim else [])
    return found if keepdim else squeeze(found, axis)


def _ignoring_nan(xp: Xp, x: Array, axis: int, search: str, worst: float) -> Array:
    """Return what the array method ``search`` finds, once each NaN counts as ``worst``."""
    # Looking for a NaN is cheaper than the copy, except on a GPU, where it means waiting.
    if x.dtype.kind == "f" and x.size and (xp is not np or math.isnan(x.max())):
        x = xp.where(xp.isnan(x), worst, x)
    return getattr(x, search)(axis, keepdims=True)


@op(infer=infer_search)
def argmax_op(xp: Xp, x: Array, axis: int) -> Array:
    return _ignoring_nan(xp, x, axis, "argmax", -np.inf)


@op(infer=infer_search)
def argmin_op(xp: Xp, x: Array, axis: int) -> Array:
    return _ignoring_nan(xp, x, axis, "argmin", np.inf)


def _arg_extreme(
    search: Op[Tensor], x: Tensor, axis: IntLike | None, keepdim: bool, dtype: DTypeLike
) -> Tensor:
    found = shape_as_reduced(search(*flatten_unless_axis(search.name, x, axis)), x, axis, keepdim)
    return astype(found, as_index_dtype(search.name, dtype))


@method
def argmax(
    x: Tensor,
    axis: IntLike | None = None,
    keepdim: bool = False,
    dtype: DTypeLike = "int64",
    name: str | None = None,
) -> Tensor:
    """Return the index of the first greatest element but NaN, along ``axis`` or among all.

    Args:
        x: A tensor.
        axis: The axis to search. None searches the flattened ``x``.
        keepdim: Whether reduced axes stay, with size 1.
        dtype: "int64" or "int32".

    >>> paddle.to_tensor([[1, 5], [4, 3]]).argmax(axis=1).tolist()
    [1, 0]
    """
    return _arg_extreme(argmax_op, x, axis, keepdim, dtype)


@method
def argmin(
    x: Tensor,
    axis: IntLike | None = None,
    keepdim: bool = False,
    dtype: DTypeLike = "int64",
    name: str | None = None,
) -> Tensor:
    """Return the index of the first least element but NaN, along ``axis`` or among all."""
    return _arg_extreme(argmin_op, x, axis, keepdim, dtype)


def _infer_argsort(x: Spec, axis: int, descending: bool) -> Spec:
    require_kind(REAL, x=x)
    return Spec(x.shape, DType.INT64)


@op(infer=_infer_argsort)
def argsort_op(xp: Xp, x: Array, axis: int, descending: bool) -> Array:
    if not descending:
        return xp.argsort(x, axis, kind="stable")
    # Reversing before and after keeps equal elements in their order.
    return x.shape[axis] - 1 - xp.flip(xp.argsort(xp.flip(x, axis), axis, kind="stable"), axis)


@method
def argsort(
    x: Tensor,
    axis: IntLike = -1,
    descending: bool = False,
    stable: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return the indices that sort ``x`` along ``axis``. The sort is always stable."""
    return reshape_like(argsort_op(*flatten_unless_axis("argsort", x, axis), bool(descending)), x)


@method
def sort(
    x: Tensor,
    axis: IntLike = -1,
    descending: bool = False,
    stable: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return ``x`` sorted along ``axis``. The sort is always stable."""
    with reported_as("sort"):
        return take_along_axis(x, argsort(x, axis, descending), axis)


def _infer_topk(x: Spec, axis: int, k: int, largest: bool) -> Spec:
    if is_outside(k, 1, x.shape[axis]):
        raise ValueError(
            f"k is {k}, but must be at least 1 and at most the size of axis {axis} of shape "
            f"{x.shape}."
        )
    return infer_search(x, axis, k)


@op(infer=_infer_topk)
def topk_op(xp: Xp, x: Array, axis: int, k: int, largest: bool) -> Array:
    lines = x.swapaxes(axis, -1)
    cut = lines.shape[-1] - k if largest else k - 1
    bound = xp.partition(lines, cut)[..., cut, None]
    candidates = xp.flatnonzero(~(lines < bound if largest else lines > bound))
    if candidates.size == bound.size * k:
        # No line has a tie or a NaN at the cut, so only k of its elements need sorting.
        chosen = (candidates % lines.shape[-1]).reshape(*lines.shape[:-1], k)
        order = argsort_op.body(xp, xp.take_along_axis(lines, chosen, -1), -1, largest)
        return xp.take_along_axis(chosen, order, -1).swapaxes(axis, -1)
    return argsort_op.body(xp, lines, -1, largest)[..., :k].swapaxes(axis, -1)


@method
def topk(
    x: Tensor,
    k: IntLike,
    axis: IntLike | None = None,
    largest: bool = True,
    sorted: bool = True,
    name: str | None = None,
) -> ValuesIndices:
    """Return the ``k`` greatest or least elements along ``axis``, by default the last.

    Args:
        x: A tensor.
        k: How many to return, with the most extreme first.
        axis: The axis to search.
        largest: False takes the least.
        sorted: A hint, since they always come sorted.

    >>> values, indices = paddle.topk(paddle.to_tensor([1, 5, 3]), 2)
    >>> values.tolist(), indices.tolist()
    ([5, 3], [1, 2])
    """
    lines, axis = flatten_unless_axis("topk", x, -1 if axis is None else axis)
    indices = topk_op(lines, axis, as_int("topk", "k", k), bool(largest))
    found = ValuesIndices(take_along_axis(lines, indices, axis), indices)
    return found if x.ndim else ValuesIndices(*map(squeeze, found))


def copy_entry(x: Tensor, axis: int, position: int) -> Tensor:
    """Return a copy of one slice along ``axis``, which stays with size 1."""
    return clone(slice_along(x, axis, slice(position, position + 1)))


@method
def kthvalue(
    x: Tensor,
    k: IntLike,
    axis: IntLike | None = None,
    keepdim: bool = False,
    name: str | None = None,
) -> ValuesIndices:
    """Return the ``k``-th least element, counting from 1, along ``axis``, by default the last."""
    lines, axis = flatten_unless_axis("kthvalue", x, -1 if axis is None else axis)
    k = as_int("kthvalue", "k", k)
    with reported_as("kthvalue"):
        indices = copy_entry(topk_op(lines, axis, k, False), axis, k - 1)
    values = take_along_axis(lines, indices, axis)
    return ValuesIndices(
        shape_as_reduced(values, x, axis, keepdim), shape_as_reduced(indices, x, axis, keepdim)
    )


def _infer_searchsorted(sequence: Spec, values: Spec, out_int32: bool, right: bool) -> Spec:
    require_kind(REAL, values=values)
    if sequence.ndim != 1 and not (
        sequence.ndim and shapes_match(sequence.shape[:-1], values.shape[:-1])
    ):
        raise ValueError(
            f"sorted_sequence has shape {sequence.shape}, but must be 1-D or differ from the shape "
            f"of values, {values.shape}, only in its last size."
        )
    return Spec(values.shape, DType.INT32 if out_int32 else DType.INT64)


@op(infer=_infer_searchsorted, promote=common)
def searchsorted(
    xp: Xp, sorted_sequence: Array, values: Array, out_int32: bool = False, right: bool = False
) -> Array:
    """Return where ``values`` go in an ascending sequence: before equal ones, unless ``right``."""
    found = xp.empty(values.shape, xp.int64)
    for line in xp.ndindex(sorted_sequence.shape[:-1]):
        found[line] = xp.searchsorted(
            sorted_sequence[line], values[line], "right" if right else "left"
        )
    return found


@method
def bucketize(
    x: Tensor,
    sorted_sequence: Tensor,
    out_int32: bool = False,
    right: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return the bucket of each element of ``x``, given the ascending bounds between buckets."""
    with reported_as("bucketize"):
        return searchsorted(sorted_sequence, x, out_int32, right)
