"""Packs a weight once for all the products that read it, as the steps of a recurrence do."""

from __future__ import annotations

import collections
import dataclasses
import math
from collections.abc import Sequence

from sampan.core.ops.copy import sealed
from sampan.static.ir.graph import Graph, Instruction, Value
from sampan.static.passes.rewriter import Uses, rewrite
from sampan.static.passes.sizes import Sizes

WEIGHTED = frozenset({"matmul", "linear", "activated_linear", "convolution"})
"""The ops whose kernels pack the argument at WEIGHT."""

WEIGHT = 1

# A smaller weight is read where it lies. With more rows, packing is a few hundredths of the work,
# which is not worth the memory of a copy.
_FEWEST_ELEMENTS, _MOST_ROWS = 8192, 128


def _packing(instruction: Instruction, sizes: Sizes) -> tuple[Value, bool] | None:
    """Return the weight that a product spends much of its time packing, and if it is transposed."""
    if instruction.op.name not in WEIGHTED:
        return None
    weight = instruction.arguments[WEIGHT]
    rows = math.prod(sizes.example_shape(instruction.outputs[0])[:-1])
    if weight.constant is not None or weight.spec.ndim != 2 or rows > _MOST_ROWS:
        return None
    is_transposed = instruction.op.name == "matmul" and bool(instruction.arguments[3])
    is_large = math.prod(sizes.example_shape(weight)) > _FEWEST_ELEMENTS
    return (weight, is_transposed) if is_large else None


def _share(instructions: Sequence[Instruction], _: Uses, sizes: Sizes) -> list[Instruction]:
    packings = [_packing(each, sizes) for each in instructions]
    counts = collections.Counter(packings)
    seals: dict[tuple[Value, bool], Value] = {}
    result = []
    for each, packing in zip(instructions, packings, strict=True):
        if packing is None or counts[packing] < 3:
            result.append(each)
            continue
        if packing not in seals:
            result.append(sizes.call(sealed, [packing[0]], each.location))
            seals[packing] = result[-1].outputs[0]
        arguments = list(each.arguments)
        arguments[WEIGHT] = seals[packing]
        result.append(dataclasses.replace(each, arguments=arguments))
    return result


def share_packings(graph: Graph, sizes: Sizes) -> Graph:
    """Seal each weight that several products read with no write between them."""
    return rewrite(graph, _share, sizes)
