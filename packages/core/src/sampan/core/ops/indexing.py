"""Slices, and the primitives of NumPy's advanced indexing.

A slice has a start, a stop and a step for every axis, which mean what they do in Python. A step
of 0 stands for an integer index: it takes the element at the start and removes the axis.

There is one tensor of indices for each of the ascending ``axes``. They broadcast together, and
their shape replaces those axes: in place if the axes are adjacent, and otherwise at the front.
"""

from __future__ import annotations

import builtins
import sys
from collections.abc import Sequence
from typing import Any

from sampan.core.arguments import IntLike, IntsLike, as_axes, as_axis, as_int, as_ints, as_operand
from sampan.core.dispatch.op import Array, Xp, composite, op
from sampan.core.dispatch.shape_inference import (
    UNKNOWN,
    Spec,
    any_below,
    broadcast_shapes,
    is_outside,
    require_fit,
    require_kind,
    shapes_match,
)
from sampan.core.dispatch.traits import Trait
from sampan.core.dtypes import DType, Kind
from sampan.core.ops.assertions import checked
from sampan.core.ops.copy import overwrite
from sampan.core.ops.creation import zeros, zeros_like
from sampan.core.ops.shape import broadcast_like
from sampan.core.ops.sizes import is_size_fixed, size_of
from sampan.core.ops.ufuncs import ufunc_at
from sampan.core.symbolic import Dim, certainly, derive, greatest, is_known, least
from sampan.core.tensor import Tensor, method

__all__ = ["crop", "narrow", "nonzero", "slice", "slice_scatter", "strided_slice", "unbind"]

Bounds = tuple[int, ...]
SliceBounds = tuple[Bounds, Bounds, Bounds]

_END = sys.maxsize
WHOLE_AXIS = (0, _END, 1)


def _bound(value: Any, default: int) -> int:
    if value is None:
        return default
    if type(value) is int and -_END <= value <= _END:
        return value
    index = as_int("slice", "a bound", value)
    return max(-_END, min(index, _END)) if isinstance(index, int) else index


def slice_bounds(index: Sequence[Any], ndim: int) -> SliceBounds:
    """Return the starts, stops and steps for an integer or a Python slice per leading axis."""
    triples = [WHOLE_AXIS] * ndim
    for axis, item in enumerate(index):
        if not isinstance(item, builtins.slice):
            triples[axis] = (_bound(item, 0), 0, 0)
            continue
        step = _bound(item.step, 1)
        if step == 0:
            raise ValueError(f"slice: the step (stride) along axis {axis} is 0.")
        if isinstance(step, int):
            start, stop = (0, _END) if step > 0 else (_END, -_END)
        else:
            stride = as_operand(step)
            stride = checked(stride, stride != 0, f"the step (stride) along axis {axis} is 0.")
            backward = (stride < 0).astype("int64")
            ends = backward * _END, (1 - 2 * backward) * _END, stride
            start, stop, step = as_ints("slice", "a bound", ends)
        triples[axis] = (_bound(item.start, start), _bound(item.stop, stop), step)
    starts, stops, steps = zip(*triples, strict=True) if ndim else ((), (), ())
    return starts, stops, steps


def axis_bounds(ndim: int, axis: int, start: int, stop: int, step: int = 1) -> list[Bounds]:
    """Return the starts, stops and steps of a slice of one axis."""
    return [
        tuple(given if at == axis else whole for at in range(ndim))
        for given, whole in ((start, 0), (stop, _END), (step, 1))
    ]


def _index(starts: Bounds, stops: Bounds, steps: Bounds) -> tuple[Any, ...]:
    triples = zip(starts, stops, steps, strict=True)
    return (*(builtins.slice(a, b, step) if step else a for a, b, step in triples), ...)


def _slice_length(size: int, start: int, stop: int, step: int) -> int:
    return len(range(size)[start:stop:step])


def _symbolic_slice_length(size: Dim, start: Dim, stop: Dim, step: Dim) -> Any:
    """Return how many of ``size`` elements a slice takes."""
    if (start, stop, step) in (WHOLE_AXIS, (_END, -_END, -1)):
        return size
    has_signs = all(certainly(bound >= 0) or certainly(bound < 0) for bound in (start, stop))
    if is_known(size, start, stop, step) or not (has_signs and certainly(step > 0)):
        return derive(_slice_length, size, start, stop, step)
    first, last = (
        size if bound == _END else least(bound, size) if bound >= 0 else greatest(size + bound, 0)
        for bound in (start, stop)
    )
    return greatest(last - first + step - 1, 0) // step


def _infer_slice(x: Spec, starts: Bounds, stops: Bounds, steps: Bounds) -> Spec:
    shape = []
    for axis, (size, item, stop, step) in enumerate(
        zip(x.shape, starts, stops, steps, strict=False)
    ):
        if step != 0:
            shape.append(_symbolic_slice_length(size, item, stop, step))
        elif is_outside(item, -size, size - 1):
            raise IndexError(
                f"the index {item} is out of range for axis {axis} of shape {x.shape}."
            )
    return Spec(shape, x.dtype)


@op(infer=_infer_slice, traits=Trait.VIEW | Trait.MOVEMENT)
def slice_op(xp: Xp, x: Array, starts: Bounds, stops: Bounds, steps: Bounds) -> Array:
    return x[_index(starts, stops, steps)]


@slice_op.gradient("x")
def _(grad: Tensor, like_x: Tensor, starts: Bounds, stops: Bounds, steps: Bounds) -> Tensor:
    return slice_grad_op(grad, like_x, starts, stops, steps)


def _infer_slice_grad(part: Spec, like: Spec, *bounds: Bounds) -> Spec:
    if any(len(each) != like.ndim for each in bounds):
        raise ValueError(f"like has shape {like.shape}, but {bounds} lacks a bound for each axis.")
    if not shapes_match(part.shape, sliced := _infer_slice(like, *bounds).shape):
        raise ValueError(f"part has shape {part.shape}, but the slice has shape {sliced}.")
    return Spec(like.shape, part.dtype)


@op(infer=_infer_slice_grad, constants=["like"])
def slice_grad_op(
    xp: Xp, part: Array, like: Array, starts: Bounds, stops: Bounds, steps: Bounds
) -> Array:
    whole = xp.zeros(like.shape, part.dtype)
    whole[_index(starts, stops, steps)] = part
    return whole


def _infer_set_slice(x: Spec, value: Spec, *bounds: Bounds) -> Spec:
    require_fit(value, _infer_slice(x, *bounds))
    return x


@op(infer=_infer_set_slice, traits=Trait.NO_ARITHMETIC)
def set_slice(
    xp: Xp, x: Array, value: Array, starts: Bounds, stops: Bounds, steps: Bounds
) -> Array:
    """Return a copy of ``x`` with ``value`` broadcast into a slice of it."""
    result = x.copy()
    result[_index(starts, stops, steps)] = value
    return result


@set_slice.gradient("x")
def _(grad: Tensor, like_value: Tensor, starts: Bounds, stops: Bounds, steps: Bounds) -> Tensor:
    return set_slice(grad, zeros_like(like_value), starts, stops, steps)


@set_slice.gradient("value")
@slice_grad_op.gradient("part")
def _(grad: Tensor, starts: Bounds, stops: Bounds, steps: Bounds) -> Tensor:
    return slice_op(grad, starts, stops, steps)


def view_of(x: Tensor, bounds: SliceBounds) -> Tensor:
    """Return the slice of ``x`` that `slice_bounds` describes."""
    return slice_op(x, *bounds)


def slice_along(x: Tensor, axis: int, part: builtins.slice) -> Tensor:
    """Return the view that ``part`` takes along one axis."""
    return view_of(x, slice_bounds([*[builtins.slice(None)] * axis, part], x.ndim))


def _bounds_along(name: str, ndim: int, axes: IntsLike, **bounds: IntsLike) -> SliceBounds:
    chosen = as_axes(name, axes, ndim, "axes")
    columns = {key: as_ints(name, key, value) for key, value in bounds.items()}
    for key, column in columns.items():
        if len(column) != len(chosen):
            raise ValueError(
                f"{name}: {key} is {list(column)}, but must have the length of axes, {axes}."
            )
    slices = dict(zip(chosen, map(builtins.slice, *columns.values()), strict=True))
    return slice_bounds([slices.get(axis, builtins.slice(None)) for axis in range(ndim)], ndim)


@method
def slice(input: Tensor, axes: IntsLike, starts: IntsLike, ends: IntsLike) -> Tensor:
    """Return the view from ``starts`` up to ``ends`` along ``axes``."""
    return view_of(input, _bounds_along("slice", input.ndim, axes, starts=starts, ends=ends))


@method
def strided_slice(
    x: Tensor,
    axes: IntsLike,
    starts: IntsLike,
    ends: IntsLike,
    strides: IntsLike,
    name: str | None = None,
) -> Tensor:
    """Return the view from ``starts`` up to ``ends`` along ``axes``, in steps of ``strides``."""
    bounds = _bounds_along("strided_slice", x.ndim, axes, starts=starts, ends=ends, strides=strides)
    return view_of(x, bounds)


@method
def narrow(input: Tensor, dim: int, start: IntLike, length: IntLike) -> Tensor:
    """Return a view of ``length`` slices along ``dim``, from ``start``."""
    size = size_of(input, as_axis("narrow", dim, input.ndim, "dim"))
    first = as_operand(as_int("narrow", "start", start))
    count = as_operand(as_int("narrow", "length", length))
    if isinstance(first, Tensor) or first < 0:
        first = first + size * (first < 0)
    stop = first + count
    if isinstance(stop, Tensor):
        fits = (stop <= size) & (stop >= first) & (stop >= count)
        stop = checked(stop, fits, f"narrow: slices up to {{}} do not fit axis {dim}.")
    elif isinstance(size, int) and not 0 <= first <= stop <= size:
        raise ValueError(
            f"narrow: {length} slices from {start} do not fit axis {dim} of {input.shape}."
        )
    return slice(input, [dim], [first], [stop])


def crop(
    x: Tensor,
    shape: IntsLike | None = None,
    offsets: IntsLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Return a copy of the block of ``shape`` at ``offsets``. A size of -1 reaches the end."""
    sizes = as_ints("crop", "shape", [-1] * x.ndim if shape is None else shape)
    starts = as_ints("crop", "offsets", [0] * x.ndim if offsets is None else offsets)
    if not len(sizes) == len(starts) == x.ndim or any_below(starts, 0):
        raise ValueError(f"crop: shape {list(sizes)} at {list(starts)} does not fit {x.shape}.")
    for axis, (start, size) in enumerate(zip(starts, sizes, strict=True)):
        length = as_operand(size)
        if size == -1 or not isinstance(size, int):
            length = length + (length == -1) * (size_of(x, axis) - as_operand(start) + 1)
        x = narrow(x, axis, start, length)
    return x.clone()


@method
def slice_scatter(
    x: Tensor,
    value: Tensor,
    axes: IntsLike,
    starts: IntsLike,
    ends: IntsLike,
    strides: IntsLike,
    name: str | None = None,
) -> Tensor:
    """Return a copy of ``x`` with ``value`` in the slice that `strided_slice` would take."""
    bounds = _bounds_along("slice_scatter", x.ndim, axes, starts=starts, ends=ends, strides=strides)
    return set_slice(x, value, *bounds)


@method
def unbind(input: Tensor, axis: int = 0) -> list[Tensor]:
    """Return views of the slices along ``axis``."""
    axis = as_axis("unbind", axis, input.ndim)
    if input.ndim == 0 or input._shape[axis] == UNKNOWN:
        raise ValueError(
            f"unbind: input has shape {input.shape}, with no known size on axis {axis}."
        )
    before, count = [builtins.slice(None)] * axis, input._shape[axis]
    if not is_size_fixed(input, axis):
        # The slices alone would take a longer input too.
        sizes = [count if at == axis else size_of(input, at) for at in range(input.ndim)]
        input = input.reshape(sizes)
    return [view_of(input, slice_bounds([*before, i], input.ndim)) for i in range(count)]


Axes = tuple[int, ...]


def _infer_take_at(x: Spec, indices: Sequence[Spec], axes: Axes) -> Spec:
    if not axes or len(axes) != len(indices) or list(axes) != sorted({*axes} & {*range(x.ndim)}):
        raise IndexError(
            f"{len(indices)} indices for the axes {list(axes)} do not fit shape {x.shape}."
        )
    for index in indices:
        require_kind([Kind.INTEGER], index=index)
    picked = broadcast_shapes(*(index.shape for index in indices))
    rest = [size for axis, size in enumerate(x.shape) if axis not in axes]
    at = axes[0] if axes[-1] - axes[0] == len(axes) - 1 else 0
    return Spec([*rest[:at], *picked, *rest[at:]], x.dtype)


def _checked_key(x: Array, indices: Sequence[Array], axes: Axes) -> tuple[Any, ...]:
    key: list[Any] = [builtins.slice(None)] * x.ndim
    for axis, index in zip(axes, indices, strict=True):
        size = x.shape[axis]
        for extreme in (int(index.min()), int(index.max())) if index.size else ():
            if not -size <= extreme < size:
                raise IndexError(
                    f"the index {extreme} is out of range for axis {axis} of shape {list(x.shape)}."
                )
        key[axis] = index
    return tuple(key)


@op(infer=_infer_take_at, traits=Trait.NO_ARITHMETIC)
def take_at(xp: Xp, x: Array, indices: Sequence[Array], axes: Axes) -> Array:
    """Return the picked elements of ``x``."""
    return x[_checked_key(x, indices, axes)]


@take_at.gradient("x")
def _(grad: Tensor, like_x: Tensor, indices: list[Tensor], axes: Axes) -> Tensor:
    # The scatter starts with a copy, so these zeros need no memory of their own.
    return put_at(broadcast_like(zeros([], grad.dtype), like_x), indices, grad, axes, True)


def _infer_put_at(x: Spec, indices: Sequence[Spec], value: Spec, axes: Axes, _: bool) -> Spec:
    require_fit(value, _infer_take_at(x, indices, axes))
    return x


@op(infer=_infer_put_at)
def put_at(
    xp: Xp, x: Array, indices: Sequence[Array], value: Array, axes: Axes, accumulate: bool = False
) -> Array:
    """Return a copy of ``x`` with ``value`` written or added to the picked elements.

    Where an element is picked twice, the last write wins.
    """
    result, key = x.copy(), _checked_key(x, indices, axes)
    if accumulate:
        ufunc_at(xp, "add", result, key, value)
    else:
        result[key] = value
    return result


@put_at.gradient("x")
def _(
    grad: Tensor, indices: list[Tensor], like_value: Tensor, axes: Axes, accumulate: bool
) -> Tensor:
    return grad if accumulate else put_at(grad, indices, zeros_like(like_value), axes)


@put_at.gradient("value")
def _(grad: Tensor, indices: list[Tensor], axes: Axes, accumulate: bool) -> Tensor:
    return (take_at if accumulate else take_last_op)(grad, indices, axes)


@op(infer=_infer_take_at)
def take_last_op(xp: Xp, x: Array, indices: Sequence[Array], axes: Axes) -> Array:
    """Like `take_at`, with zeros for every pick of an element but the last."""
    key = _checked_key(x, indices, axes)
    picked = x[key]
    order = xp.arange(picked.size).reshape(picked.shape)
    last_pick = xp.empty(x.shape, order.dtype)
    last_pick[key] = order
    return xp.where(last_pick[key] == order, picked, 0)


@take_last_op.gradient("x")
def _(grad: Tensor, like_x: Tensor, indices: list[Tensor], axes: Axes) -> Tensor:
    return put_at(zeros_like(like_x), indices, grad, axes)


def _infer_overwrite_at(x: Spec, indices: Sequence[Spec], value: Spec, axes: Axes) -> list[Spec]:
    _infer_put_at(x, indices, value, axes, False)
    return []


@composite(infer=_infer_overwrite_at, mutates=["x"], traits=Trait.NO_ARITHMETIC)
def overwrite_at(x: Tensor, indices: Sequence[Tensor], value: Tensor, axes: Axes) -> None:
    """Do `put_at` in the memory of ``x``. Its kernel takes no longer for a larger ``x``."""
    overwrite(x, put_at(x, indices, value, axes))


@op(infer=lambda x: Spec([UNKNOWN, x.ndim], DType.INT64), constants=["x"])
def nonzero_op(xp: Xp, x: Array) -> Array:
    return xp.argwhere(x)


@method
def nonzero(x: Tensor, as_tuple: bool = False) -> Any:
    """Return the indices of the nonzero elements: a row for each, or a 1-D tensor for each axis.

    Args:
        x: A tensor.
        as_tuple: Whether to give a tensor for each axis, which can serve as an index.

    >>> paddle.nonzero(paddle.to_tensor([[0, 7], [8, 0]])).tolist()
    [[0, 1], [1, 0]]
    """
    found = nonzero_op(x)
    return tuple(found[:, axis] for axis in range(found._shape[1])) if as_tuple else found
