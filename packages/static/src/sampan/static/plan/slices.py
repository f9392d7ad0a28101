"""Joins the gradients of the slices that a tensor was cut into.

Each ``x[:, t]`` of a loop over time has a gradient as large as ``x``, nearly all zeros. Adding
those up takes time in the square of the length, and joining the parts gives the same sum.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from sampan.core.dispatch import registered_ops
from sampan.static.graph import Graph, Instruction, Value
from sampan.static.plan.kinds import constant, zeros
from sampan.static.plan.rewriting import Uses, call, remove_unused, rewrite
from sampan.static.plan.sums import find_sums


class _Part(NamedTuple):
    start: int
    stop: int
    axis: int
    term: Value
    values: Value


def _as_part(instruction: Instruction) -> _Part | None:
    """Describe the gradient of a slice that takes adjacent elements of one axis, and the rest."""
    values, like, *bounds = instruction.arguments
    found = []
    for axis, (size, start, stop, step) in enumerate(zip(like.spec.shape, *bounds, strict=True)):
        taken = range(size)[start:stop:step] if step else range(start % size, start % size + 1)
        if not taken or taken.step != 1:
            return None
        if len(taken) < size:
            found.append(_Part(taken.start, taken.stop, axis, instruction.outputs[0], values))
    return found[0] if len(found) == 1 else None


def _disjoint(parts: Sequence[_Part]) -> list[_Part]:
    """Return, in order, parts along one axis that do not overlap."""
    chosen: list[_Part] = []
    for part in sorted(parts, key=lambda part: part.start):
        if not chosen or (part.axis == chosen[-1].axis and part.start >= chosen[-1].stop):
            chosen.append(part)
    return chosen


def _join(parts: Sequence[_Part], total: Instruction) -> list[Instruction]:
    """Return instructions, of which the last gives the sum of the parts' terms."""
    ops, spec, axis = registered_ops(), total.outputs[0].spec, parts[0].axis
    result, pieces, done = [], [], 0

    def shape(length: int) -> tuple[int, ...]:
        return (*spec.shape[:axis], length, *spec.shape[axis + 1 :])

    for part in parts:
        if part.start > done:
            pieces.append(constant(zeros(shape(part.start - done), spec.dtype)))
        arguments = [part.values, shape(part.stop - part.start)]
        result.append(call(ops["reshape"], arguments, total.location))
        pieces.append(result[-1].outputs[0])
        done = part.stop
    if done < spec.shape[axis]:
        pieces.append(constant(zeros(shape(spec.shape[axis] - done), spec.dtype)))
    return [*result, call(ops["concat"], [pieces, axis], total.location)]


def _fuse(instructions: Sequence[Instruction], uses: Uses) -> Sequence[Instruction]:
    gradients = (each for each in instructions if each.op.name == "slice_grad")
    parts = {part.term: part for part in map(_as_part, gradients) if part and uses[part.term] == 1}
    if len(parts) < 2:
        return instructions
    sums, result = find_sums(instructions, uses), []
    for each in instructions:
        terms = sums.get(each.outputs[0], []) if each.outputs else []
        chosen = _disjoint([parts[term] for term in terms if term in parts])
        if len(chosen) < 2:
            result.append(each)
            continue
        result += _join(chosen, each)
        joined = {part.term for part in chosen}
        for term in terms:
            if term not in joined:
                result.append(call(each.op, [result[-1].outputs[0], term], each.location))
        last = result.pop()
        result.append(Instruction(last.op, last.arguments, each.outputs, False, last.location))
    return result


def fuse_slices(graph: Graph) -> Graph:
    """Replace each sum of the gradients of disjoint slices with a concatenation."""
    return remove_unused(rewrite(graph, _fuse))
