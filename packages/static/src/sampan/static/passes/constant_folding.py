"""Constant folding: computes once what constants alone decide, whatever the inputs' shapes."""

from __future__ import annotations

import contextlib
import math

from sampan.core.dispatch.shape_inference import UNKNOWN
from sampan.core.dispatch.traits import Trait
from sampan.static.ir.constants import evaluate
from sampan.static.ir.effects import Mutated, has_effects, is_opaque
from sampan.static.ir.graph import Graph, Instruction, Value


def _folded(instruction: Instruction) -> list[Value] | None:
    """Return the outputs of an instruction on constants, unless they would take more memory."""
    reads, outputs = instruction.reads(), instruction.outputs
    if any(value.constant is None for value in reads):
        return None
    if has_effects(instruction) or is_opaque(instruction) or Trait.BARRIER in instruction.op.traits:
        return None
    given, made = (sum(math.prod(v.spec.shape) for v in values) for values in (reads, outputs))
    if made > given or any(UNKNOWN in value.spec.shape for value in outputs):
        return None
    # One that fails is left to fail at run time, which tells where it was made.
    with contextlib.suppress(Exception):
        return evaluate(instruction)
    return None


def fold_constants(graph: Graph, mutated: Mutated) -> Graph:
    """Replace the instructions that read only constants with their results."""
    fixed = {*mutated, *(value for each in graph.instructions for value in each.dynamic_ints())}
    folded: dict[Value, Value] = {}
    kept = []
    for each in graph.instructions:
        if folded and not folded.keys().isdisjoint(each.reads()):
            each = each.with_arguments(
                each.op.map_inputs(lambda v, _: folded.get(v, v), each.arguments)
            )
        is_free = not fixed or fixed.isdisjoint([*each.reads(), *each.outputs])
        if is_free and (results := _folded(each)):
            folded.update(zip(each.outputs, results, strict=True))
        else:
            kept.append(each)
    return Graph(graph.inputs, kept, [folded.get(value, value) for value in graph.outputs])
