"""Paddle's ways of reading elements by tensors of indices. Negative ones count from the end."""

from __future__ import annotations

from collections.abc import Sequence

from sampan.core._tensor import Tensor, method
from sampan.core.arguments import IntLike, as_axis, require_tensors
from sampan.core.dispatch import Array, Xp, op
from sampan.core.dtypes import DType, Kind
from sampan.core.inference import UNKNOWN, Spec, dims_match, require_kind, shapes_match
from sampan.core.ops.broadcasting import broadcast_tensors
from sampan.core.ops.creation import zeros_like
from sampan.core.ops.indexing import nonzero, take_at
from sampan.core.ops.joining import stack, unstack
from sampan.core.ops.sizes import positions
from sampan.core.ops.views import flatten, squeeze, unsqueeze

__all__ = [
    "gather",
    "gather_nd",
    "index_sample",
    "index_select",
    "masked_select",
    "multiplex",
    "take",
    "take_along_axis",
]


class reported_as:
    """Makes the errors of the ops inside the block name the function that the user called.

    Paddle's functions differ in the type of their ``out_of_range`` error.
    """

    def __init__(self, name: str, out_of_range: type[Exception] = IndexError) -> None:
        self._name, self._out_of_range = name, out_of_range

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: type[BaseException] | None, error: object, traceback: object) -> None:
        if kind in (IndexError, TypeError, ValueError) and kind is not None:
            message = f"{self._name}: {str(error).split(': ', 1)[-1]}"
            raise (self._out_of_range if kind is IndexError else kind)(message) from None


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
    """Return the slices of ``x`` at ``index`` along ``axis``, which a 0-D index removes."""
    require_tensors("gather", x=x)
    axis = 0 if axis is None else as_axis("gather", axis, x.ndim)
    with reported_as("gather"):
        return take_at(x, [as_index_list("gather", index)], (axis,))


@method
def index_select(x: Tensor, index: Tensor, axis: IntLike = 0, name: str | None = None) -> Tensor:
    """Return the slices of ``x`` at ``index`` along ``axis``."""
    require_tensors("index_select", x=x)
    with reported_as("index_select", ValueError):
        index = flatten(as_index_list("index_select", index))
        return take_at(x, [index], (as_axis("index_select", axis, x.ndim),))


@method
def gather_nd(x: Tensor, index: Tensor, name: str | None = None) -> Tensor:
    """Return the slices of ``x`` whose leading coordinates lie along the last axis of ``index``."""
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


def _infer_confine(index: Spec, like: Spec, mode: str) -> Spec:
    require_kind([Kind.INTEGER], index=index)
    if mode not in ("wrap", "clip"):
        raise ValueError(f"mode is {mode!r}, but must be 'raise', 'wrap' or 'clip'.")
    return Spec(index.shape, DType.INT64)


@op(infer=_infer_confine)
def _confine(xp: Xp, index: Array, like: Array, mode: str) -> Array:
    wide = index.astype(xp.int64)
    return wide % like.size if mode == "wrap" else wide.clip(0, like.size - 1)


@method
def take(x: Tensor, index: Tensor, mode: str = "raise", name: str | None = None) -> Tensor:
    """Pick from the flattened ``x``. An index out of range can "raise", "wrap" or "clip"."""
    require_tensors("take", x=x, index=index)
    with reported_as("take", ValueError):
        return take_at(flatten(x), [index if mode == "raise" else _confine(index, x, mode)], (0,))


@method
def masked_select(x: Tensor, mask: Tensor, name: str | None = None) -> Tensor:
    """Return a vector of the elements of ``x`` where ``mask`` holds. The two broadcast."""
    require_tensors("masked_select", x=x, mask=mask)
    if mask.dtype is not DType.BOOL:
        raise ValueError(f"masked_select: mask has dtype {mask.dtype.label}, but must be bool.")
    if x._shape != mask._shape or UNKNOWN in x._shape:
        with reported_as("masked_select"):
            x, mask = broadcast_tensors([x, mask])
    return take_at(flatten(x), [flatten(nonzero(flatten(mask)))], (0,))
