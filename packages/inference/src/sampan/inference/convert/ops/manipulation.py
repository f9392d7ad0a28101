"""Joining, splitting, repeating, padding and diagonals."""

from __future__ import annotations

import itertools
import operator
import sys
from collections.abc import Sequence
from typing import Any

from sampan.core import DType, Tensor, ops
from sampan.core.ops.indexing import put_at
from sampan.core.ops.pad import pad_axes
from sampan.core.ops.sizes import size_of
from sampan.inference.convert.attributes import as_int_list, as_scalar, sizes_of, static_ints
from sampan.inference.convert.exporter import emit, export_op, exports
from sampan.inference.convert.schema import (
    BOOL,
    FLOAT32,
    FLOAT64,
    INT32,
    INT32_LIST,
    INT64,
    INT64_LIST,
    STRING,
    Attr,
    Input,
    Output,
    import_op,
)
from sampan.nn.functional.padding import pad
from sampan.static.ir.graph import DynamicInt


def _of_one_rank(tensors: Sequence[Tensor]) -> Sequence[Tensor]:
    """Paddle 2 mixes 0-D tensors with those of shape [1]."""
    is_mixed = {x.ndim for x in tensors} == {0, 1}
    return [x.reshape([1]) if is_mixed and not x.ndim else x for x in tensors]


import_op(
    "concat",
    lambda x, axis: ops.concat(_of_one_rank(x), axis),
    inputs=[Input("x", is_list=True), Attr("axis", INT32, 0, legacy_tensor="AxisTensor")],
)
export_op("concat", lambda x, axis: x[0] if len(x) == 1 else emit("concat", x=list(x), axis=axis))
import_op(
    "stack",
    lambda x, axis: ops.stack(_of_one_rank(x), axis),
    inputs=[Input("x", is_list=True)],
    attrs=[Attr("axis", INT32, 0)],
    outputs=["Y"],
)
import_op(
    "split",
    lambda x, sections, axis, num: ops.split(x, num or sections, axis),
    inputs=[
        "x",
        Attr(
            "sections", INT64_LIST, legacy_type=INT32_LIST, legacy_tensor_list="SectionsTensorList"
        ),
        Attr("axis", INT32, 0, legacy_tensor="AxisTensor"),
    ],
    attrs=[Attr("num", INT32, 0, legacy_only=True)],
    outputs=[Output("Out", is_list=True)],
)


@exports("split_like")
def _export_split_like(x: Tensor, like: Any, axis: int) -> Any:
    ends = itertools.accumulate((size_of(part, axis) for part in like), initial=0)
    return [x[(*[slice(None)] * axis, slice(a, b))] for a, b in itertools.pairwise(ends)]


@exports("split")
def _export_split(x: Tensor, sections: Any, axis: int) -> Any:
    if isinstance(sections, int):
        return emit("split_with_num", x=x, axis=axis, num=sections)
    if all(type(size) is int and size > 0 for size in sections):
        # Unlike slices, this refuses an input of another size.
        return emit("split", x=x, sections=list(sections), axis=axis)
    sizes = [as_scalar(each) for each in sections]
    rest = size_of(x, axis) - sum(sizes) - 1
    ends = [0]
    for size in sizes:
        ends.append(ends[-1] + (rest if type(size) is int and size == -1 else size))
    return [x[(*[slice(None)] * axis, slice(a, b))] for a, b in itertools.pairwise(ends)]


import_op(
    "split_with_num",
    lambda x, axis, n: ops.split(x, n, axis),
    legacy="split",
    inputs=["x", Attr("axis", INT32, 0)],
    attrs=[Attr("num", INT32)],
    outputs=[Output("Out", is_list=True)],
)
import_op(
    "unstack",
    ops.unstack,
    inputs=["x"],
    attrs=[Attr("axis", INT32, 0), Attr("num", INT32)],
    outputs=[Output("Y", is_list=True)],
)
import_op(
    "unbind",
    ops.unbind,
    inputs=[Input("input", legacy="X")],
    attrs=[Attr("axis", INT32, 0)],
    outputs=[Output("Out", is_list=True)],
)
import_op("flip", ops.flip, inputs=["x"], attrs=[Attr("axis", INT32_LIST)])
import_op("reverse", ops.flip, inputs=["x", Attr("axis", INT64_LIST, legacy_type=INT32_LIST)])
import_op(
    "roll",
    lambda x, by, axes: ops.roll(x, by, axes or None),
    inputs=["x", Attr("shifts", INT64_LIST, legacy_tensor="ShiftsTensor")],
    attrs=[Attr("axis", INT64_LIST, [])],
)
export_op(
    "roll", lambda x, shifts, axes: emit("roll", x=x, shifts=as_int_list(shifts), axis=list(axes))
)
import_op(
    "tile",
    ops.tile,
    inputs=[
        "x",
        Attr(
            "repeat_times",
            INT64_LIST,
            legacy_type=INT32_LIST,
            legacy_tensor="RepeatTimes",
            legacy_tensor_list="repeat_times_tensor",
        ),
    ],
)
import_op(
    "legacy_expand",
    ops.tile,
    legacy="expand",
    inputs=[
        "x",
        Attr(
            "expand_times",
            INT64_LIST,
            legacy_type=INT32_LIST,
            legacy_tensor="ExpandTimes",
            legacy_tensor_list="expand_times_tensor",
        ),
    ],
)
import_op(
    "legacy_expand_as",
    lambda x, y: ops.tile(x, [size_of(y, at) // size_of(x, at) for at in range(x.ndim)]),
    legacy="expand_as",
    inputs=["x", Input("y", legacy="target_tensor")],
)
import_op(
    "meshgrid",
    lambda lines: list(ops.meshgrid(*lines)),
    inputs=[Input("inputs", legacy="X", is_list=True)],
    outputs=[Output("Out", is_list=True)],
)
import_op(
    "repeat_interleave",
    lambda x, counts, count, axis: ops.repeat_interleave(
        x, count if counts is None else counts, axis
    ),
    inputs=["x", Input("counts", legacy="RepeatsTensor")],
    attrs=[
        Attr("repeats", INT32, legacy="Repeats"),
        Attr("axis", INT32, 0, legacy="dim"),
        Attr("output_size", INT64, -1, pir_only=True, unused=True),
    ],
)
export_op(
    "repeat_interleave",
    lambda like, repeats, axis: ops.searchsorted(
        ends := repeats.expand([size_of(like, axis)]).cumsum().astype("int64"),
        ops.arange(ends[-1]),
        right=True,
    ),
)
import_op(
    "repeat_interleave_with_tensor_index",
    ops.repeat_interleave,
    inputs=["x", "repeats"],
    attrs=[Attr("axis", INT32, 0)],
)


def _triangle(x: Tensor, diagonal: int, lower: bool) -> Tensor:
    return (ops.tril if lower else ops.triu)(x, diagonal)


import_op(
    "tril",
    _triangle,
    legacy="tril_triu",
    inputs=["x"],
    attrs=[Attr("diagonal", INT32, 0), Attr("lower", BOOL, True, legacy_only=True)],
)
export_op("tril", lambda x, diagonal: emit("tril", x=x, diagonal=static_ints([diagonal])[0]))
import_op(
    "triu",
    _triangle,
    legacy="tril_triu",
    inputs=["x"],
    attrs=[Attr("diagonal", INT32, 0), Attr("lower", BOOL, False, legacy_only=True)],
)
export_op("triu", lambda x, diagonal: emit("triu", x=x, diagonal=static_ints([diagonal])[0]))
import_op(
    "diag",
    ops.diag,
    legacy="diag_v2",
    inputs=["x"],
    attrs=[Attr("offset", INT32, 0), Attr("padding_value", FLOAT32, 0.0)],
)
export_op(
    "diag", lambda x, offset, padding: emit("diag", x=x, offset=offset, padding_value=padding)
)
import_op(
    "diag_embed",
    ops.diag_embed,
    inputs=["input"],
    attrs=[Attr("offset", INT32, 0), Attr("dim1", INT32, -2), Attr("dim2", INT32, -1)],
)
import_op(
    "fill_diagonal_tensor",
    lambda x, y, *where: ops.diagonal_scatter(x, y.flatten() if x.ndim == 2 else y, *where),
    inputs=["x", "y"],
    attrs=[Attr("offset", INT64, 0), Attr("dim1", INT32, 0), Attr("dim2", INT32, 1)],
)
import_op(
    "shard_index",
    ops.shard_index,
    inputs=[Input("input", legacy="X")],
    attrs=[
        Attr("index_num", INT32),
        Attr("nshards", INT32),
        Attr("shard_id", INT32),
        Attr("ignore_value", INT32, -1),
    ],
)
import_op(
    "diagonal",
    ops.diagonal,
    inputs=[Input("x", legacy="Input")],
    attrs=[Attr("offset", INT32, 0), Attr("axis1", INT32, 0), Attr("axis2", INT32, 1)],
)
export_op(
    "diagonal", lambda x, offset, a, b: emit("diagonal", x=x, offset=offset, axis1=a, axis2=b)
)
import_op(
    "pad",
    lambda x, value, pads: pad_axes(x, list(zip(pads[::2], pads[1::2], strict=True)), value=value),
    inputs=["x", Attr("pad_value", FLOAT32, 0.0)],
    attrs=[Attr("paddings", INT32_LIST)],
)


@exports("pad")
def _export_pad(x: Tensor, before: Sequence[Any], after: Sequence[Any], value: Any) -> Any:
    """Paddle's predictor crashes on the op ``pad``, so this is ``pad3d`` or else concatenation."""
    amounts = [n for pair in zip(before[::-1], after[::-1], strict=True) for n in pair]
    is_plain = x.dtype in (DType.FLOAT32, DType.FLOAT64) and x.ndim <= 5
    is_fixed = not any(isinstance(n, DynamicInt) for n in amounts)
    if is_plain and is_fixed and any(amounts) and not any(amounts[6:]):
        added, amounts = tuple(range(5 - x.ndim)), [*amounts, 0, 0, 0, 0][:6]
        volumes = x.unsqueeze(added) if added else x
        y = emit("pad3d", x=volumes, paddings=amounts, pad_value=float(value.real))
        return y.squeeze(added) if added else y
    for axis, pair in enumerate(zip(before, after, strict=True)):
        # An amount may turn out to be 0, and Paddle 2 refuses a tensor without elements.
        spare = [int(isinstance(n, DynamicInt)) for n in pair]
        left, right = (
            [ops.full([*sizes_of(x, 0, axis), width, *sizes_of(x, axis + 1)], value, x.dtype)]
            if n
            else []
            for n, width in zip(pair, map(operator.add, map(as_scalar, pair), spare), strict=True)
        )
        x = ops.concat([*left, x, *right], axis)
        if any(spare):
            x = ops.slice(x, [axis], [spare[0]], [-1 if spare[1] else sys.maxsize])
    return x


import_op(
    "pad3d",
    pad,
    inputs=["x", Attr("paddings", INT64_LIST, legacy_type=INT32_LIST, legacy_tensor="Paddings")],
    attrs=[
        Attr("mode", STRING, "constant"),
        Attr("pad_value", FLOAT64, 0.0, legacy="value", legacy_type=FLOAT32),
        Attr("data_format", STRING, "NCDHW"),
    ],
)
import_op(
    "pad2d",
    lambda x, pads, mode, *rest: pad(
        x, [*pads[2:], *pads[:2]], mode.replace("edge", "replicate"), *rest
    ),
    inputs=["x"],
    attrs=[
        Attr("paddings", INT32_LIST, legacy_tensor="Paddings"),
        Attr("mode", STRING, "constant"),
        Attr("pad_value", FLOAT32, 0.0),
        Attr("data_format", STRING, "NCHW"),
    ],
)


# Ops of Sampan's that are exported as several of Paddle's, or as none.


@exports("pad_positions")
def _export_pad_positions(like: Tensor, axis: int, before: Any, after: Any, mode: str) -> Any:
    size = size_of(like, axis)
    places = ops.arange(-as_scalar(before), size + as_scalar(after))
    if mode == "reflect":
        return size - 1 - (size - 1 - places.abs()).abs()
    return places % size if mode == "circular" else places.clip(0, size - 1)


@exports("diagonal_grad")
def _export_diagonal_grad(part: Tensor, like: Tensor, *where: int) -> Tensor:
    places = ops.diagonal(ops.arange(ops.numel(like)).reshape(sizes_of(like)), *where)
    blank = ops.zeros([ops.numel(like)], part.dtype)
    return put_at(blank, [places], part, (0,)).reshape(sizes_of(like))
