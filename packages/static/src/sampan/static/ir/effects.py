"""What limits rewriting: writes, state, and subgraphs that passes cannot see into."""

from __future__ import annotations

import enum
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from sampan.core.dispatch.traits import Trait
from sampan.core.symbolic import Expr
from sampan.static.ir.graph import SCALAR_TYPES, DynamicInt, Instruction, Value

Mutated: TypeAlias = Mapping[Value, Value]
"""Each Value whose memory is written at some point, with the Value that owns that memory."""

_PLAIN = (int, float, complex, str, type(None), enum.Enum, DynamicInt, Expr)


def find_mutated(instructions: Sequence[Instruction]) -> Mutated:
    """Return the Values that are mutated, and all that may be views of the same memory."""
    if not any(each.op.is_mutating for each in instructions):
        return {}
    owners: dict[Value, Value] = {}
    written = set[Value]()
    for instruction in instructions:
        if Trait.VIEW in instruction.op.traits:
            _, viewed = next(instruction.operands())
            owners[instruction.outputs[0]] = owners.get(viewed, viewed)
        written.update(owners.get(value, value) for value in instruction.mutates())
    views = {view: owner for view, owner in owners.items() if owner in written}
    return views | {owner: owner for owner in written}


def _is_plain(attribute: Any) -> bool:
    if isinstance(attribute, (tuple, list)):
        return SCALAR_TYPES.issuperset(map(type, attribute)) or all(map(_is_plain, attribute))
    return isinstance(attribute, _PLAIN)


def is_opaque(instruction: Instruction) -> bool:
    """Return whether an attribute is an object, such as a graph, which could do anything."""
    return not _is_plain([instruction.arguments[at] for at in instruction.op.attribute_positions])


def has_effects(instruction: Instruction) -> bool:
    """Return whether running the instruction does more than give its outputs."""
    return instruction.op.is_stateful or instruction.op.is_mutating or not instruction.outputs


def segments(instructions: Sequence[Instruction]) -> Iterator[Sequence[Instruction]]:
    """Cut instructions into segments within which a pass may defer work.

    A write ends one. So does a barrier, after which holding on to operands would waste the memory
    that recomputing saves.
    """
    start = 0
    for position, instruction in enumerate(instructions):
        if Trait.BARRIER in instruction.op.traits or instruction.mutates():
            yield instructions[start:position]
            yield [instruction]
            start = position + 1
    yield instructions[start:]
