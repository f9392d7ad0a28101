"""Joins the gradients of the slices that a tensor was cut into.

Each ``x[:, t]`` of a loop over time has a gradient as large as ``x``, nearly all zeros. Adding
those up takes time in the square of the length, and joining the parts gives the same sum.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from sampan.core.ops.concat_split import concat_op
from sampan.core.ops.indexing import WHOLE_AXIS, slice_grad_op
from sampan.core.ops.shape import reshape_like
from sampan.core.symbolic import is_known
from sampan.static.ir.graph import Graph, Instruction, Value
from sampan.static.passes.batch_matmul_grad import find_sums
from sampan.static.passes.rewriter import Uses, rewrite
from sampan.static.passes.shape_env import ShapeEnv


class _Part(NamedTuple):
    start: int
    stop: int
    axis: int
    term: Value
    values: Value


def _as_part(instruction: Instruction) -> _Part | None:
    """Describe the gradient of a slice that takes adjacent elements of one axis, and the rest."""
    args, found = instruction.args, []
    axes = zip(args.like.shape, args.starts, args.stops, args.steps, strict=True)
    for axis, (size, start, stop, step) in enumerate(axes):
        if (start, stop, step) == WHOLE_AXIS:
            continue
        if not is_known(size, start, stop, step):
            return None
        taken = range(size)[start:stop:step] if step else range(start % size, start % size + 1)
        if not taken or taken.step != 1:
            return None
        if len(taken) < size:
            found.append(_Part(taken.start, taken.stop, axis, instruction.outputs[0], args.part))
    return found[0] if len(found) == 1 else None


def _disjoint(parts: Sequence[_Part]) -> list[_Part]:
    """Return, in order, parts along one axis that do not overlap."""
    chosen: list[_Part] = []
    for part in sorted(parts, key=lambda part: part.start):
        if not chosen or (part.axis == chosen[-1].axis and part.start >= chosen[-1].stop):
            chosen.append(part)
    return chosen


def _join(parts: Sequence[_Part], total: Instruction, sizes: ShapeEnv) -> list[Instruction]:
    """Return instructions, of which the last gives the sum of the parts' terms."""
    whole, axis = total.outputs[0], parts[0].axis
    result, pieces, done = [], [], 0

    def zeros(length: int) -> Value:
        shape = (*whole.shape[:axis], length, *whole.shape[axis + 1 :])
        return sizes.zeros(shape, whole.spec.dtype)

    for part in parts:
        if part.start > done:
            pieces.append(zeros(part.start - done))
        arguments = [part.values, zeros(part.stop - part.start)]
        result.append(sizes.call(reshape_like, arguments, total.location))
        pieces.append(result[-1].outputs[0])
        done = part.stop
    if done < (length := sizes.example(whole.shape[axis])):
        pieces.append(zeros(length - done))
    return [*result, sizes.call(concat_op, [pieces, axis], total.location)]


def _fuse(
    instructions: Sequence[Instruction], uses: Uses, sizes: ShapeEnv
) -> Sequence[Instruction]:
    gradients = (each for each in instructions if each.op is slice_grad_op)
    parts = {part.term: part for part in map(_as_part, gradients) if part and uses[part.term] == 1}
    if len(parts) < 2:
        return instructions
    sums, result = find_sums(instructions, uses, sizes), []
    for each in instructions:
        terms = sums.get(each.outputs[0], []) if each.outputs else []
        chosen = _disjoint([parts[term] for term in terms if term in parts])
        if len(chosen) < 2:
            result.append(each)
            continue
        result += _join(chosen, each, sizes)
        joined = {part.term for part in chosen}
        for term in terms:
            if term not in joined:
                result.append(sizes.call(each.op, [result[-1].outputs[0], term], each.location))
        last = result.pop()
        result.append(Instruction(last.op, last.arguments, each.outputs, False, last.location))
    return result


def fuse_slice_grad(graph: Graph, sizes: ShapeEnv) -> Graph:
    """Replace each sum of the gradients of disjoint slices with a concatenation."""
    return rewrite(graph, _fuse, sizes)
