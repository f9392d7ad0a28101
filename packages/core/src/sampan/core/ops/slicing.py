"""Views of evenly spaced elements.

A slice has a start, a stop and a step for every axis, which mean what they do in Python. A step
of 0 stands for an integer index: it takes the element at the start and removes the axis.
"""

from __future__ import annotations

import builtins
import sys
from collections.abc import Sequence
from typing import Any

from sampan.core._tensor import Tensor, method
from sampan.core.arguments import IntsLike, as_axes, as_axis, as_int, as_ints, as_operand
from sampan.core.dispatch import Array, Xp, op
from sampan.core.inference import UNKNOWN, Spec, is_outside, require_fit
from sampan.core.ops.checks import checked
from sampan.core.ops.creation import zeros_like
from sampan.core.symbolic import Dim, certainly, derive, greatest, is_known, least

__all__ = ["slice", "slice_scatter", "strided_slice", "unbind"]

Bounds = tuple[int, ...]
Window = tuple[Bounds, Bounds, Bounds]

_END = sys.maxsize
_WHOLE = (0, _END, 1)


def _bound(value: Any, default: int) -> int:
    if value is None:
        return default
    if type(value) is int and -_END <= value <= _END:
        return value
    index = as_int("slice", "a bound", value)
    return max(-_END, min(index, _END)) if isinstance(index, int) else index


def window(index: Sequence[Any], ndim: int) -> Window:
    """Return the starts, stops and steps for an integer or a Python slice per leading axis."""
    triples = [_WHOLE] * ndim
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


def _index(starts: Bounds, stops: Bounds, steps: Bounds) -> tuple[Any, ...]:
    triples = zip(starts, stops, steps, strict=True)
    return (*(builtins.slice(a, b, step) if step else a for a, b, step in triples), ...)


def _count(size: int, start: int, stop: int, step: int) -> int:
    return len(range(size)[start:stop:step])


def _length(size: Dim, start: Dim, stop: Dim, step: Dim) -> Any:
    """Return how many of ``size`` elements a slice takes."""
    if (start, stop, step) in (_WHOLE, (_END, -_END, -1)):
        return size
    has_signs = all(certainly(bound >= 0) or certainly(bound < 0) for bound in (start, stop))
    if is_known(size, start, stop, step) or not (has_signs and certainly(step > 0)):
        return derive(_count, size, start, stop, step)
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
            shape.append(_length(size, item, stop, step))
        elif is_outside(item, -size, size - 1):
            raise IndexError(
                f"the index {item} is out of range for axis {axis} of shape {x.shape}."
            )
    return Spec(shape, x.dtype)


@op(infer=_infer_slice)
def _slice(xp: Xp, x: Array, starts: Bounds, stops: Bounds, steps: Bounds) -> Array:
    return x[_index(starts, stops, steps)]


@_slice.gradient("x")
def _(grad: Tensor, like_x: Tensor, starts: Bounds, stops: Bounds, steps: Bounds) -> Tensor:
    return _slice_grad(grad, like_x, starts, stops, steps)


@op(infer=lambda part, like, *_: Spec(like.shape, part.dtype), constants=["like"])
def _slice_grad(
    xp: Xp, part: Array, like: Array, starts: Bounds, stops: Bounds, steps: Bounds
) -> Array:
    whole = xp.zeros(like.shape, part.dtype)
    whole[_index(starts, stops, steps)] = part
    return whole


def _infer_set_slice(x: Spec, value: Spec, *bounds: Bounds) -> Spec:
    require_fit(value, _infer_slice(x, *bounds))
    return x


@op(infer=_infer_set_slice)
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
@_slice_grad.gradient("part")
def _(grad: Tensor, starts: Bounds, stops: Bounds, steps: Bounds) -> Tensor:
    return _slice(grad, starts, stops, steps)


def view_of(x: Tensor, bounds: Window) -> Tensor:
    """Return the slice of ``x`` that `window` describes."""
    return _slice(x, *bounds)


def _named_window(name: str, ndim: int, axes: IntsLike, **bounds: IntsLike) -> Window:
    chosen = as_axes(name, axes, ndim, "axes")
    columns = {key: as_ints(name, key, value) for key, value in bounds.items()}
    for key, column in columns.items():
        if len(column) != len(chosen):
            raise ValueError(
                f"{name}: {key} is {list(column)}, but must have the length of axes, {axes}."
            )
    slices = dict(zip(chosen, map(builtins.slice, *columns.values()), strict=True))
    return window([slices.get(axis, builtins.slice(None)) for axis in range(ndim)], ndim)


@method
def slice(input: Tensor, axes: IntsLike, starts: IntsLike, ends: IntsLike) -> Tensor:
    """Return the view from ``starts`` up to ``ends`` along ``axes``."""
    return view_of(input, _named_window("slice", input.ndim, axes, starts=starts, ends=ends))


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
    bounds = _named_window("strided_slice", x.ndim, axes, starts=starts, ends=ends, strides=strides)
    return view_of(x, bounds)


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
    bounds = _named_window("slice_scatter", x.ndim, axes, starts=starts, ends=ends, strides=strides)
    return set_slice(x, value, *bounds)


@method
def unbind(input: Tensor, axis: int = 0) -> list[Tensor]:
    """Return views of the slices along ``axis``."""
    axis = as_axis("unbind", axis, input.ndim)
    if input.ndim == 0 or input._shape[axis] == UNKNOWN:
        raise ValueError(
            f"unbind: input has shape {input.shape}, with no known size on axis {axis}."
        )
    before = [builtins.slice(None)] * axis
    return [view_of(input, window([*before, i], input.ndim)) for i in range(input._shape[axis])]
