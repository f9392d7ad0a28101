"""Records captured code again, on other inputs."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence

from sampan.static.ir.builder import Capture, GraphBuilder
from sampan.static.ir.graph import Instruction, Value, substitute

__all__ = ["replay"]


def replay(
    builder: GraphBuilder, code: Capture, given: Mapping[Value, Value]
) -> dict[Value, Value]:
    """Record ``code`` with some inputs replaced, and return the new Value for each old one."""
    new = dict(given)

    def copied(instructions: Sequence[Instruction]) -> list[Instruction]:
        copies = []
        for each in instructions:
            for value in each.outputs:
                if value not in new:
                    new[value] = dataclasses.replace(value, name=builder.new_name(each.op.name))
            outputs = [new[value] for value in each.outputs]
            for output in outputs:
                output.lod = tuple(new.get(level, level) for level in output.lod)
            copies.append(dataclasses.replace(substitute(each, new), outputs=outputs))
        return copies

    for_test = None if code.for_test is None else copied(code.for_test)
    builder.emit_group("replay", copied(code.instructions), for_test)
    return new
