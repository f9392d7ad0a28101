"""``x[index]`` and ``x[index] = value``, with Paddle's meaning.

A subscript is applied in three steps: integers and slices, new axes, and then tensors of indices.
NumPy differs in counting integers among those tensors, which can move their axes to the front.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sampan.core.backends.base import HOST
from sampan.core.conversion import to_tensor
from sampan.core.dispatch.modes import current_mode
from sampan.core.dispatch.shape_inference import shapes_match
from sampan.core.dtypes import DType, Kind
from sampan.core.ops.copy import astype, overwrite
from sampan.core.ops.indexing import (
    SliceBounds,
    nonzero,
    overwrite_at,
    put_at,
    set_slice,
    slice_bounds,
    take_at,
    view_of,
)
from sampan.core.ops.inplace import in_place, is_recorded, require_disjoint, write_inplace
from sampan.core.ops.shape import broadcast_like, squeeze, unsqueeze
from sampan.core.tensor import Tensor, method

__all__ = ["index_put", "index_put_"]

_WHOLE = slice(None)


@functools.cache
def _whole(ndim: int) -> SliceBounds:
    return slice_bounds((), ndim)


class _Subscript(NamedTuple):
    bounds: SliceBounds
    new_axes: tuple[int, ...]
    indices: list[Tensor]
    axes: tuple[int, ...]

    def view(self, x: Tensor) -> Tensor:
        if self.axes and self.bounds is _whole(x.ndim) and current_mode() is None:
            return x
        sliced = view_of(x, self.bounds)
        return unsqueeze(sliced, self.new_axes) if self.new_axes else sliced


def _classify(item: Any) -> Any:
    """Return None, Ellipsis, a slice, an integer (maybe in a 0-D tensor) or a tensor of indices."""
    if item is None or item is ... or type(item) in (int, slice):
        return item
    if isinstance(item, (bool, np.bool_, list, tuple, range, np.ndarray)):
        array = np.asarray(item)
        is_integral = array.dtype.kind in "iu" or (array.size == 0 and array.dtype.kind == "f")
        item = to_tensor(array, DType.INT64 if is_integral else None)
    if isinstance(item, Tensor):
        if item.dtype.kind <= Kind.INTEGER:
            return item
        found = f"of dtype {item.dtype.label}"
    elif hasattr(item, "__index__"):
        return item.__index__()
    else:
        found = repr(item)
    raise IndexError(
        f"An index is {found}, but must be an integer, a slice, None, ..., or integers or booleans "
        "in a list, an array or a tensor."
    )


def _is_mask(item: Any) -> bool:
    return isinstance(item, Tensor) and item.dtype is DType.BOOL


def _without_ellipsis(items: list[Any], shape: Sequence[int]) -> list[Any]:
    used = sum(i.ndim if _is_mask(i) else i is not None and i is not ... for i in items)
    if used > len(shape):
        raise IndexError(f"There are {used} indices, too many for a tensor of shape {list(shape)}.")
    ellipses = [position for position, item in enumerate(items) if item is ...]
    if len(ellipses) > 1:
        raise IndexError(f"An index may hold one ellipsis (...), but this has {len(ellipses)}.")
    for position in ellipses:
        items[position : position + 1] = [_WHOLE] * (len(shape) - used)
    return items


def _parse(index: Any, shape: Sequence[int]) -> _Subscript:
    items = index if isinstance(index, tuple) else (index,)
    if len(items) <= len(shape) and {int, slice}.issuperset(map(type, items)):
        return _Subscript(slice_bounds(items, len(shape)), (), [], ())

    if shape and type(index) is Tensor and index.ndim and index.dtype.kind is Kind.INTEGER:
        return _Subscript(_whole(len(shape)), (), [index], (0,))

    if not shape and type(index) is int and index == 0:
        items = ()  # Before Paddle 2.5, `vector[i]` had the shape [1], and code adds `[0]`.
    classified = _without_ellipsis(list(map(_classify, items)), shape)
    slices: list[Any] = []
    new_axes: list[int] = []
    indices: dict[int, Tensor] = {}
    axis = 0  # In the view that the first two steps make.
    for item in classified:
        if item is None:
            new_axes.append(axis)
            axis += 1
        elif _is_mask(item) and item.ndim == 0:
            new_axes.append(axis)
            indices[axis] = nonzero(unsqueeze(item, 0), as_tuple=True)[0]
            axis += 1
        elif _is_mask(item):
            if not shapes_match(item._shape, shape[len(slices) :][: item.ndim]):
                raise IndexError(
                    f"A mask of shape {item.shape} does not match the shape {list(shape)} from "
                    f"axis {len(slices)}."
                )
            indices.update(enumerate(nonzero(item, as_tuple=True), axis))
            slices += [_WHOLE] * item.ndim
            axis += item.ndim
        elif isinstance(item, Tensor) and item.ndim > 0:
            indices[axis] = item
            slices.append(_WHOLE)
            axis += 1
        else:
            slices.append(item)
            axis += isinstance(item, slice)
    return _Subscript(
        slice_bounds(slices, len(shape)), (*new_axes,), [*indices.values()], (*indices,)
    )


@method
def __getitem__(x: Tensor, index: Any) -> Tensor:
    subscript = _parse(index, x._shape)
    view = subscript.view(x)
    return take_at(view, subscript.indices, subscript.axes) if subscript.axes else view


@functools.lru_cache(256)
def _kept_number(number: float, text: str, dtype: DType) -> Tensor:
    """Making one takes longer than a small write. ``text`` tells -0.0 from 0.0."""
    return to_tensor(number, dtype, "cpu")


def _as_value(value: Any, x: Tensor, subscript: _Subscript, view: Tensor) -> Tensor:
    if type(value) in (bool, int, float) and x._device == HOST and current_mode() is None:
        return _kept_number(value, repr(value), x.dtype)
    tensor = astype(value, x.dtype) if isinstance(value, Tensor) else to_tensor(value, x.dtype)
    picked = max((index.ndim for index in subscript.indices), default=0)
    # As in NumPy, the value may have extra leading axes of size 1.
    extra = tensor.ndim - (view.ndim - len(subscript.axes) + picked)
    return squeeze(tensor, range(extra)) if extra > 0 else tensor


def with_item(x: Tensor, index: Any, value: Any, accumulate: bool = False) -> Tensor:
    """Return what ``x`` would be after ``x[index] = value``, or with ``accumulate``, ``+=``."""
    subscript = _parse(index, x._shape)
    view = subscript.view(x)
    value = _as_value(value, x, subscript, view)
    if subscript.axes:
        value = put_at(view, subscript.indices, value, subscript.axes, accumulate)
    elif accumulate:
        value = view + value
    if subscript.new_axes:
        value = squeeze(broadcast_like(value, view), subscript.new_axes)
    return set_slice(x, value, *subscript.bounds)


@method
def __setitem__(x: Tensor, index: Any, value: Any) -> None:
    if x._proxy is not None:
        x._proxy[index] = value
        return
    if is_recorded(x, value):
        write_inplace("setitem", x, with_item(x, index, value))
        return
    subscript = _parse(index, x._shape)
    view = subscript.view(x)
    value = _as_value(value, x, subscript, view)
    if subscript.axes:
        require_disjoint("setitem", view)
    x._back_up_saved()
    if not subscript.axes:
        overwrite(view, value)
    elif view._is_initialized():
        overwrite_at(view, subscript.indices, value, subscript.axes)
    else:
        # A graph has no memory to edit, and its tracers follow only `overwrite`.
        overwrite(view, put_at(view, subscript.indices, value, subscript.axes))
    x._count_edit()


@method
def index_put(
    x: Tensor,
    indices: Sequence[Tensor],
    value: Tensor,
    accumulate: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return a copy of ``x`` with ``value`` written, or added, to ``x[indices]``."""
    return with_item(x, tuple(indices), value, accumulate)


index_put_ = in_place(index_put)
