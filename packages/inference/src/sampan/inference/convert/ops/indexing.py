"""Ops that read or replace a slice of a tensor."""

from __future__ import annotations

import builtins
from collections.abc import Sequence
from typing import Any

from sampan.core import Tensor, ops
from sampan.core.dispatch.shape_inference import UNKNOWN
from sampan.core.ops.indexing import put_at, slice_op
from sampan.core.ops.sizes import fixed_size, size_of
from sampan.core.ops.subscript import with_item
from sampan.core.symbolic import certainly, is_known, symbols_in
from sampan.inference.convert.attributes import as_int_list, as_scalar, sizes_of, static_ints
from sampan.inference.convert.exporter import emit, exports
from sampan.inference.convert.releases import PADDLE_2, PADDLE_3, RELEASE
from sampan.inference.convert.schema import (
    FLOAT32_LIST,
    FLOAT64_LIST,
    INT32_LIST,
    INT64_LIST,
    Attr,
    Input,
    imports,
)
from sampan.static.ir.graph import DynamicInt
from sampan.static.ir.variable import Variable


def _index(x: Tensor, axes: Sequence[int], bounds: Sequence[Any], dropped: Sequence[int]) -> Any:
    index: list[Any] = [builtins.slice(None)] * x.ndim
    for axis, start, end, step in zip(axes, *bounds, strict=True):
        # A bound often has the shape [1], which as an index would keep the axis.
        at = start.reshape([]) if isinstance(start, Tensor) and start.ndim else start
        index[axis] = at if axis in dropped else builtins.slice(start, end, step)
    return tuple(index)


_BOUNDS = [
    Attr(
        "starts",
        INT64_LIST,
        legacy_type=INT32_LIST,
        legacy_tensor="StartsTensor",
        legacy_tensor_list="StartsTensorList",
    ),
    Attr(
        "ends",
        INT64_LIST,
        legacy_type=INT32_LIST,
        legacy_tensor="EndsTensor",
        legacy_tensor_list="EndsTensorList",
    ),
]


@imports(
    "slice",
    inputs=["input", *_BOUNDS],
    attrs=[
        Attr("axes", INT64_LIST, legacy_type=INT32_LIST),
        Attr("infer_flags", INT64_LIST, [], legacy_type=INT32_LIST, unused=True),
        Attr("decrease_axis", INT64_LIST, [], legacy_type=INT32_LIST),
    ],
)
def _import_slice(x: Any, starts: Any, ends: Any, axes: list[int], dropped: list[int]) -> Any:
    if not isinstance(x, Tensor):  # It is a tensor array.
        if not dropped:
            raise ValueError("a range of a tensor array is not offered.")
        return x[starts[0]]
    window = x[_index(x, axes, (starts, ends, [1] * len(axes)), dropped)]
    if not (0 in axes and isinstance(x, Variable) and x._value.lod):
        return window
    from sampan.inference.lod import with_lod  # It brings in all the sequence ops.

    return with_lod(window, [])


# Paddle 2 keeps bounds in 32 bits.
_INT32_MAX = 2**31 - 1


def _fits_int32(bound: DynamicInt) -> bool:
    """Return whether a bound is of the order of a size. Others may be huge to mean "the end"."""
    if is_known(bound.size):
        return bool(abs(bound.size) <= _INT32_MAX)
    is_from_sizes = all(certainly(each >= 0) for each in symbols_in(bound.size))
    return is_from_sizes or bound.value.spec.dtype.itemsize <= 4


def _bounded(bound: Any) -> Any:
    if not isinstance(bound, DynamicInt):
        return max(min(bound, _INT32_MAX), -_INT32_MAX)
    if _fits_int32(bound):
        return as_scalar(bound)
    # Paddle's clip would round its limits to float32.
    low, high = (ops.full([], limit, "int64") for limit in (-_INT32_MAX, _INT32_MAX))
    return as_scalar(bound).minimum(high).maximum(low)


def _in_order(start: int, stop: int, size: int) -> tuple[int, int]:
    """Paddle 2 refuses an empty range that ends before it starts."""
    # A reversal leaves these bounds, and oneDNN does not clamp a start that is out of range.
    start = 0 if start == -_INT32_MAX else start
    stop = _INT32_MAX if stop == _INT32_MAX - 1 else stop
    if size == UNKNOWN:
        is_empty = stop == 0 or (stop < start and (start < 0) == (stop < 0))
    else:
        is_empty = size > 0 and not range(size)[start:stop]
    return (0, 0) if is_empty else (start, stop)


@exports("slice")
def _export_slice(x: Any, starts: Sequence[Any], stops: Sequence[Any], steps: Sequence[int]) -> Any:
    plain, strided = list[tuple[Any, ...]](), list[tuple[Any, ...]]()
    for axis, (start, stop, step) in enumerate(
        zip(map(_bounded, starts), map(_bounded, stops), steps, strict=True)
    ):
        if (step := static_ints([step])[0]) < 0:
            # Paddle 2 mishandles negative steps.
            x, start, stop, step = emit("flip", x=x, axis=[axis]), -1 - start, -1 - stop, -step
            start = start if isinstance(start, Tensor) else _bounded(start)
        if step and not (isinstance(start, Tensor) or isinstance(stop, Tensor)):
            start, stop = _in_order(start, stop, fixed_size(x, axis))
        if step > 1:
            strided.append((axis, start, stop, _bounded(step)))
        elif step == 0:
            plain.append((axis, start, start + 1 + (start == -1) * _INT32_MAX))
        elif (
            isinstance(start, Tensor)
            or isinstance(stop, Tensor)
            or (start, stop) != (0, _INT32_MAX)
        ):
            plain.append((axis, start, stop))
    if strided:
        axes, *bounds = zip(*strided, strict=True)
        first, last, by = (as_int_list(each, "int32") for each in bounds)
        x = emit(
            "strided_slice",
            x=x,
            starts=first,
            ends=last,
            strides=by,
            axes=list(axes),
            infer_flags=[-1 if isinstance(first, Tensor) or isinstance(last, Tensor) else 1]
            * len(axes),
        )
    if plain:
        axes, *bounds = zip(*plain, strict=True)
        first, last = (as_int_list(each, "int32") for each in bounds)
        is_fixed = isinstance(first, list) and isinstance(last, list)
        dropped = [axis for axis, step in enumerate(steps) if step == 0]
        flags = [1 if is_fixed else -1] * len(axes)
        x = emit(
            "slice",
            input=x,
            starts=first,
            ends=last,
            axes=list(axes),
            infer_flags=flags,
            decrease_axis=dropped,
        )
    return x


def _select(condition: Any, a: Any, b: Any) -> Any:
    return ops.where(condition, a, b) if isinstance(condition, Tensor) else a if condition else b


_BEFORE_ALL = -(2**62)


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
            backward = end if floor is None else _select(end < floor, 0, end)
            end = _select(step < 0, _select(end == -1, _BEFORE_ALL, backward), end)
        result.append(end)
    return result


@imports(
    "strided_slice",
    inputs=[
        Input("x", legacy="Input"),
        *_BOUNDS,
        Attr(
            "strides",
            INT64_LIST,
            legacy_type=INT32_LIST,
            legacy_tensor="StridesTensor",
            legacy_tensor_list="StridesTensorList",
        ),
    ],
    attrs=[
        Attr("axes", INT32_LIST),
        Attr("infer_flags", INT32_LIST, [], legacy_only=True, unused=True),
        Attr("decrease_axis", INT32_LIST, [], legacy_only=True),
        RELEASE,
    ],
)
def _import_strided_slice(x: Tensor, starts: Any, ends: Any, steps: Any, *rest: Any) -> Tensor:
    axes, dropped, release = rest
    floors = [-size_of(x, axis) if PADDLE_2 <= release < PADDLE_3 else None for axis in axes]
    starts, ends = list(starts), list(_as_in_python(ends, steps, floors, release))
    steps = list(steps)
    for at, axis in enumerate(axes):
        if axis in dropped:
            # The last element is stored as the range from -1 to 0.
            ends[at], steps[at] = _select(starts[at] == -1, -_BEFORE_ALL, starts[at] + 1), 1
    window = ops.strided_slice(x, axes, starts, ends, steps)
    return window.squeeze(dropped) if dropped else window


_SET_AXES = [
    Attr("axes", INT64_LIST),
    Attr("decrease_axes", INT64_LIST, []),
    Attr("none_axes", INT64_LIST, []),
    RELEASE,
]
_STEPS = Attr("steps", INT64_LIST, legacy_tensor_list="StepsTensorList")


@imports(
    "set_value_with_tensor",
    inputs=[Input("x", legacy="Input"), Input("values", legacy="ValueTensor"), *_BOUNDS, _STEPS],
    attrs=_SET_AXES,
)
def _import_set_value_with_tensor(x: Tensor, value: Tensor, *window: Any) -> Tensor:
    starts, ends, steps, axes, dropped, added, release = window
    ends = _as_in_python(ends, steps, [None] * len(axes), release)
    index = list(_index(x, axes, (starts, ends, steps), dropped))
    for axis in added:
        index.insert(axis, None)
    return with_item(x, tuple(index), value.astype(x.dtype))


@imports(
    "set_value",
    inputs=[Input("x", legacy="Input"), Input("value", legacy="ValueTensor"), *_BOUNDS, _STEPS],
    attrs=[
        *_SET_AXES,
        Attr("shape", INT64_LIST, []),
        Attr("values", FLOAT64_LIST, []),
        Attr("fp32_values", FLOAT32_LIST, [], legacy_only=True),
        Attr("fp64_values", FLOAT64_LIST, [], legacy_only=True),
        Attr("int32_values", INT32_LIST, [], legacy_only=True),
        Attr("int64_values", INT64_LIST, [], legacy_only=True),
        Attr("bool_values", INT32_LIST, [], legacy_only=True),
    ],
)
def _import_set_value(x: Tensor, value: Any, *rest: Any) -> Tensor:
    *window, shape = rest[:8]
    if value is None:
        value = ops.assign(next(each for each in rest[8:] if each)).reshape(shape)
    return _import_set_value_with_tensor(x, value, *window)


@exports("slice_grad")
def _export_slice_grad(part: Tensor, like: Tensor, *bounds: Any) -> Tensor:
    return _export_set_slice(ops.zeros_like(like, part.dtype), part, *bounds)


@exports("set_slice")
def _export_set_slice(x: Tensor, value: Tensor, *bounds: Any) -> Tensor:
    places = ops.arange(ops.numel(x)).reshape(sizes_of(x))
    return put_at(x.flatten(), [slice_op(places, *bounds)], value, (0,)).reshape(sizes_of(x))


@imports(
    "crop",
    legacy=["crop_tensor", "crop"],
    inputs=[
        "x",
        Attr(
            "shape",
            INT64_LIST,
            legacy_type=INT32_LIST,
            legacy_tensor="Shape",
            legacy_tensor_list="ShapeTensor",
        ),
        Attr(
            "offsets",
            INT64_LIST,
            legacy_type=INT32_LIST,
            legacy_tensor="Offsets",
            legacy_tensor_list="OffsetsTensor",
        ),
    ],
)
def _import_crop(x: Tensor, shape: Any, offsets: Any) -> Tensor:
    starts = offsets if len(offsets) else [0] * x.ndim
    ends = (
        None if type(n) is int and n < 0 else at + n for at, n in zip(starts, shape, strict=True)
    )
    return x[tuple(map(builtins.slice, starts, ends))]
