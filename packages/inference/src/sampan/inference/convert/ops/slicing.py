"""Ops that read or replace a window of a tensor."""

from __future__ import annotations

import builtins
from collections.abc import Sequence
from typing import Any

from sampan.core import Tensor, ops
from sampan.core.ops.shape import size_of
from sampan.core.ops.subscript import with_item
from sampan.inference.convert.releases import PADDLE_2, PADDLE_3, RELEASE
from sampan.inference.convert.schema import defines
from sampan.inference.lod import lod_of, with_lod
from sampan.static.control_flow import TensorArray

_BEFORE_ALL = -(2**62)


def _chosen(condition: Any, a: Any, b: Any) -> Any:
    return ops.where(condition, a, b) if isinstance(condition, Tensor) else a if condition else b


def _as_in_python(ends: Any, steps: Any, floors: Sequence[Any], release: int) -> Any:
    """Before Paddle 3, a backward slice that ends at -1 goes through the first element.

    One that ends below its entry in ``floors``, unless that is None, stops short of the first.
    """
    if release >= PADDLE_3:
        return ends
    result = []
    for end, step, floor in zip(ends, steps, floors, strict=True):
        if isinstance(step, Tensor) or step < 0:
            end = end.astype("int64") if isinstance(end, Tensor) else end
            backward = end if floor is None else _chosen(end < floor, 0, end)
            end = _chosen(step < 0, _chosen(end == -1, _BEFORE_ALL, backward), end)
        result.append(end)
    return result


def _index(x: Tensor, axes: Sequence[int], bounds: Sequence[Any], dropped: Sequence[int]) -> Any:
    index: list[Any] = [builtins.slice(None)] * x.ndim
    for axis, start, end, step in zip(axes, *bounds, strict=True):
        index[axis] = start if axis in dropped else builtins.slice(start, end, step)
    return tuple(index)


_BOUNDS = "starts|StartsTensor|StartsTensorList*:LI ends|EndsTensor|EndsTensorList*:LI"


@defines(f"slice(input {_BOUNDS}; axes:LI _infer_flags:LI=[] decrease_axis:LI=[])")
def _slice(x: Any, starts: Any, ends: Any, axes: list[int], dropped: list[int]) -> Any:
    if isinstance(x, TensorArray):
        if not dropped:
            raise ValueError("a range of a tensor array cannot be translated.")
        return x[starts[0]]
    window = x[_index(x, axes, (starts, ends, [1] * len(axes)), dropped)]
    return with_lod(window, []) if 0 in axes and lod_of(x) else window


@defines(
    f"strided_slice(x/Input {_BOUNDS} strides|StridesTensor|StridesTensorList*:LI; axes:I "
    f"_infer_flags:-I=[] decrease_axis:-I=[] {RELEASE})"
)
def _strided_slice(x: Tensor, starts: Any, ends: Any, steps: Any, *rest: Any) -> Tensor:
    axes, dropped, release = rest
    floors = [-size_of(x, axis) if PADDLE_2 <= release < PADDLE_3 else None for axis in axes]
    starts, ends = list(starts), list(_as_in_python(ends, steps, floors, release))
    steps = list(steps)
    for at, axis in enumerate(axes):
        if axis in dropped:
            # The last element is stored as the range from -1 to 0.
            ends[at], steps[at] = _chosen(starts[at] == -1, -_BEFORE_ALL, starts[at] + 1), 1
    window = ops.strided_slice(x, axes, starts, ends, steps)
    return window.squeeze(dropped) if dropped else window


_SET = f"{_BOUNDS} steps|StepsTensorList*:LL; axes:L decrease_axes:L=[] none_axes:L=[] {RELEASE}"


@defines(f"set_value_with_tensor(x/Input values/ValueTensor {_SET})")
def _set_tensor(x: Tensor, value: Tensor, *window: Any) -> Tensor:
    starts, ends, steps, axes, dropped, added, release = window
    ends = _as_in_python(ends, steps, [None] * len(axes), release)
    index = list(_index(x, axes, (starts, ends, steps), dropped))
    for axis in added:
        index.insert(axis, None)
    return with_item(x, tuple(index), value.astype(x.dtype))


@defines(
    f"set_value(x/Input value/ValueTensor {_SET} shape:L=[] values:D=[] fp32_values:-F=[] "
    "fp64_values:-D=[] int32_values:-I=[] int64_values:-L=[] bool_values:-I=[])"
)
def _set_value(x: Tensor, value: Any, *rest: Any) -> Tensor:
    *window, shape = rest[:8]
    if value is None:
        value = ops.assign(next(each for each in rest[8:] if each)).reshape(shape)
    return _set_tensor(x, value, *window)


@defines("crop=crop_tensor|crop(x shape|Shape|ShapeTensor*:LI offsets|Offsets|OffsetsTensor*:LI)")
def _crop(x: Tensor, shape: Any, offsets: Any) -> Tensor:
    starts = offsets if len(offsets) else [0] * x.ndim
    ends = (
        None if type(n) is int and n < 0 else at + n for at, n in zip(starts, shape, strict=True)
    )
    return x[tuple(map(builtins.slice, starts, ends))]
