"""Tensor arrays, which stay the two tensors that `sampan.static` keeps them in."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from sampan.core import Tensor, ops
from sampan.core.ops.indexing import take_at
from sampan.core.ops.sizes import size_of
from sampan.inference.onnx.emit import vector
from sampan.inference.onnx.exporter import (
    export_op,
    exports,
    literal,
)
from sampan.inference.onnx.sizes import (
    count_up,
    expand_to,
    larger,
    reshape_to,
    sizes_of,
)
from sampan.nn.ops.segment import row_owners, sequence_offsets


def _place(table: Tensor, index: Tensor) -> Tensor:
    at = index.reshape([]).astype("int64")
    return ops.where(at < 0, at + size_of(table, 0), at)


def _grown(x: Tensor, sizes: Sequence[Any]) -> Tensor:
    """Fill a table up to ``sizes`` with -1. Runtimes do not agree on padding an empty one."""
    for axis, size in enumerate(sizes):
        own = sizes_of(x)
        own[axis] = larger(size - own[axis], 0)
        x = ops.concat([x, expand_to(literal(-1), own)], axis)
    return x


export_op("array_take", lambda data, span: data[span[0] : span[1]])


@exports("array_write")
def _array_write(data: Tensor, span: Tensor, x: Tensor) -> Tensor:
    return ops.concat([data[: span[0]], x.flatten(), data[span[1] :]])


@exports("array_enter")
def _array_enter(table: Tensor, index: Tensor, x: Tensor, lod: Sequence[Tensor]) -> Tensor:
    levels = [part for level in lod for part in (ops.shape(level), level.astype("int64"))]
    row, at = ops.concat([vector([ops.numel(x)]), ops.shape(x), *levels]), _place(table, index)
    table = _grown(table, [at + 1, size_of(row, 0)])
    return ops.concat([table[:at], _grown(row, [size_of(table, 1)]).unsqueeze(0), table[at + 1 :]])


@exports("array_span")
def _array_span(table: Tensor, index: Tensor, _: bool) -> Tensor:
    at, counts = _place(table, index), table[:, :1].clip(min=0)
    return ops.stack([counts[:at].sum(), counts[: at + 1].sum()])


@exports("array_read")
def _array_read(x: Tensor, table: Tensor, index: Tensor, shape: Any, levels: int) -> list[Tensor]:
    row = table[index.reshape([])]
    results = [reshape_to(x, [row[at] if n < 0 else n for at, n in enumerate(shape, 1)])]
    rest = row[1 + len(shape) :]
    for _ in range(levels):
        results.append(rest[1 : 1 + rest[0]])
        rest = rest[1 + rest[0] :]
    return results


@exports("array_join")
def _array_join(data: Tensor, table: Tensor, shape: Any, axis: int, stacks: bool) -> Tensor:
    rows = _grown(table, [1, 1 + len(shape)]).clip(min=0)
    sizes = [rows[0, at] if size < 0 else size for at, size in enumerate(shape, 1)]
    count = size_of(table, 0)
    if stacks:
        return reshape_to(data, [count, *sizes]).moveaxis(0, axis)
    lengths = rows[:count, 1 + axis]
    offsets = sequence_offsets(lengths)
    outer, inner = math.prod(sizes[:axis]), math.prod(sizes[axis + 1 :])
    if axis:
        # Each element lies in `data` as [outer, its own length, inner].
        owners, total = row_owners(offsets), offsets[-1]
        starts, lengths = (take_at(x, [owners], (0,)) for x in (offsets, lengths))
        lines = starts * (outer - 1) + count_up(total) + count_up(outer).unsqueeze(1) * lengths
        data = take_at(reshape_to(data, [total * outer, inner]), [lines], (0,))
    return reshape_to(data, [*sizes[:axis], offsets[-1], *sizes[axis + 1 :]])
