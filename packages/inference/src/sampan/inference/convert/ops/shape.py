"""Ops that change only a tensor's shape, or read it."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any

from sampan.core import Tensor, ops
from sampan.core.dispatch.shape_inference import Spec, broadcast_shapes
from sampan.core.ops.sizes import is_shape_fixed, size_of
from sampan.inference.convert.attributes import as_int_list, sizes_of, static_ints
from sampan.inference.convert.exporter import emit, export_op, exporter, exports
from sampan.inference.convert.nodes import Array
from sampan.inference.convert.schema import (
    INT32,
    INT32_LIST,
    INT64_LIST,
    XSHAPE,
    Attr,
    Input,
    Output,
    import_op,
)

import_op(
    "assign", lambda x: x, legacy=["assign", "memcpy", "memcpy_d2h", "memcpy_h2d"], inputs=["x"]
)
import_op("print", lambda x: x, inputs=[Input("x", legacy="In")])
import_op("shape", lambda x: ops.shape(x).astype("int32"), inputs=["input"])


@exports("shape")
def _export_shape(x: Tensor) -> Any:
    if isinstance(array := exporter().lookup(x), Array):
        length = exporter().array_op("array_length", {"x": array}, [1], "int64")
        return ops.concat([length, length])
    return emit("shape", input=x).astype("int64") if x.ndim else ops.zeros([0], "int64")


import_op("shape64", ops.shape, inputs=["input"])
import_op("numel", ops.numel, legacy="size", inputs=[Input("x", legacy="Input")])
export_op("numel", lambda x: math.prod(sizes_of(x), start=ops.ones([], "int64")))
import_op("is_empty", ops.is_empty, inputs=["x"])
export_op("is_empty", lambda x: ops.numel(x) == 0)
import_op(
    "reshape",
    ops.reshape,
    legacy=["reshape2", "reshape"],
    inputs=[
        "x",
        Attr(
            "shape",
            INT64_LIST,
            legacy_type=INT32_LIST,
            legacy_tensor="Shape",
            legacy_tensor_list="ShapeTensor",
        ),
    ],
    outputs=["Out", XSHAPE],
)


def _has_shape(x: Tensor, shape: Sequence[Any]) -> bool:
    return is_shape_fixed(x) and x.shape == list(shape)


@exports("reshape")
def _export_reshape(x: Tensor, shape: Sequence[Any]) -> Any:
    if _has_shape(x, shape):
        return x
    if x.ndim == 0 and list(shape) == [1]:
        return x.unsqueeze(0)
    return emit("reshape", x=x, shape=as_int_list(shape, "int32"))


import_op(
    "transpose",
    ops.transpose,
    legacy=["transpose2", "transpose"],
    inputs=["x"],
    attrs=[Attr("perm", INT32_LIST, legacy="axis")],
    outputs=["Out", XSHAPE],
)
export_op(
    "transpose",
    lambda x, perm: x if list(perm) == sorted(perm) else emit("transpose", x=x, perm=list(perm)),
)
import_op(
    "unsqueeze",
    ops.unsqueeze,
    legacy=["unsqueeze2", "unsqueeze"],
    inputs=[
        "x",
        Attr(
            "axis",
            INT64_LIST,
            legacy="axes",
            legacy_type=INT32_LIST,
            legacy_tensor="AxesTensor",
            legacy_tensor_list="AxesTensorList",
        ),
    ],
    outputs=["Out", XSHAPE],
)
export_op(
    "unsqueeze", lambda x, axes: emit("unsqueeze", x=x, axis=static_ints(axes)) if axes else x
)
import_op(
    "squeeze",
    ops.squeeze,
    legacy=["squeeze2", "squeeze"],
    inputs=["x", Attr("axis", INT64_LIST, legacy="axes", legacy_type=INT32_LIST)],
    outputs=["Out", XSHAPE],
)


@exports("squeeze_output")
def _export_squeeze_output(x: Tensor, axes: frozenset[int], is_assumed: bool) -> Any:
    y = emit("squeeze", x=x, axis=sorted(axes))
    if not is_assumed:
        y._value.spec = Spec(x._shape, x.dtype)
    return y


@exports("squeeze")
def _export_squeeze(x: Tensor, axes: Sequence[int]) -> Any:
    return emit("squeeze", x=x, axis=list(axes)) if axes else x


import_op(
    "flatten",
    ops.flatten,
    legacy="flatten_contiguous_range",
    inputs=["x"],
    attrs=[Attr("start_axis", INT32, 1), Attr("stop_axis", INT32, 1)],
    outputs=["Out", XSHAPE],
)


@exports("flatten")
def _export_flatten(x: Tensor, start: int, stop: int) -> Any:
    if not x.ndim or start % x.ndim == stop % x.ndim:
        return x if x.ndim else x.reshape([1])
    if x.dtype.label == "bool":  # Paddle 2 has no kernel for these.
        return x.astype("int32").flatten(start, stop).astype("bool")
    return emit("flatten", x=x, start_axis=start, stop_axis=stop)


import_op(
    "flatten2",
    lambda x, at: x.unsqueeze([0, -1]).flatten(at + 1).flatten(0, at),
    legacy=["flatten2", "flatten"],
    inputs=["x"],
    attrs=[Attr("axis", INT32, 1)],
)
import_op(
    "expand",
    ops.expand,
    legacy="expand_v2",
    inputs=[
        "x",
        Attr(
            "shape",
            INT64_LIST,
            legacy_type=INT32_LIST,
            legacy_tensor="Shape",
            legacy_tensor_list="expand_shapes_tensor",
        ),
    ],
)


@exports("expand")
def _export_expand(x: Tensor, shape: Sequence[Any]) -> Any:
    if _has_shape(x, shape):
        return x
    return emit(
        "expand", x=x.unsqueeze([0] * (len(shape) - x.ndim)), shape=as_int_list(shape, "int32")
    )


import_op(
    "expand_as",
    lambda x, y, shape: ops.expand(x, shape) if y is None else ops.expand_as(x, y),
    legacy="expand_as_v2",
    inputs=["x", "y"],
    attrs=[Attr("target_shape", INT64_LIST, legacy_type=INT32_LIST)],
)
import_op(
    "broadcast_tensors",
    ops.broadcast_tensors,
    inputs=[Input("input", legacy="X", is_list=True)],
    outputs=[Output("Out", is_list=True)],
)


@exports("broadcast_tensors")
def _export_broadcast_tensors(tensors: Sequence[Tensor]) -> list[Tensor]:
    shape: Any = broadcast_shapes(*(x.shape for x in tensors))
    if not all(map(is_shape_fixed, tensors)):
        shape = sizes_of(
            functools.reduce(operator.add, (ops.zeros_like(x, "int32") for x in tensors))
        )
    return [x.expand(shape) for x in tensors]


# Ops of Sampan's that are exported as several of Paddle's, or as none.


@exports("sum_like")
def _export_sum_like(x: Tensor, like: Tensor) -> Tensor:
    """Sizes that only a run can tell are taken not to have been broadcast."""
    added = x.ndim - like.ndim
    axes = [*range(added), *(added + at for at, size in enumerate(like.shape) if size == 1)]
    return x.sum(axes, keepdim=True).reshape(sizes_of(like)) if axes else x


export_op("rank", lambda x: ops.full([], x.ndim, "int32"))
export_op(
    "positions",
    lambda like, at: ops.arange(size_of(like, at)).reshape(
        [-1 if each == at else 1 for each in range(like.ndim)]
    ),
)
export_op("reshape_like", lambda x, like: x.reshape(sizes_of(like)))
export_op("broadcast_like", lambda x, like: x.expand(sizes_of(like)))
# A loaded model runs on one device.
