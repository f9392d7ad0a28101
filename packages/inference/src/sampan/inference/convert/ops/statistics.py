"""Counts, medians and modes."""

from __future__ import annotations

from typing import Any

from sampan.core import DType, Tensor, ops
from sampan.inference.convert.attributes import sizes_of, static_ints
from sampan.inference.convert.exporter import emit, export_op, exports
from sampan.inference.convert.schema import (
    BOOL,
    DTYPE,
    FLOAT32,
    INT32,
    INT32_LIST,
    INT64,
    INT_ARRAY,
    STRING,
    Attr,
    Input,
    Output,
    import_op,
    imports,
)

import_op("bincount", ops.bincount, inputs=["x", "weights", Attr("minlength", INT32, 0)])


@exports("bincount")
def _export_bincount(x: Tensor, weights: Tensor | None, minlength: Any) -> Any:
    return emit(
        "bincount", x=x.astype("int64"), weights=weights, minlength=static_ints([minlength])[0]
    )


import_op(
    "histogram",
    lambda x, weight, bins, low, high, density: ops.histogram(x, bins, low, high, weight, density),
    inputs=[Input("input", legacy="X"), "weight"],
    attrs=[
        Attr("bins", INT64, 100),
        Attr("min", FLOAT32, 0, legacy_type=INT32),
        Attr("max", FLOAT32, 0, legacy_type=INT32),
        Attr("density", BOOL, False),
    ],
)
import_op(
    "mode",
    lambda *given: tuple(ops.mode(*given)),
    inputs=["x"],
    attrs=[Attr("axis", INT32, -1), Attr("keepdim", BOOL, False)],
    outputs=["Out", "Indices"],
)
export_op("mode_index", lambda x: emit("mode", x=x, keepdim=True)[1])
import_op(
    "unique_consecutive",
    lambda x, axis, dtype: ops.unique_consecutive(x, True, True, axis[0] if axis else None, dtype),
    inputs=["x"],
    attrs=[
        Attr("return_inverse", BOOL, True, unused=True),
        Attr("return_counts", BOOL, True, unused=True),
        Attr("axis", INT32_LIST, []),
        Attr("dtype", DTYPE, "int64"),
    ],
    outputs=["Out", "Index", "Counts"],
)


@imports(
    "nanmedian",
    inputs=["x"],
    attrs=[Attr("axis", INT_ARRAY, []), Attr("keepdim", BOOL, True), Attr("mode", STRING, "avg")],
    outputs=["Out", Output("MedianIndex", intermediate=True)],
)
def _import_nanmedian(x: Tensor, axes: list[int], keepdim: bool, mode: str) -> Any:
    return ops.nanmedian(x, axes[0] if len(axes) == 1 else axes or None, keepdim, mode)


# Ops of Sampan's that are exported as several of Paddle's, or as none.


@exports("isin")
def _export_isin(x: Tensor, among: Tensor) -> Tensor:
    x, among = (each.astype("int32") if each.dtype is DType.BOOL else each for each in (x, among))
    ordered = ops.sort(among.flatten())
    ordered = ordered[~ordered.isnan()] if ordered.dtype.is_floating_point else ordered
    bounds = [ops.searchsorted(ordered, x.flatten(), right=side) for side in (False, True)]
    return (bounds[0] < bounds[1]).reshape(sizes_of(x))
