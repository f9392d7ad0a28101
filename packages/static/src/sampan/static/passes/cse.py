"""Common subexpression elimination (CSE)."""

from __future__ import annotations

import collections
import math
from collections.abc import Hashable, Sequence

from sampan.core.dispatch.traits import Trait
from sampan.static.ir.effects import Mutated, has_effects
from sampan.static.ir.graph import Graph, Value, substitute
from sampan.static.passes.shape_env import as_key

# Constants with more elements are equal only if they are the same tensor.
_MAX_COMPARED = 16


def cse(graph: Graph, mutated: Mutated) -> Graph:
    """Replace each instruction that repeats an earlier one with that one's outputs."""
    merged: dict[Value, Value] = {}
    seen: dict[Hashable, Sequence[Value]] = {}
    writes: collections.Counter[Value] = collections.Counter()

    def identity(value: Value) -> Hashable:
        if value.constant is None:
            return (value, writes[mutated[value]]) if value in mutated else value
        if math.prod(value.spec.shape) > _MAX_COMPARED:
            return id(value.constant)
        return value.spec.dtype, value.constant._shape, value.constant._array().tobytes()

    kept = []
    for each in graph.instructions:
        op = each.op
        is_stale = merged and not merged.keys().isdisjoint(each.reads())
        instruction = substitute(each, merged) if is_stale else each
        if has_effects(instruction):
            writes.update(mutated[value] for value in instruction.mutates())
        elif Trait.BARRIER not in op.traits and mutated.keys().isdisjoint(each.outputs):
            attributes = as_key([each.arguments[at] for at in op.attribute_positions])
            operands = tuple([(at, identity(value)) for at, value in instruction.operands()])
            earlier = seen.setdefault((op, attributes, operands), each.outputs)
            if earlier is not each.outputs:
                merged.update(zip(each.outputs, earlier, strict=True))
                continue
        kept.append(instruction)
    return Graph(graph.inputs, kept, [merged.get(value, value) for value in graph.outputs])
