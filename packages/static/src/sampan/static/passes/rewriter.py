"""What the passes share."""

from __future__ import annotations

import collections
from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

from sampan.static.ir.effects import stretches
from sampan.static.ir.graph import Graph, Instruction, Value
from sampan.static.passes.sizes import Sizes

Uses: TypeAlias = Mapping[Value, int]
"""How many times each Value is read or returned."""


def rewrite(
    graph: Graph,
    function: Callable[[Sequence[Instruction], Uses, Sizes], Sequence[Instruction]],
    sizes: Sizes,
) -> Graph:
    """Apply ``function`` to each of the graph's `stretches`."""
    uses = collections.Counter(v for each in graph.instructions for _, v in each.operands())
    uses.update(graph.outputs)
    parts = (function(stretch, uses, sizes) for stretch in stretches(graph.instructions))
    return Graph(graph.inputs, [each for part in parts for each in part], graph.outputs)
