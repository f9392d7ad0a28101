"""Branches, loops and tensor arrays.

An array is its data and its table. The table's ops alone tell all that happens to it, so each
version of the table stands for Paddle's one array, and the data for nothing.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from sampan.core import DType, Tensor, ops
from sampan.core.dispatch.shape_inference import UNKNOWN, Spec
from sampan.inference.convert.exporter import UNUSED, emit, export_op, exporter, exports
from sampan.inference.convert.nodes import Array, Node
from sampan.inference.convert.schema import BOOL, INT32, INT64_LIST, Attr, Input, import_op
from sampan.static import control_flow
from sampan.static.control_flow.subgraph import Subgraph, joined_shape
from sampan.static.ir.graph import Value
from sampan.static.ir.variable import Variable

# The readers make an array, whose dtype they alone know, and hand it to these.
import_op(
    "array_write_",
    lambda a, x, i: control_flow.array_write(x, i, a),
    legacy="write_to_array",
    inputs=[Input("array", legacy="Out"), "x", "i"],
)


def _position(array: Value, index: Tensor) -> Tensor:
    at = index.reshape([1]).astype("int64")
    length = exporter().array_op("array_length", {"x": array}, [1], "int64")
    return at + (at < 0).astype("int64") * length


@exports("array_enter")
def _export_array_enter(table: Tensor, index: Tensor, x: Tensor, lod: Sequence[Tensor]) -> Value:
    own = exporter()
    array = own.lookup(table)
    array.spec = Spec([UNKNOWN] * x.ndim, x.dtype)
    arguments = {"array": array, "x": own.operand(x), "i": own.operand(_position(array, index))}
    own.add(Node("array_write_", arguments, [array]))
    for level, offsets in enumerate(lod):
        beside = _lod_array(array, level)
        own.add(
            Node("array_write_", arguments | {"array": beside, "x": own.operand(offsets)}, [beside])
        )
    return array


def _lod_array(array: Value, level: int) -> Value:
    """Return the array that holds one level of the elements' offsets. Unread, it is dropped."""
    own = exporter()
    if (array, level) not in own.lod_arrays:
        own.lod_arrays[array, level] = made = Array("array", Spec([UNKNOWN], DType.INT64))
        own.result.block.nodes.insert(0, Node("create_array", {}, [made]))
    return own.lod_arrays[array, level]


import_op(
    "array_read",
    control_flow.array_read,
    legacy="read_from_array",
    inputs=[Input("array", legacy="X"), "i"],
)


@exports("array_read")
def _export_array_read(
    data: Tensor, table: Tensor, index: Tensor, shape: Sequence[int], levels: int
) -> Any:
    array = exporter().lookup(table)
    arguments = {"array": array, "i": _position(array, index)}
    return [
        exporter().array_op("array_read", arguments, shape, data.dtype),
        *(
            exporter().array_op(
                "array_read", arguments | {"array": _lod_array(array, level)}, [UNKNOWN], "int64"
            )
            for level in range(levels)
        ),
    ]


import_op(
    "slice_array_dense",
    lambda array, starts: array[starts[0]],
    inputs=["input", Attr("starts", INT64_LIST)],
)
import_op(
    "array_length",
    lambda x: control_flow.array_length(x).reshape([1]),
    legacy="lod_array_length",
    inputs=["x"],
)
import_op(
    "array_to_tensor",
    control_flow.tensor_array_to_tensor,
    legacy="tensor_array_to_tensor",
    inputs=["x"],
    attrs=[Attr("axis", INT32, 0), Attr("use_stack", BOOL, False)],
    outputs=["Out", "OutIndex"],
)


@exports("array_join")
def _export_array_join(
    data: Tensor, table: Tensor, shape: Sequence[int], axis: int, stack: bool
) -> Variable:
    sizes = [*shape[:axis], UNKNOWN, *shape[axis + (not stack) :]]
    arguments = {"x": table, "axis": axis, "use_stack": stack}
    return exporter().array_op("array_to_tensor", arguments, sizes, data.dtype)


def _is_tensor(value: Value) -> bool:
    return value is not UNUSED and not isinstance(value, Array)


def _require_same_arrays(first: Sequence[Value], second: Sequence[Value]) -> None:
    """Paddle's branches and loops write to arrays from outside, and cannot choose among them."""
    if any(isinstance(a, Array) and a is not b for a, b in zip(first, second, strict=False)):
        raise ValueError(
            "A branch or a loop replaces, shortens or reorders a list of tensors, which cannot be "
            "saved. Inside one, only append and assign elements."
        )


def _if(condition: Tensor, *sides: Callable[[], list[Value]]) -> list[Value]:
    own, blocks, results = exporter(), [], list[Value]()
    for side in sides:
        with own.block() as block:
            earlier, results = results, side()
            _require_same_arrays(earlier, results)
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


def _run(body: Subgraph, inputs: Sequence[Value]) -> list[Value]:
    exporter().aliases.update(zip(body.inputs, inputs, strict=True))
    return exporter().run(body.instructions, body.outputs)


@exports("branch")
def _export_branch(
    conditions: Sequence[Tensor], inputs: Sequence[Tensor], bodies: Sequence[Subgraph]
) -> list[Value]:
    """Paddle chooses between two blocks, so a search by halves finds the first true condition."""
    given = list(map(exporter().lookup, inputs))
    if len(conditions) > 1:
        marks = ops.stack([*conditions, ops.ones([], "bool")]).astype("int32")
        taken = ops.argmax(marks, 0)

    def among(start: int, stop: int) -> list[Value]:
        if (middle := (start + stop) // 2) == start:
            return _run(bodies[start], given)
        is_early = conditions[start] if middle == start + 1 else taken < middle
        return _if(is_early, lambda: among(start, middle), lambda: among(middle, stop))

    return among(0, len(bodies))


@exports("loop")
def _export_loop(inputs: Sequence[Tensor], body: Subgraph) -> list[Value]:
    own = exporter()
    starts = list(map(own.lookup, inputs))
    carried = [at for at in range(1, len(body.outputs)) if _is_tensor(starts[at])]
    firsts = [own.copy(starts[at]) for at in (0, *carried)]
    with own.block() as block:
        block.arguments = [Value("carried", body.inputs[at].spec) for at in carried]
        given = {
            0: own.lookup(ops.ones([], "bool")),
            **dict(zip(carried, block.arguments, strict=True)),
        }
        ends = _run(body, [given.get(at, start) for at, start in enumerate(starts)])
        _require_same_arrays(starts, ends)
        block.results = [own.copy(ends[at]) for at in (0, *carried)]
    finals = {at: Value("while", body.inputs[at].spec) for at in carried}
    own.add(Node("while", {"operands": firsts}, list(finals.values()), [block]))
    stopped = own.lookup(ops.zeros([], "bool"))
    return [stopped, *(finals.get(at, starts[at]) for at in range(1, len(ends)))]


@exports("array_new")
def _export_array_new(dtype: DType) -> list[Value]:
    array = Array("array", Spec([], dtype))
    exporter().add(Node("create_array", {}, [array]))
    return [UNUSED, array]


for _name in ["array_span", "array_take", "array_write"]:
    export_op(_name, lambda *_: UNUSED)


def _step(x: Tensor, time: Tensor) -> Any:
    numbers = x.astype("int32") if x.dtype is DType.BOOL else x  # Paddle 2 cannot gather bools.
    return emit("gather", x=numbers, index=time, axis=0).squeeze(0).astype(x.dtype)


@exports("scan_loop")
def _export_scan_loop(
    sequences: Sequence[Tensor],
    inputs: Sequence[Tensor],
    body: Subgraph,
    stacked: int,
    reverse: bool,
) -> list[Any]:
    own = exporter()
    starts, specs = list(map(own.lookup, inputs)), [v.spec for v in body.inputs[len(sequences) :]]
    carried = [at for at in range(len(body.outputs) - stacked) if starts[at] is not UNUSED]
    ys = [value.spec for value in body.outputs[:stacked]]
    arrays = [Array("array", Spec([UNKNOWN] * y.ndim, y.dtype)) for y in ys]
    for array in arrays:
        own.add(Node("create_array", {}, [array]))
    total, zero = ops.shape(sequences[0])[:1].astype("int64"), ops.zeros([1], "int64")
    initial: list[Any] = [zero < total, zero, *(starts[at] for at in carried)]
    firsts = [own.copy(own.lookup(x)) for x in initial]
    with own.block() as block:
        block.arguments = [Value("iteration", firsts[1].spec)]
        block.arguments += [Value("carried", specs[at]) for at in carried]
        iteration = Variable(block.arguments[0])
        time = total - 1 - iteration if reverse else iteration
        given = [own.lookup(_step(x, time)) for x in sequences]
        latest = dict(zip(carried, block.arguments[1:], strict=True))
        given += [latest.get(at, start) for at, start in enumerate(starts)]
        own.aliases.update(zip(body.inputs, given, strict=True))
        ends = own.run(body.instructions, body.outputs)
        for array, y in zip(arrays, ends, strict=False):
            written = {"array": array, "x": own.operand(y), "i": block.arguments[0]}
            own.add(Node("array_write_", written, [array]))
        following = iteration + 1
        results: list[Any] = [following < total, following, *(ends[stacked + at] for at in carried)]
        block.results = [own.copy(own.lookup(x)) for x in results]
    finals = [Value("while", value.spec) for value in block.arguments]
    own.add(Node("while", {"operands": firsts}, finals, [block]))
    joined = [
        own.array_op(
            "array_to_tensor",
            {"x": array, "axis": 0, "use_stack": True},
            [sequences[0].shape[0], *y.shape],
            y.dtype,
        )
        for array, y in zip(arrays, ys, strict=True)
    ]
    last = dict(zip(carried, finals[1:], strict=True))
    outputs = [x.flip(0) if reverse else x for x in joined]
    return [*outputs, *(last.get(at, UNUSED) for at in range(len(body.outputs) - stacked))]
