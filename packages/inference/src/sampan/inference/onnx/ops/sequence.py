"""Ops on sequences that offsets divide, and on padded ones."""

from __future__ import annotations

from typing import Any

from sampan.core import Tensor, ops
from sampan.core.loops import scan
from sampan.core.ops.indexing import put_at, take_at
from sampan.core.ops.shape import broadcast_like
from sampan.core.ops.sizes import positions, size_of
from sampan.inference.onnx.emit import scalar
from sampan.inference.onnx.exporter import (
    export_op,
    exports,
    literal,
    with_control_flow,
)
from sampan.inference.onnx.sizes import (
    as_tensor,
    count_up,
    expand_to,
    sizes_of,
)
from sampan.nn.ops.segment import row_owners, sequence_lengths, sequence_offsets, with_spare_row

export_op("sequence_lengths", lambda offsets, _: offsets[1:] - offsets[:-1])
export_op("sequence_offsets", lambda x: ops.concat([literal([0]), x.astype("int64").cumsum(0)]))
export_op("sequence_repeats", lambda reference, _: row_owners(reference))


def to_steps(x: Tensor, offsets: Tensor) -> tuple[Tensor, Tensor]:
    """Return the rows as ``[steps, sequences, ...]``, and which of them are no padding."""
    longest = sequence_lengths(offsets).max().clip(min=1)
    rows = count_up(longest).unsqueeze(1) + offsets[:-1]
    is_live = rows < offsets[1:]
    return take_at(with_spare_row(x, 0), [ops.where(is_live, rows, -1)], (0,)), is_live


def from_steps(steps: Tensor, like: Tensor, offsets: Tensor) -> Tensor:
    """Undo `to_steps`."""
    owners = row_owners(offsets, like)
    return take_at(steps, [positions(owners, 0) - take_at(offsets, [owners], (0,)), owners], (0, 1))


@exports("row_owners")
def _row_owners(offsets: Tensor, like: Tensor | None) -> Tensor:
    rows = count_up(offsets[-1].astype("int64") if like is None else size_of(like, 0))
    return ops.searchsorted(offsets[1:].astype("int64"), rows, False, True)


@exports("repeat_interleave")
def _repeat_interleave(like: Tensor, repeats: Tensor, axis: int) -> Tensor:
    return row_owners(sequence_offsets(expand_to(repeats, [size_of(like, axis)])))


@exports("row_spans")
def _row_spans(starts: Tensor, lengths: Tensor, _: Tensor | None) -> Tensor:
    offsets = sequence_offsets(lengths)
    shifts = take_at(starts.astype("int64") - offsets[:-1], [row_owners(offsets)], (0,))
    return positions(shifts, 0) + shifts


@exports("with_spare_row")
def _with_spare_row(x: Tensor, value: Any) -> Tensor:
    return ops.concat([x, expand_to(as_tensor(value, x.dtype), [1, *sizes_of(x)[1:]])])


@exports("sequence_sum")
def _sequence_sum(x: Tensor, offsets: Tensor) -> Tensor:
    sums = expand_to(literal(0, x.dtype), [size_of(offsets, 0) - 1, *sizes_of(x)[1:]])
    return put_at(sums, [row_owners(offsets, x)], x, (0,), True)


@exports("sequence_grid")
def _sequence_grid(offsets: Tensor, like: Tensor, longest: Any) -> Tensor:
    lengths = sequence_lengths(offsets)
    times = count_up(lengths.max().clip(min=0) if longest is None else longest)
    return ops.where(times < lengths.unsqueeze(1), offsets[:-1].unsqueeze(1) + times, -1)


@exports("sequence_argmax")
def _sequence_argmax(x: Tensor, offsets: Tensor) -> Tensor:
    # A stable sort by value and then by sequence puts each one's first maximum at its start.
    order = x.argsort(0, descending=True, stable=True)
    owners = take_at(row_owners(offsets, x), [order], (0,))
    order = ops.take_along_axis(order, owners.argsort(0, stable=True), 0, False)
    starts = ops.where(sequence_lengths(offsets) > 0, offsets[:-1].astype("int64"), -1)
    return take_at(_with_spare_row(order, -1), [starts], (0,))


@exports("window_rows")
def _window_rows(offsets: Tensor, like: Tensor, start: Any, size: Any) -> Tensor:
    owners = row_owners(offsets, like).unsqueeze(1)
    first, end = (take_at(offsets.astype("int64"), [at], (0,)) for at in (owners, owners + 1))
    rows = positions(owners, 0) + count_up(size) + scalar(start)
    return ops.where((first <= rows) & (rows < end), rows, -1)


@exports("reshaped_offsets")
def _reshaped_offsets(offsets: Tensor, like: Tensor, width: Any) -> Any:
    return offsets.astype("int64") * size_of(like, 1) // scalar(width)


@exports("sequence_mask")
def _sequence_mask(x: Tensor, longest: Any) -> Tensor:
    count = x.max().astype("int64").clip(min=0) if longest is None else longest
    lengths = x if x.dtype.is_floating_point else x.astype("int64")
    return count_up(count).astype(lengths.dtype) < lengths.unsqueeze(-1)


@exports("gather_tree")
@with_control_flow
def _gather_tree(ids: Tensor, parents: Tensor) -> Any:
    def step(item: list[Tensor], beams: Tensor) -> tuple[Tensor, Tensor]:
        path, earlier = (ops.take_along_axis(x, beams, 1, False) for x in item)
        return path, earlier.astype("int64")

    return scan(step, [ids, parents], broadcast_like(positions(ids[0], 1), ids[0]), True)[0]
