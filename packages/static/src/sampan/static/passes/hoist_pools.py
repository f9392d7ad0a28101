"""Averages pixels before a pointwise convolution and not after it, so that it has fewer."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from sampan.core import DType
from sampan.core.ops.nn.conv import convolution
from sampan.core.ops.nn.pool import avg_pool
from sampan.static.ir.graph import Graph, Instruction, Value
from sampan.static.passes.rewriter import Uses, rewrite
from sampan.static.passes.shape_env import ShapeEnv


def _is_pointwise(each: Instruction) -> bool:
    if each.op is not convolution or each.outputs[0].spec.dtype is not DType.FLOAT32:
        return False
    args = each.args
    return set(args.weight.shape[2:]) == set(args.stride) == {1} and not any(args.padding or ())


def _is_plain_average(each: Instruction) -> bool:
    """Return whether it is a pool whose weights add up to 1, so that it keeps a bias."""
    if each.op is not avg_pool or each.args.ceil_mode or each.args.divisor is not None:
        return False
    return each.args.padding is not None and not any(each.args.padding)


def _hoist(instructions: Sequence[Instruction], uses: Uses, sizes: ShapeEnv) -> list[Instruction]:
    pointwise: dict[Value, Instruction] = {}
    replaced: dict[Instruction, list[Instruction]] = {}
    for each in instructions:
        if _is_pointwise(each) and uses[each.outputs[0]] == 1:
            pointwise[each.outputs[0]] = each
        elif _is_plain_average(each) and (conv := pointwise.get(each.args.x)):
            pool = sizes.call(avg_pool, each.with_args(x=conv.args.x).arguments, each.location)
            moved = dataclasses.replace(conv.with_args(x=pool.outputs[0]), outputs=each.outputs)
            replaced |= {conv: [], each: [pool, moved]}
    return [new for each in instructions for new in replaced.get(each, [each])]


def hoist_pools(graph: Graph, sizes: ShapeEnv) -> Graph:
    """Exchange each pointwise convolution with an average pool that alone reads it."""
    has_pool = any(each.op is avg_pool for each in graph.instructions)
    return rewrite(graph, _hoist, sizes) if has_pool else graph
