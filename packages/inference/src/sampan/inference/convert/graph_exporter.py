"""Exports a graph with its inputs, its outputs and its writes to state."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence

from sampan.core.dispatch.modes import using_mode
from sampan.inference.convert.exporter import UNUSED, Exporter
from sampan.inference.convert.nodes import Exported, Node, VarInfo
from sampan.inference.convert.ops import sequence
from sampan.static.ir.assertions import TOKEN
from sampan.static.ir.graph import Instruction, Value


def export(
    inputs: dict[Value, VarInfo],
    state: dict[Value, VarInfo],
    instructions: Sequence[Instruction],
    outputs: Sequence[tuple[str, Value]],
    make_exporter: Callable[..., Exporter] = Exporter,
) -> Exported:
    """Return a graph in Paddle's ops."""
    # An edited Value comes to stand for its new elements, so another stands for the stored ones.
    edited = {value for each in instructions for value in each.mutates()}
    stored = {value: Value(value.name, value.spec) for value in state if value in edited}
    own = make_exporter(inputs, {stored.get(value, value): each for value, each in state.items()})
    values = [value for _, value in outputs]
    read = {value for each in instructions for value in each.reads()}
    read.update(level for value in values for level in value.lod)
    own.aliases |= stored | {value: UNUSED for value in read if value.name.startswith(TOKEN)}
    with using_mode(own):
        for x in inputs:
            if not read.isdisjoint(x.lod):
                sequence.split_input(x)
        own.run(instructions, values)
        for name, value in outputs:
            if value.lod and all(level in own.aliases for level in value.lod):
                copy = sequence.joined_output(name, value)
            else:
                # A copy, since an output has a name of its own.
                copy = Value(name, value.spec)
                own.add(Node("assign", {"x": own.operand(value)}, [copy]))
            own.result.block.results.append(copy)
            own.result.output_names.append(name)
        own.result.writes = {target: own.copy(value) for value, target in stored.items()}
    if own.stored_ops:
        warnings.warn(
            f"Paddle has no ops for {', '.join(sorted(own.stored_ops))}, so only Sampan can open "
            "the saved program.",
            stacklevel=2,
        )
    return own.result
