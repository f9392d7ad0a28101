"""Dead code elimination (DCE)."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

from sampan.core.dispatch.op import Op
from sampan.static.ir.effects import has_effects
from sampan.static.ir.graph import Graph, Instruction, Value

__all__ = ["dce", "dce_rule", "prune", "prune_deep"]

Rule: TypeAlias = Callable[[Instruction, list[int]], Instruction]
_rules: dict[Op[Any], Rule] = {}


def dce_rule(op: Op[Any]) -> Callable[[Rule], Rule]:
    """Register how to narrow a call of an op with subgraphs to the outputs at some positions."""
    return lambda rule: _rules.setdefault(op, rule)


def dce(graph: Graph) -> Graph:
    """Drop the instructions that have no effects, and whose outputs nothing needs."""
    needed, kept = set(graph.outputs), []
    for instruction in reversed(graph.instructions):
        if not needed.isdisjoint(instruction.outputs) or has_effects(instruction):
            kept.append(instruction)
            needed.update(instruction.reads())
    return Graph(graph.inputs, kept[::-1], graph.outputs)


def prune(
    instructions: Sequence[Instruction],
    outputs: Iterable[Value],
    given: Iterable[Value] = (),
    narrow: Callable[[Instruction, set[Value]], Instruction] = lambda instruction, _: instruction,
) -> list[Instruction]:
    """Return the instructions that change state, or that ``outputs`` need besides ``given``.

    ``narrow`` may replace an instruction with one that gives only the Values that are needed.
    """
    supplied, kept = set(given), []
    made = {value for instruction in instructions for value in instruction.outputs}
    needed = set(outputs) - supplied
    for instruction in reversed(instructions):
        edits = any(value in needed or value not in made for value in instruction.mutates())
        if edits or not needed.isdisjoint(instruction.outputs):
            kept.append(narrow(instruction, needed))
            needed.update([value for value in kept[-1].reads() if value not in supplied])
    return kept[::-1]


def prune_deep(instructions: Sequence[Instruction], outputs: Iterable[Value]) -> list[Instruction]:
    """Like `prune`, and also drop the results of branches and loops that nothing needs."""
    return prune(instructions, outputs, narrow=_narrow)


def _narrow(instruction: Instruction, needed: set[Value]) -> Instruction:
    if (rule := _rules.get(instruction.op)) is None:
        return instruction
    return rule(instruction, [at for at, v in enumerate(instruction.outputs) if v in needed])
