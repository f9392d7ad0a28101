"""Applies a local rewrite to each segment of a graph."""

from __future__ import annotations

import collections
from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

from sampan.static.ir.effects import segments
from sampan.static.ir.graph import Graph, Instruction, Value
from sampan.static.passes.shape_env import ShapeEnv

Uses: TypeAlias = Mapping[Value, int]
"""How many times each Value is read or returned."""


def rewrite(
    graph: Graph,
    function: Callable[[Sequence[Instruction], Uses, ShapeEnv], Sequence[Instruction]],
    sizes: ShapeEnv,
) -> Graph:
    """Apply ``function`` to each of the graph's `segments`."""
    uses = collections.Counter([v for each in graph.instructions for v in each.reads()])
    uses.update(graph.outputs)
    parts = (function(segment, uses, sizes) for segment in segments(graph.instructions))
    return Graph(graph.inputs, [each for part in parts for each in part], graph.outputs)
