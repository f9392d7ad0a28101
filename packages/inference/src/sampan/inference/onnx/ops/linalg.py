"""Linear systems, for which ONNX has no op."""

from __future__ import annotations

import functools

from sampan.core import Tensor, ops
from sampan.core.linalg.solve import solve_op
from sampan.core.loops import scan
from sampan.core.ops.indexing import take_at
from sampan.core.ops.sizes import size_of
from sampan.inference.onnx.emit import emit
from sampan.inference.onnx.exporter import (
    export_op,
    exports,
    with_control_flow,
)
from sampan.inference.onnx.sizes import (
    count_up,
)

export_op("det", functools.partial(emit, "Det"))
export_op("inv", lambda x: solve_op(x, ops.eye(size_of(x, -1), dtype=x.dtype)))


@exports("solve")
@with_control_flow
def _solve(x: Tensor, y: Tensor) -> Tensor:
    """Gauss-Jordan elimination with partial pivoting, in double precision."""
    size, batch = size_of(x, -1), ops.zeros_like(x[..., :1, :1] + y[..., :1, :1])
    table = ops.concat([x + batch, y + batch], -1).astype("float64")
    rows = count_up(size).unsqueeze(1)

    def eliminate(at: Tensor, table: Tensor) -> tuple[Tensor, Tensor]:
        def column(matrix: Tensor) -> Tensor:
            return take_at(matrix, [at.unsqueeze(0)], (matrix.ndim - 1,))

        best = ops.where(rows >= at, column(table).abs(), -1.0).argmax(-2, keepdim=True)
        pivot = ops.take_along_axis(table, best, -2)
        table = ops.where(rows == best, take_at(table, [at.unsqueeze(0)], (table.ndim - 2,)), table)
        pivot = pivot / column(pivot)
        return at, ops.where(rows == at, pivot, table - column(table) * pivot)

    solved: Tensor = scan(eliminate, count_up(size), table, False)[1]
    return solved[..., size:]
