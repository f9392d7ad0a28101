"""Branches and loops."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sampan.core import DType, Tensor, ops
from sampan.core.dispatch.shape_inference import Spec
from sampan.core.ops.indexing import take_at
from sampan.core.ops.sizes import size_of
from sampan.inference.onnx.exporter import (
    export_op,
    exporter,
    exports,
    known,
    literal,
    result_spec,
)
from sampan.inference.onnx.nodes import Block, Node
from sampan.inference.onnx.sizes import (
    as_tensor,
)
from sampan.static.ir.graph import Graph, Value
from sampan.static.ir.variable import Variable

_COUNT, _TRUTH = Spec([], DType.INT64), Spec([], DType.BOOL)

export_op("truth", lambda x: x.reshape([]).astype("bool"))


def _specs(values: Sequence[Value]) -> list[Spec]:
    return [value.spec for value in values]


def _control(
    op_type: str, specs: Sequence[Spec], inputs: Sequence[Tensor | None], **blocks: Block
) -> list[Tensor]:
    own, outputs = exporter(), [Value(op_type, spec) for spec in specs]
    operands = [None if x is None else own.lookup(x) for x in inputs]
    own.add(Node(op_type, operands, outputs, dict(blocks)))
    return list(map(Variable, outputs))


@exports("branch")
def _branch(conditions: list[Tensor], inputs: list[Tensor], bodies: Sequence[Graph]) -> Any:
    own = exporter()
    specs = _specs(own.stack[-1].outputs)

    # Protocol buffers limit nesting, so the choice among many bodies is a bisection.
    first = ops.stack([*conditions, literal(True, DType.BOOL)]).argmax()

    def choose(low: int, high: int) -> list[Tensor]:
        if low == high:
            return list(map(Variable, own.call(bodies[low], inputs)))
        middle = (low + high) // 2
        holds = conditions[0] if len(conditions) == 1 else first < middle + 1
        halves = {"then_branch": (low, middle), "else_branch": (middle + 1, high)}
        if (is_true := known(holds)) is not None:
            return choose(*halves["then_branch" if is_true else "else_branch"])
        blocks = {}
        for name, half in halves.items():
            with own.block() as blocks[name]:
                blocks[name].outputs = own.copies(choose(*half), specs)
        return _control("If", specs, [holds], **blocks)

    return choose(0, len(conditions))


@exports("loop")
def _loop(inputs: list[Tensor], body: Graph) -> list[Tensor]:
    own, count = exporter(), len(body.outputs)
    specs = _specs(body.inputs[:count])
    with own.block(_COUNT, specs[0], *specs) as block:
        results = own.call(body, [*block.inputs[2:], *inputs[count:]])
        block.outputs = own.copies([results[0], *results], [specs[0], *specs])
    return _control("Loop", specs, [None, inputs[0], *inputs[:count]], body=block)


@exports("scan_loop")
def _scan_loop(
    sequences: list[Tensor], inputs: list[Tensor], body: Graph, stacked: int, reverse: bool
) -> list[Tensor]:
    """ONNX's Scan would fit too, but fewer runtimes have it, and its state keeps one shape."""
    own, count, steps = exporter(), len(body.outputs) - stacked, size_of(sequences[0], 0)
    specs = _specs(body.inputs[len(sequences) :][:count])
    with own.block(_COUNT, _TRUTH, *specs) as block:
        step, goes_on, *carried = block.inputs
        at = steps - 1 - Variable(step) if reverse else Variable(step)
        items = [take_at(x, [at], (0,)) for x in sequences]
        results = own.call(body, [*items, *carried, *inputs[count:]])
        block.outputs = own.copies(
            [goes_on, *results[stacked:], *results[:stacked]],
            [_TRUTH, *specs, *_specs(body.outputs[:stacked])],
        )
    starts = [as_tensor(steps), literal(True, DType.BOOL), *inputs[:count]]
    made = _control("Loop", [*specs, *map(result_spec, range(stacked))], starts, body=block)
    return [*(x[::-1] if reverse else x for x in made[count:]), *made[:count]]
