"""Ops that read or write elements at indices."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from sampan.core import Tensor, ops
from sampan.core.ops.indexing import put_at, take_at
from sampan.core.ops.sizes import size_of
from sampan.inference.convert.attributes import sizes_of
from sampan.inference.convert.exporter import emit, export_op, exports
from sampan.inference.convert.schema import BOOL, INT32, STRING, Attr, Input, import_op

import_op("gather", ops.gather, inputs=["x", "index", Attr("axis", INT32, 0, legacy_tensor="Axis")])


def _wrap_negative(index: Tensor, size: Any) -> Any:
    wide = index.astype("int64")
    return wide + (wide < 0).astype("int64") * size


class _Rows:
    """``x`` with the indexed axes merged into its first, and one index into that."""

    def __init__(self, x: Tensor, indices: Sequence[Tensor], axes: Sequence[int]) -> None:
        self.order = [*axes, *(axis for axis in range(x.ndim) if axis not in axes)]
        self.moved, self.index = (
            x.transpose(self.order),
            _wrap_negative(indices[0], size_of(x, axes[0])),
        )
        for index, axis in zip(indices[1:], axes[1:], strict=True):
            self.index = self.index * size_of(x, axis) + _wrap_negative(index, size_of(x, axis))
        self.rows = self.moved.flatten(0, len(axes) - 1)
        self.picked = [*sizes_of(self.index), *sizes_of(self.rows, 1)]
        # Adjacent axes give way to the index's where they were.
        at, rank = axes[0] if axes[-1] - axes[0] == len(axes) - 1 else 0, self.index.ndim
        self.arranged = [*range(rank, rank + at), *range(rank), *range(rank + at, len(self.picked))]


@exports("take_at")
def _export_take_at(x: Tensor, indices: Sequence[Tensor], axes: Sequence[int]) -> Any:
    if len(axes) == indices[0].ndim == 1:
        return emit(
            "gather", x=x, index=_wrap_negative(indices[0], size_of(x, axes[0])), axis=axes[0]
        )
    rows = _Rows(x, indices, axes)
    taken = emit("gather", x=rows.rows, index=rows.index.flatten())
    return taken.reshape(rows.picked).transpose(rows.arranged)


import_op("gather_nd", ops.gather_nd, inputs=["x", "index"])
import_op(
    "index_select",
    ops.index_select,
    inputs=["x", "index"],
    attrs=[Attr("axis", INT32, 0, legacy="dim")],
)
import_op("index_sample", ops.index_sample, inputs=["x", "index"])
import_op("masked_select", ops.masked_select, inputs=["x", "mask"], outputs=["Y"])
import_op(
    "masked_fill",
    ops.masked_fill,
    inputs=[Input("x", legacy="x"), Input("mask", legacy="mask"), Input("value", legacy="value")],
    outputs=["out"],
)
import_op(
    "take_along_axis",
    functools.partial(ops.take_along_axis, broadcast=False),
    inputs=[Input("arr", legacy="Input"), Input("indices", legacy="Index")],
    attrs=[Attr("axis", INT32, legacy="Axis")],
    outputs=["Result"],
)
import_op(
    "put_along_axis",
    functools.partial(ops.put_along_axis, broadcast=False),
    inputs=[
        Input("arr", legacy="Input"),
        Input("indices", legacy="Index"),
        Input("values", legacy="Value"),
    ],
    attrs=[
        Attr("axis", INT32, legacy="Axis"),
        Attr("reduce", STRING, "assign", legacy="Reduce"),
        Attr("include_self", BOOL, True, legacy="Include_self"),
    ],
    outputs=["Result"],
)


@exports("reduce_at")
def _export_reduce_at(x: Tensor, indices: Sequence[Tensor], value: Tensor, ufunc: str) -> Any:
    places = take_at(ops.arange(ops.numel(x)).reshape(sizes_of(x)), indices, tuple(range(x.ndim)))
    return emit(
        "put_along_axis",
        arr=x.flatten(),
        indices=places.flatten(),
        values=value.expand(sizes_of(places)).flatten(),
        axis=0,
        reduce={"multiply": "mul", "maximum": "amax", "minimum": "amin"}[ufunc],
    ).reshape(sizes_of(x))


import_op(
    "scatter",
    ops.scatter,
    inputs=["x", Input("index", legacy="Ids"), "updates"],
    attrs=[Attr("overwrite", BOOL, True)],
)


def _inverse_permutation(order: Sequence[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


@exports("put_at")
def _export_put_at(
    x: Tensor, indices: Sequence[Tensor], value: Tensor, axes: Sequence[int], adds: bool
) -> Any:
    if x.dtype.label == "bool":
        return put_at(x.astype("int32"), indices, value.astype("int32"), axes, adds).astype("bool")
    rows = _Rows(x, indices, axes)
    spread = value.expand([rows.picked[at] for at in rows.arranged]).transpose(
        _inverse_permutation(rows.arranged)
    )
    index = rows.index.flatten()
    updates = spread.reshape([size_of(index, 0), *sizes_of(rows.rows, 1)])
    name, index = ("scatter_nd_add", index.unsqueeze(1)) if adds else ("scatter", index)
    written = emit(name, x=rows.rows, index=index, updates=updates)
    return written.reshape(sizes_of(rows.moved)).transpose(_inverse_permutation(rows.order))


import_op("scatter_nd_add", ops.scatter_nd_add, inputs=["x", "index", "updates"])
import_op(
    "index_put",
    ops.index_put,
    inputs=[
        Input("x", legacy="x"),
        Input("indices", legacy="indices", is_list=True),
        Input("value", legacy="value"),
    ],
    attrs=[Attr("accumulate", BOOL, False)],
    outputs=["out"],
)
import_op(
    "index_add",
    lambda x, i, v, at: ops.index_add(x, i, at, v),
    inputs=["x", "index", Input("add_value", legacy="AddValue")],
    attrs=[Attr("axis", INT32, 0)],
)
import_op(
    "multiplex",
    ops.multiplex,
    inputs=[Input("inputs", legacy="X", is_list=True), Input("index", legacy="Ids")],
)


# Ops of Sampan's that are exported as several of Paddle's, or as none.

export_op(
    "wrap_or_clip",
    lambda i, like, mode: (
        i.astype("int64") % ops.numel(like)
        if mode == "wrap"
        else i.astype("int64").clip(0, ops.numel(like) - 1)
    ),
)
