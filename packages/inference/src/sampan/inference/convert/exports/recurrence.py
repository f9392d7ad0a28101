"""Passes over sequences: the standard cells as Paddle's op, and any other step as a loop."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sampan.core import DType, Tensor, ops
from sampan.core.dispatch.shape_inference import UNKNOWN, Spec
from sampan.core.ops.indexing import take_at
from sampan.core.ops.shape import positions
from sampan.inference.convert.exporter import UNUSED, Array, Node, emit, exporter, spells
from sampan.static.control_flow.subgraph import Subgraph
from sampan.static.ir.graph import Value
from sampan.static.ir.variable import Variable


@spells("rnn")
def _rnn(
    x: Tensor,
    weights: Sequence[Tensor],
    lengths: Any,
    states: Sequence[Tensor],
    kind: str,
    reverse: bool,
    saves: bool,
) -> Any:
    def ordered(sequences: Tensor) -> Tensor:
        """Reverse each sequence within its length, as Paddle's op alone runs forwards."""
        if not reverse or lengths is None:
            return sequences.flip(0) if reverse else sequences
        times = positions(sequences, 0)[..., 0]
        sources = ops.where(times < lengths, lengths - 1 - times, times)
        return take_at(sequences, [sources, positions(sources, 1)], (0, 1))

    if lengths is not None:
        lengths = ops.minimum(lengths.astype("int64"), ops.shape(x)[:1].astype("int64"))
    y, _, last = emit(
        "rnn",
        x=ordered(x),
        pre_state=[state.unsqueeze(0) for state in states],
        weight_list=list(weights),
        sequence_length=None if lengths is None else lengths.astype("int32"),
        dropout_state_in=ops.zeros([1], "uint8"),
        input_size=weights[0].shape[1],
        hidden_size=weights[1].shape[1],
        mode=kind,
    )
    return [ordered(y), *(state[0] for state in last), UNUSED]


def _step(x: Tensor, time: Tensor) -> Any:
    numbers = x.astype("int32") if x.dtype is DType.BOOL else x  # Paddle 2 cannot gather bools.
    return emit("gather", x=numbers, index=time, axis=0).squeeze(0).astype(x.dtype)


@spells("scan_loop")
def _scan(
    sequences: Sequence[Tensor],
    inputs: Sequence[Tensor],
    body: Subgraph,
    stacked: int,
    reverse: bool,
) -> list[Any]:
    own = exporter()
    starts, specs = list(map(own.found, inputs)), [v.spec for v in body.inputs[len(sequences) :]]
    carried = [at for at in range(len(body.outputs) - stacked) if starts[at] is not UNUSED]
    ys = [value.spec for value in body.outputs[:stacked]]
    arrays = [Array("array", Spec([UNKNOWN] * y.ndim, y.dtype)) for y in ys]
    for array in arrays:
        own.add(Node("create_array", {}, [array]))
    total, zero = ops.shape(sequences[0])[:1].astype("int64"), ops.zeros([1], "int64")
    initial: list[Any] = [zero < total, zero, *(starts[at] for at in carried)]
    firsts = [own.copy(own.found(x)) for x in initial]
    with own.block() as block:
        block.arguments = [Value("turn", firsts[1].spec)]
        block.arguments += [Value("carried", specs[at]) for at in carried]
        turn = Variable(block.arguments[0])
        time = total - 1 - turn if reverse else turn
        given = [own.found(_step(x, time)) for x in sequences]
        latest = dict(zip(carried, block.arguments[1:], strict=True))
        given += [latest.get(at, start) for at, start in enumerate(starts)]
        own.aliases.update(zip(body.inputs, given, strict=True))
        ends = own.run(body.instructions, body.outputs)
        for array, y in zip(arrays, ends, strict=False):
            written = {"array": array, "x": own.operand(y), "i": block.arguments[0]}
            own.add(Node("array_write_", written, [array]))
        following = turn + 1
        results: list[Any] = [following < total, following, *(ends[stacked + at] for at in carried)]
        block.results = [own.copy(own.found(x)) for x in results]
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
