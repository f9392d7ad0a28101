"""Reductions over segments of rows, and message passing on graphs."""

from __future__ import annotations

from typing import Any

from sampan.core import Tensor, ops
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
from sampan.nn.functional.message_passing import combine, receive, reduce_rows

import_op(
    "segment_pool",
    lambda x, ids, kind: reduce_rows(x, ids, ids.max() + 1, kind.lower()),
    inputs=["x", Input("segment_ids", legacy="SegmentIds")],
    attrs=[Attr("pooltype", STRING, "SUM")],
    outputs=["Out", Output("SummedIds", intermediate=True)],
)


def _receive(x: Tensor, messages: Tensor, targets: Tensor, size: Any, kind: str) -> Tensor:
    return receive(
        x, messages, targets, size if isinstance(size, Tensor) else size[0], kind.lower()
    )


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
    return _receive(x, combine(ops.gather(x, src), y, message.lower()), dst, size, kind)


import_op(
    "send_uv",
    lambda x, y, src, dst, kind: combine(ops.gather(x, src), ops.gather(y, dst), kind.lower()),
    legacy="graph_send_uv",
    inputs=[Input(name, legacy=name) for name in ("x", "y", "src_index", "dst_index")],
    attrs=[_MESSAGE_OP],
    outputs=["out"],
)
