"""Distinct values, and how often they occur."""

from __future__ import annotations

import itertools
from typing import Any

from sampan.core._tensor import Tensor, method
from sampan.core.arguments import IntLike, as_axis, as_int, require_tensors
from sampan.core.dispatch import Array, Xp, op
from sampan.core.dtypes import DType, DTypeLike, Kind
from sampan.core.inference import REAL, UNKNOWN, Spec, require_kind, shapes_match
from sampan.core.ops.searching import as_index_dtype
from sampan.core.ops.views import flatten
from sampan.core.symbolic import certainly

__all__ = ["bincount", "unique"]


def _infer_unique(x: Spec, axis: int, dtype: DType) -> list[Spec]:
    values = Spec([*x.shape[:axis], UNKNOWN, *x.shape[axis + 1 :]], x.dtype)
    return [values, Spec([UNKNOWN], dtype), Spec([x.shape[axis]], dtype), Spec([UNKNOWN], dtype)]


@op(infer=_infer_unique, constants=["x"])
def _unique(xp: Xp, x: Array, axis: int, dtype: DType) -> list[Array]:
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
    require_tensors("unique", x=x)
    position = 0 if axis is None else as_axis("unique", axis, x.ndim)
    slices = flatten(x) if axis is None or x.ndim == 0 else x
    values, *extras = _unique(slices, position, as_index_dtype("unique", dtype))
    wanted = (return_index, return_inverse, return_counts)
    return (values, *itertools.compress(extras, wanted)) if any(wanted) else values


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
def _bincount(xp: Xp, x: Array, weights: Array | None, minlength: int) -> Array:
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
    return _bincount(x, weights, as_int("bincount", "minlength", minlength))
