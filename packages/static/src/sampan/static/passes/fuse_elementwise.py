"""Fuses connected elementwise instructions of one shape into a chain, which is one kernel."""

from __future__ import annotations

import collections
from collections.abc import Sequence

from sampan.core.ops.fused.elementwise import MAX_LINKS, elementwise_chain, encode_chain
from sampan.static.ir.graph import Graph, Instruction, Value
from sampan.static.passes.rewriter import Uses, rewrite
from sampan.static.passes.shape_env import KernelKind, ShapeEnv


def _as_one(links: Sequence[Instruction], uses: Uses) -> Instruction:
    if len(links) == 1:
        return links[0]
    made = [link.outputs[0] for link in links]
    reads = collections.Counter(value for link in links for value in link.arguments)
    inputs, names, code = encode_chain({x.outputs[0]: (x.op, x.arguments) for x in links})
    results = tuple(at for at, value in enumerate(made) if uses[value] > reads[value])
    arguments = [inputs, names, code, results]
    outputs = [made[at] for at in results]
    return Instruction(elementwise_chain, arguments, outputs, True, links[0].location)


def _fuse(instructions: Sequence[Instruction], uses: Uses, sizes: ShapeEnv) -> list[Instruction]:
    """Defer each elementwise instruction, until one that cannot join its chain reads it."""
    result: list[Instruction] = []
    waiting: dict[Value, tuple[Instruction, ...]] = {}

    def take(value: Value) -> tuple[Instruction, ...]:
        chain = waiting[value]
        for link in chain:
            del waiting[link.outputs[0]]
        return chain

    for each in instructions:
        is_link = sizes.is_native(each, KernelKind.ELEMENTWISE)
        links: tuple[Instruction, ...] = ()
        for _, value in each.operands():
            if value not in waiting:
                continue
            chain = take(value)
            fits = is_link and sizes.same_shape(value.shape, each.outputs[0].shape)
            if fits and len(links) + len(chain) < MAX_LINKS:
                links += chain
            else:
                result.append(_as_one(chain, uses))
        if is_link:
            links += (each,)
            waiting.update((link.outputs[0], links) for link in links)
        else:
            result.append(each)
    return result + [_as_one(chain, uses) for chain in dict.fromkeys(waiting.values())]


def fuse_elementwise(graph: Graph, sizes: ShapeEnv) -> Graph:
    """Replace elementwise instructions with `elementwise_chain`. None of them may be unused."""
    return rewrite(graph, _fuse, sizes)
