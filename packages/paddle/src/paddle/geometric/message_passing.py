"""Reductions over segments of rows, and along the edges of a graph."""

from __future__ import annotations

from collections.abc import Callable

from paddle import _lazy
from sampan.core import Tensor, ops
from sampan.core.arguments import require_choice, require_tensors
from sampan.core.dispatch.shape_inference import shapes_match
from sampan.core.ops.assertions import checked, reported_as
from sampan.core.ops.gather_scatter import as_index_list
from sampan.nn.functional.message_passing import MESSAGES, REDUCTIONS, combine, receive, reduce_rows

__all__ = [
    "segment_max",
    "segment_mean",
    "segment_min",
    "segment_sum",
    "send_u_recv",
    "send_ue_recv",
    "send_uv",
]


def _ids(op: str, name: str, ids: Tensor, rows: Tensor) -> Tensor:
    """Return ``ids`` as a vector, if it has an id for each of ``rows`` and none is negative."""
    ids = as_index_list(op, ids)
    if not shapes_match(ids.shape, rows.shape[:1]):
        raise ValueError(f"{op}: {name} has shape {ids.shape}, but must be {rows.shape[:1]}.")
    return checked(ids, ids >= 0, f"{op}: {name} has the negative id {{}}.")


def _segment(kind: str) -> Callable[..., Tensor]:
    op = f"segment_{kind}"

    def reduce(data: Tensor, segment_ids: Tensor, name: str | None = None) -> Tensor:
        require_tensors(op, data=data)
        ids = _ids(op, "segment_ids", segment_ids, data)
        count = ops.concat([ids + 1, ops.zeros([1], ids.dtype)]).max()
        return reduce_rows(data, ids, count, kind)

    reduce.__name__ = reduce.__qualname__ = op
    reduce.__doc__ = f"Return in row ``i`` the {kind} of the rows whose id is ``i``, or zeros."
    return reduce


segment_sum, segment_mean, segment_max, segment_min = map(_segment, REDUCTIONS)


def _gathered(op: str, name: str, x: Tensor, index: Tensor, edges: Tensor) -> Tensor:
    require_tensors(op, x=x, edges=edges)
    ids = _ids(op, name, index, edges)
    with reported_as(op):
        return ops.gather(x, ids)


def _received(
    op: str, x: Tensor, messages: Tensor, dst_index: Tensor, kind: str, size: Tensor | int | None
) -> Tensor:
    require_choice(op, "reduce_op", kind, REDUCTIONS)
    targets = _ids(op, "dst_index", dst_index, messages)
    with reported_as(op):
        return receive(x, messages, targets, 0 if size is None else size, kind)


def send_u_recv(
    x: Tensor,
    src_index: Tensor,
    dst_index: Tensor,
    reduce_op: str = "sum",
    out_size: Tensor | int | None = None,
    name: str | None = None,
) -> Tensor:
    """Send the rows of ``x`` along the edges, and reduce those that reach each node."""
    messages = _gathered("send_u_recv", "src_index", x, src_index, src_index)
    return _received("send_u_recv", x, messages, dst_index, reduce_op, out_size)


def send_ue_recv(
    x: Tensor,
    y: Tensor,
    src_index: Tensor,
    dst_index: Tensor,
    message_op: str = "add",
    reduce_op: str = "sum",
    out_size: Tensor | int | None = None,
    name: str | None = None,
) -> Tensor:
    """Do `send_u_recv`, with each message first combined with its edge's row of ``y``."""
    require_choice("send_ue_recv", "message_op", message_op, MESSAGES)
    messages = combine(_gathered("send_ue_recv", "src_index", x, src_index, y), y, message_op)
    return _received("send_ue_recv", x, messages, dst_index, reduce_op, out_size)


def send_uv(
    x: Tensor,
    y: Tensor,
    src_index: Tensor,
    dst_index: Tensor,
    message_op: str = "add",
    name: str | None = None,
) -> Tensor:
    """Return for each edge its source's row of ``x``, combined with its target's row of ``y``."""
    require_choice("send_uv", "message_op", message_op, MESSAGES)
    sources = _gathered("send_uv", "src_index", x, src_index, src_index)
    return combine(sources, _gathered("send_uv", "dst_index", y, dst_index, src_index), message_op)


__getattr__, __dir__ = _lazy.attach(__name__)
