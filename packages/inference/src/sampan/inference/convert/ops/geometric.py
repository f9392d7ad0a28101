"""Reductions over segments of rows, and message passing on graphs."""

from __future__ import annotations

from typing import Any

from sampan.core import Tensor, ops
from sampan.core.ops.shape import size_of
from sampan.inference.convert.attributes import sizes_of
from sampan.inference.convert.schema import (
    INT64_LIST,
    STRING,
    Attr,
    Input,
    Output,
    Parameter,
    import_op,
    imports,
)

_REDUCTIONS = {"SUM": "add", "MEAN": "mean", "MAX": "amax", "MIN": "amin"}
_MESSAGES = {"ADD": ops.add, "MUL": ops.multiply}


def _reduce_rows(x: Tensor, targets: Tensor, count: Any, kind: str) -> Tensor:
    """Combine the rows of ``x`` into ``count`` others. One that gets none is zero."""
    places = targets.reshape([-1, *[1] * (x.ndim - 1)]).expand(sizes_of(x))
    zeros = ops.zeros([count, *sizes_of(x, 1)], x.dtype)
    return ops.put_along_axis(zeros, places, x, 0, _REDUCTIONS[kind], False, False)


import_op(
    "segment_pool",
    lambda x, ids, kind: _reduce_rows(x, ids, ids.max() + 1, kind),
    inputs=["x", Input("segment_ids", legacy="SegmentIds")],
    attrs=[Attr("pooltype", STRING, "SUM")],
    outputs=["Out", Output("SummedIds", intermediate=True)],
)


def _receive(x: Tensor, messages: Tensor, targets: Tensor, size: Any, kind: str) -> Tensor:
    """A size that is not positive means as many nodes as ``x`` has."""
    if isinstance(size, Tensor):
        count = ops.where((size := size.reshape([]).astype("int64")) > 0, size, size_of(x, 0))
    else:
        count = size[0] if size[0] > 0 else size_of(x, 0)
    return _reduce_rows(messages, targets, count, kind)


def _combine(x: Tensor, y: Tensor, kind: str) -> Tensor:
    """The features of an edge broadcast, behind the axis of the edges."""
    rank = max(x.ndim, y.ndim)
    return _MESSAGES[kind](*(each.unsqueeze([1] * (rank - each.ndim)) for each in (x, y)))


_EDGES: list[Parameter] = [
    Input("src_index"),
    Input("dst_index"),
    Attr("out_size", INT64_LIST, [0], legacy_tensor="Out_size"),
]
_MESSAGE_OP, _REDUCE_OP = Attr("message_op", STRING, "ADD"), Attr("reduce_op", STRING, "SUM")
_RECEIVED: list[str | Output] = ["Out", Output("Dst_count", intermediate=True)]


@imports(
    "send_u_recv",
    legacy="graph_send_recv",
    inputs=["x", *_EDGES],
    attrs=[_REDUCE_OP],
    outputs=_RECEIVED,
)
def _import_send_u_recv(x: Tensor, src: Tensor, dst: Tensor, size: Any, kind: str) -> Tensor:
    return _receive(x, ops.gather(x, src), dst, size, kind)


@imports(
    "send_ue_recv",
    legacy="graph_send_ue_recv",
    inputs=["x", "y", *_EDGES],
    attrs=[_MESSAGE_OP, _REDUCE_OP],
    outputs=_RECEIVED,
)
def _import_send_ue_recv(
    x: Tensor, y: Tensor, src: Tensor, dst: Tensor, size: Any, message: str, kind: str
) -> Tensor:
    return _receive(x, _combine(ops.gather(x, src), y, message), dst, size, kind)


import_op(
    "send_uv",
    lambda x, y, src, dst, kind: _combine(ops.gather(x, src), ops.gather(y, dst), kind),
    legacy="graph_send_uv",
    inputs=[Input(name, legacy=name) for name in ("x", "y", "src_index", "dst_index")],
    attrs=[_MESSAGE_OP],
    outputs=["out"],
)
