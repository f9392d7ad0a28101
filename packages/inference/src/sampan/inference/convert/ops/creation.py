"""Ops that make tensors."""

from __future__ import annotations

from typing import Any

from sampan.core import DType, Tensor, ops, to_tensor
from sampan.core.dispatch.modes import using_mode
from sampan.core.ops.sizes import size_of
from sampan.inference.convert.attributes import as_int_list, as_scalar, sizes_of
from sampan.inference.convert.exporter import emit, export_op, exports
from sampan.inference.convert.schema import (
    DTYPE,
    FLOAT32,
    FLOAT32_LIST,
    FLOAT64,
    FLOAT64_LIST,
    INT32,
    INT32_LIST,
    INT64,
    INT64_LIST,
    INT_ARRAY,
    PLACE,
    STRING,
    Attr,
    Input,
    import_op,
    imports,
)
from sampan.static.ir.builder import current_builder


@imports(
    "full",
    legacy="fill_constant",
    attrs=[
        Attr(
            "shape",
            INT_ARRAY,
            legacy_type=INT64_LIST,
            legacy_tensor="ShapeTensor",
            legacy_tensor_list="ShapeTensorList",
        ),
        Attr("value", FLOAT64, 0.0, legacy_type=FLOAT32, legacy_tensor="ValueTensor"),
        Attr("dtype", DTYPE),
        PLACE,
        Attr("str_value", STRING, "", legacy_only=True),
    ],
)
def _import_full(shape: Any, value: Any, dtype: str, text: str = "") -> Tensor:
    # The text has all the digits that the float lacks.
    if text and not isinstance(value, Tensor):
        value = int(text) if text.lstrip("-").isdigit() else float(text)
    if isinstance(value, float) and dtype == "int64" and abs(value) >= 2**63:
        value = 2**63 - 1 if value > 0 else -(2**63)
    return ops.full(shape, value, dtype)


@exports("full")
def _export_full(shape: tuple[int, ...], value: Any, dtype: DType) -> Any:
    sizes = as_int_list(shape)
    if isinstance(sizes, Tensor) and 0 in shape:
        # Paddle 2 cannot expand to an empty shape, such as that of a new attention cache.
        one = ops.full([1], value, dtype)
        return emit("full_with_tensor", value=one, shape=sizes, dtype=dtype.label)
    if isinstance(sizes, Tensor) or isinstance(value, complex):
        return ops.full([], value, dtype).expand(list(shape))
    return emit("full", shape=sizes, value=value, dtype=dtype.label, str_value=str(value + 0))


import_op(
    "full_with_tensor",
    lambda value, shape, dtype: ops.full(shape, value, dtype),
    legacy="fill_constant",
    inputs=[Input("value", legacy="ValueTensor"), Input("shape", legacy="ShapeTensor")],
    attrs=[Attr("dtype", DTYPE)],
)


def _literal(values: Any, dtype: Any) -> Tensor:
    builder = current_builder()
    with using_mode(None):
        tensor = to_tensor(values, dtype)
    return tensor if builder is None else builder.constant(tensor)


import_op(
    "full_int_array",
    _literal,
    attrs=[Attr("value", INT64_LIST), Attr("dtype", DTYPE, "int64"), PLACE],
)
import_op(
    "full_like",
    ops.full_like,
    legacy="fill_any_like",
    inputs=["x", Attr("value", FLOAT32, 0.0)],
    attrs=[Attr("dtype", DTYPE), PLACE],
)
export_op("full_like", lambda like, value, dtype: ops.full(sizes_of(like), value, dtype))
import_op("fill_zeros_like", ops.zeros_like, inputs=["x"])
import_op(
    "empty",
    ops.zeros,
    inputs=[
        Attr("shape", INT64_LIST, legacy_tensor="ShapeTensor", legacy_tensor_list="ShapeTensorList")
    ],
    attrs=[Attr("dtype", DTYPE)],
)


@imports(
    "full_batch_size_like",
    legacy="fill_constant_batch_size_like",
    inputs=["input"],
    attrs=[
        Attr("shape", INT32_LIST),
        Attr("dtype", DTYPE),
        Attr("value", FLOAT64, 0.0, legacy_type=FLOAT32),
        Attr("input_dim_idx", INT32, 0),
        Attr("output_dim_idx", INT32, 0),
    ],
)
def _import_full_batch_size_like(
    x: Tensor, shape: list[int], dtype: str, value: float, axis: int, to: int
) -> Tensor:
    return ops.full([*shape[:to], size_of(x, axis), *shape[to + 1 :]], value, dtype)


_VALUES = [
    Attr("shape", INT32_LIST),
    Attr("dtype", DTYPE),
    Attr("values", FLOAT64_LIST, [], pir_only=True),
    PLACE,
    Attr("fp32_values", FLOAT32_LIST, [], legacy_only=True),
    Attr("fp64_values", FLOAT64_LIST, [], legacy_only=True),
    Attr("int32_values", INT32_LIST, [], legacy_only=True),
    Attr("int64_values", INT64_LIST, [], legacy_only=True),
    Attr("bool_values", INT32_LIST, [], legacy_only=True),
]


@imports("assign_value", attrs=_VALUES)
@imports("assign_value_", inputs=[Input("output", unused=True)], attrs=_VALUES)
def _import_assign_value(shape: list[int], dtype: str, *lists: list[Any]) -> Tensor:
    return _literal(max(lists, key=len), dtype).reshape(shape)


import_op(
    "arange",
    lambda start, end, step, dtype: ops.arange(start, end, step, dtype or start.dtype),
    legacy="range",
    inputs=["start", "end", "step"],
    attrs=[Attr("dtype", DTYPE, pir_only=True), PLACE],
)


@exports("arange", "arange_from")
def _export_arange(start: Any, end: Any, step: Any, dtype: DType) -> Any:
    wide = "float64" if dtype.is_floating_point else "int64"
    bounds = [as_scalar(each) for each in (start, end, step)]
    tensors = [
        x.reshape([1]).astype(wide) if isinstance(x, Tensor) else ops.full([1], x, wide)
        for x in bounds
    ]
    return emit("arange", start=tensors[0], end=tensors[1], step=tensors[2], dtype=wide).astype(
        dtype
    )


import_op(
    "linspace",
    ops.linspace,
    inputs=["start", "stop", Input("number", legacy="Num")],
    attrs=[Attr("dtype", DTYPE), PLACE],
)


def _linspace(start: Tensor, stop: Tensor, count: Any, dtype: DType) -> Tensor:
    steps = ops.arange(as_scalar(count)).astype("float64")
    return (start + (stop - start) * steps / steps[-1].clip(1)).astype(dtype)


export_op("linspace", _linspace)
import_op(
    "logspace",
    ops.logspace,
    inputs=["start", "stop", "num", "base"],
    attrs=[Attr("dtype", DTYPE), PLACE],
)
export_op(
    "logspace",
    lambda start, stop, base, n, dtype: (base ** _linspace(start, stop, n, DType.FLOAT64)).astype(
        dtype
    ),
)
import_op(
    "tril_indices",
    ops.tril_indices,
    attrs=[
        Attr("rows", INT32),
        Attr("cols", INT32),
        Attr("offset", INT32, 0),
        Attr("dtype", DTYPE, "int64"),
        PLACE,
    ],
    outputs=["out"],
)
import_op(
    "triu_indices",
    ops.triu_indices,
    attrs=[
        Attr("row", INT32),
        Attr("col", INT32),
        Attr("offset", INT32, 0),
        Attr("dtype", DTYPE, "int64"),
        PLACE,
    ],
    outputs=["out"],
)
import_op(
    "eye",
    lambda rows, columns, dtype: ops.eye(
        rows, None if isinstance(columns, int) and columns < 0 else columns, dtype
    ),
    inputs=[Attr("num_rows", INT64), Attr("num_columns", INT64, -1)],
    attrs=[Attr("dtype", DTYPE), PLACE],
)
export_op(
    "eye",
    lambda rows, columns, dtype: (
        ops.arange(as_scalar(rows)).unsqueeze(1) == ops.arange(as_scalar(columns))
    ).astype(dtype),
)


import_op("empty_like", ops.zeros_like, inputs=["x"], attrs=[Attr("dtype", DTYPE), PLACE])
import_op(
    "range_v2",
    lambda start, end, step, dtype: (
        start + step * ops.arange(((end - start) / step).astype("int64") + 1).astype(step.dtype)
    ).astype(dtype or start.dtype),
    inputs=["start", "end", "step"],
    attrs=[Attr("dtype", DTYPE), PLACE],
)

# Ops of Sampan's that are exported as several of Paddle's, or as none.

export_op(
    "full_from", lambda like, value, dtype: value.reshape([]).astype(dtype).expand(sizes_of(like))
)
export_op(
    "ones_along",
    lambda like, axes: ops.ones(
        [n if at in axes else 1 for at, n in enumerate(sizes_of(like))], like.dtype
    ),
)
export_op("symbolic_zeros", ops.zeros_like)
