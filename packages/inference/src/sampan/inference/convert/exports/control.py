"""Branches, loops and tensor arrays.

An array is its data and its table. The table's ops alone tell all that happens to it, so each
version of the table stands for Paddle's one array, and the data for nothing.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from sampan.core import DType, Tensor, ops
from sampan.core.dispatch.shape_inference import UNKNOWN, Spec
from sampan.inference.convert.exporter import SPELLINGS, UNUSED, Array, Node, exporter, spells
from sampan.static.control_flow.subgraph import Subgraph, joined_shape
from sampan.static.ir.graph import Value
from sampan.static.ir.variable import Variable


def _is_tensor(value: Value) -> bool:
    return value is not UNUSED and not isinstance(value, Array)


def _run(body: Subgraph, inputs: Sequence[Value]) -> list[Value]:
    exporter().aliases.update(zip(body.inputs, inputs, strict=True))
    return exporter().run(body.instructions, body.outputs)


@spells("branch")
def _branch(
    conditions: Sequence[Tensor], inputs: Sequence[Tensor], bodies: Sequence[Subgraph]
) -> list[Value]:
    """Paddle chooses between two blocks, so a search by halves finds the first true condition."""
    given = list(map(exporter().found, inputs))
    if len(conditions) > 1:
        marks = ops.stack([*conditions, ops.ones([], "bool")]).astype("int32")
        taken = ops.argmax(marks, 0)

    def among(start: int, stop: int) -> list[Value]:
        if (middle := (start + stop) // 2) == start:
            return _run(bodies[start], given)
        is_early = conditions[start] if middle == start + 1 else taken < middle
        return _if(is_early, lambda: among(start, middle), lambda: among(middle, stop))

    return among(0, len(bodies))


def _if(condition: Tensor, *sides: Callable[[], list[Value]]) -> list[Value]:
    own, blocks, results = exporter(), [], list[Value]()
    for side in sides:
        with own.block() as block:
            results = side()
            # Each branch makes its results itself, as Paddle needs.
            block.results = [own.copy(each) for each in results if _is_tensor(each)]
        blocks.append(block)
    outputs = [
        Value("if", Spec(joined_shape([a.spec.shape, b.spec.shape]), a.spec.dtype))
        for a, b in zip(blocks[0].results, blocks[1].results, strict=True)
    ]
    own.add(Node("if", {"operands": [own.operand(condition)]}, outputs, blocks))
    chosen = iter(outputs)
    return [next(chosen) if _is_tensor(each) else each for each in results]


@spells("loop")
def _loop(inputs: Sequence[Tensor], body: Subgraph) -> list[Value]:
    own = exporter()
    starts = list(map(own.found, inputs))
    carried = [at for at in range(1, len(body.outputs)) if _is_tensor(starts[at])]
    firsts = [own.copy(starts[at]) for at in (0, *carried)]
    with own.block() as block:
        block.arguments = [Value("carried", body.inputs[at].spec) for at in carried]
        given = {
            0: own.found(ops.ones([], "bool")),
            **dict(zip(carried, block.arguments, strict=True)),
        }
        ends = _run(body, [given.get(at, start) for at, start in enumerate(starts)])
        block.results = [own.copy(ends[at]) for at in (0, *carried)]
    finals = {at: Value("while", body.inputs[at].spec) for at in carried}
    own.add(Node("while", {"operands": firsts}, list(finals.values()), [block]))
    stopped = own.found(ops.zeros([], "bool"))
    return [stopped, *(finals.get(at, starts[at]) for at in range(1, len(ends)))]


@spells("array_new")
def _array_new(dtype: DType) -> list[Value]:
    array = Array("array", Spec([], dtype))
    exporter().add(Node("create_array", {}, [array]))
    return [UNUSED, array]


def _position(array: Value, index: Tensor) -> Tensor:
    at = index.reshape([1]).astype("int64")
    length = exporter().array_op("array_length", {"x": array}, [1], "int64")
    return at + (at < 0).astype("int64") * length


@spells("array_enter")
def _array_enter(table: Tensor, index: Tensor, x: Tensor, lod: Sequence[Tensor]) -> Value:
    own = exporter()
    array = own.found(table)
    array.spec = Spec([UNKNOWN] * x.ndim, x.dtype)
    arguments = {"array": array, "x": own.operand(x), "i": own.operand(_position(array, index))}
    own.add(Node("array_write_", arguments, [array]))
    return array


@spells("array_read")
def _array_read(
    data: Tensor, table: Tensor, index: Tensor, shape: Sequence[int], levels: int
) -> Any:
    array = exporter().found(table)
    arguments = {"array": array, "i": _position(array, index)}
    return [exporter().array_op("array_read", arguments, shape, data.dtype), *[UNUSED] * levels]


@spells("array_join")
def _array_join(
    data: Tensor, table: Tensor, shape: Sequence[int], axis: int, stack: bool
) -> Variable:
    sizes = [*shape[:axis], UNKNOWN, *shape[axis + (not stack) :]]
    arguments = {"x": table, "axis": axis, "use_stack": stack}
    return exporter().array_op("array_to_tensor", arguments, sizes, data.dtype)


SPELLINGS |= dict.fromkeys(["array_span", "array_take", "array_write"], lambda *_: UNUSED)
