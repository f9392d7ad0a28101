"""Searching and sorting."""

from __future__ import annotations

import functools
from typing import Any

from sampan.core import Tensor, ops
from sampan.inference.convert.attributes import as_scalar
from sampan.inference.convert.exporter import emit, export_op
from sampan.inference.convert.ops.fluid import unique_in_order
from sampan.inference.convert.releases import PADDLE_2, RELEASE
from sampan.inference.convert.schema import (
    BOOL,
    DTYPE,
    INT32,
    INT32_LIST,
    INT64,
    Attr,
    Input,
    import_op,
    imports,
)


def _arg_extreme(find: Any, x: Tensor, axis: int, keepdim: bool, flatten: bool, dtype: Any) -> Any:
    return find(x, None if flatten else axis, keepdim, dtype or "int64")


for _name in ("max", "min"):
    import_op(
        f"arg{_name}",
        functools.partial(_arg_extreme, getattr(ops, f"arg{_name}")),
        legacy=f"arg_{_name}",
        inputs=["x", Attr("axis", INT64, -1)],
        attrs=[
            Attr("keepdims", BOOL, False),
            Attr("flatten", BOOL, False),
            Attr("dtype", DTYPE, "int64"),
        ],
    )
for _name in ("argmax", "argmin"):
    export_op(_name, lambda x, axis, name=_name: emit(name, x=x, axis=axis, keepdims=True))
import_op(
    "topk",
    ops.topk,
    legacy=["top_k_v2", "top_k"],
    inputs=["x", Attr("k", INT32, 1, legacy_tensor="K")],
    attrs=[Attr("axis", INT32, -1), Attr("largest", BOOL, True), Attr("sorted", BOOL, True)],
    outputs=["Out", "Indices"],
)


def _single(count: Any) -> Any:
    return (
        as_scalar(count).reshape([1]).astype("int32")
        if isinstance(as_scalar(count), Tensor)
        else count
    )


export_op(
    "topk",
    lambda x, axis, k, largest: emit("topk", x=x, k=_single(k), axis=axis, largest=largest)[1],
)
import_op(
    "kthvalue",
    ops.kthvalue,
    inputs=["x"],
    attrs=[
        Attr("k", INT64, 1, legacy_type=INT32),
        Attr("axis", INT32, -1),
        Attr("keepdim", BOOL, False),
    ],
    outputs=["Out", "Indices"],
)
import_op(
    "searchsorted",
    ops.searchsorted,
    inputs=[Input("sequence", legacy="SortedSequence"), "values"],
    attrs=[Attr("out_int32", BOOL, False), Attr("right", BOOL, False)],
)
export_op(
    "searchsorted",
    lambda sequence, values, narrow, right: emit(
        "searchsorted", sequence=sequence, values=values, out_int32=narrow, right=right
    ),
)
import_op("nonzero", ops.nonzero, legacy="where_index", inputs=["condition"])
export_op("nonzero", lambda x: emit("nonzero", condition=x.astype("bool")))


@imports(
    "argsort",
    inputs=["x"],
    attrs=[
        Attr("axis", INT32, -1),
        Attr("descending", BOOL, False),
        Attr("stable", BOOL, True, unused=True),
    ],
    outputs=["Out", "Indices"],
)
def _import_argsort(x: Tensor, axis: int, descending: bool) -> tuple[Tensor, Tensor]:
    order = ops.argsort(x, axis, descending)
    return ops.take_along_axis(x, order, axis), order


export_op(
    "argsort", lambda x, axis, descending: emit("argsort", x=x, axis=axis, descending=descending)[1]
)


@imports(
    "unique",
    inputs=["x"],
    attrs=[
        Attr("return_index", BOOL, True, unused=True),
        Attr("return_inverse", BOOL, True, unused=True),
        Attr("return_counts", BOOL, True, unused=True),
        Attr("axis", INT32_LIST, []),
        Attr("dtype", DTYPE, "int64"),
        Attr("is_sorted", BOOL, True, pir_only=True, unused=True),
        Attr("sorts", BOOL, True, legacy="is_sorted", legacy_only=True),
        RELEASE,
    ],
    outputs=["Out", "Indices", "Index", "Counts"],
)
def _import_unique(x: Tensor, axis: list[int], dtype: str, is_sorted: bool, release: int) -> Any:
    if is_sorted and release >= PADDLE_2:
        return ops.unique(x, True, True, True, axis[0] if axis else None, dtype)
    values, inverse, counts = unique_in_order(x, dtype)
    return values, None, inverse, counts


export_op(
    "unique", lambda x, axis, dtype: emit("unique", x=x, axis=[axis] * (x.ndim > 1), dtype=dtype)
)
