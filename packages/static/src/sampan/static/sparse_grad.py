"""The gradients of sparse embeddings in graphs.

Such a gradient is recorded dense, and its Value remembers the rows that it was made from. An
optimizer reads those, so that nothing computes the dense one unless it is fetched.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from sampan.core import Tensor, ops
from sampan.core.dispatch.shape_inference import UNKNOWN, Spec
from sampan.core.ops.nn.embedding import embedding
from sampan.core.ops.selected_rows import Rows, from_rows, rows_of, sparse_embedding
from sampan.static.ir.builder import GraphBuilder
from sampan.static.ir.constants import zeros
from sampan.static.ir.graph import Instruction, Value
from sampan.static.ir.variable import Variable

__all__: list[str] = []


def _remember(grad: Variable, rows: Rows) -> None:
    vars(grad._value)["rows"] = rows


# With the Value, so that an edit of the variable forgets them.
setattr(Variable, "_rows", property(lambda grad: vars(grad._value).get("rows"), _remember))  # noqa: B010


def _readers(instruction: Instruction, value: Value) -> Iterator[Instruction | None]:
    """Yield whatever reads ``value``, in the bodies too, and None for a body that returns it."""
    bodies = instruction.subgraphs()
    if not bodies and value in instruction.reads():
        yield instruction
    for body in bodies:
        if value in body.outputs:
            yield None
        for inner in body.instructions:
            yield from _readers(inner, value)


def nonzero_rows(grad: Tensor) -> Tensor:
    """Return the ids of the rows that are not all zeros."""
    ids: Tensor = ops.nonzero((grad != 0).any(axis=1)).reshape([-1])
    return ids


def through_bodies(
    instruction: Instruction, value: Value, grad: Tensor, like: Callable[[Value], Tensor]
) -> Tensor:
    """Return the gradient from a branch or a loop, as rows if that only looks ``value`` up.

    The bodies sum a dense one, so the rows are those that are not all zeros.
    """
    readers = list(_readers(instruction, value))
    is_table = readers and all(each and each.op is sparse_embedding for each in readers)
    if not is_table or UNKNOWN in value.spec.shape:
        return grad
    ids = nonzero_rows(grad)
    return from_rows(Rows(ids, embedding(ids, grad, None), like(value), is_merged=True))


class GradientOutputs:
    """Gradients as a graph's outputs: one for a dense gradient, and two for rows."""

    def __init__(self, builder: GraphBuilder, grads: Sequence[Tensor]) -> None:
        found = list(map(rows_of, grads))
        self._tables = [rows and Spec(rows.like.shape, rows.like.dtype) for rows in found]
        firsts = [rows.values if rows else grad for rows, grad in zip(found, grads, strict=True)]
        ids = [rows.ids for rows in found if rows]
        self.values = [builder.value_of(each) for each in firsts + ids]

    def gradients(self, results: list[Tensor]) -> list[Tensor]:
        """Return the gradients that a run's ``results`` stand for."""
        if len(results) == len(self._tables):
            return results
        grads, ids = results[: len(self._tables)], iter(results[len(self._tables) :])
        for at, table in enumerate(self._tables):
            if table is not None:
                like = zeros(tuple(table.shape), table.dtype)
                grads[at] = from_rows(Rows(next(ids), grads[at], like))
        return grads
