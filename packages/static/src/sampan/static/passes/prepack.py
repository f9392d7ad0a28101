"""Prepacks weights: a GEMM kernel keeps its packed copy of a tensor that `sealed` returned."""

from __future__ import annotations

import collections
import math
from collections.abc import Sequence

from sampan.core.dispatch.traits import Trait
from sampan.core.ops.copy import sealed
from sampan.core.ops.nn.conv import convolution
from sampan.static.ir.constants import constant
from sampan.static.ir.effects import Mutated
from sampan.static.ir.graph import Graph, Instruction, Value
from sampan.static.passes.rewriter import Uses, rewrite
from sampan.static.passes.shape_env import ShapeEnv

# A smaller weight is read where it lies. With more rows, packing is a few hundredths of the work,
# which is not worth the memory of a copy.
_MIN_ELEMENTS, _MAX_ROWS = 8192, 128


def weight_of(instruction: Instruction) -> Value | None:
    """Return the operand that the instruction's kernel packs, if it is a GEMM."""
    if Trait.GEMM not in instruction.op.traits:
        return None
    _, (_, weight), *_ = instruction.operands()
    return weight


def _with_weight(gemm: Instruction, weight: Value) -> Instruction:
    _, second, *_ = gemm.op.parameters
    return gemm.with_args(**{second.name: weight})


def _packing(instruction: Instruction, sizes: ShapeEnv) -> tuple[Value, bool] | None:
    """Return the weight that a GEMM spends much of its time packing, and if it is transposed."""
    if (weight := weight_of(instruction)) is None:
        return None
    rows = math.prod(sizes.example_shape(instruction.outputs[0])[:-1])
    if weight.constant is not None or weight.spec.ndim != 2 or rows > _MAX_ROWS:
        return None
    is_transposed = bool(getattr(instruction.args, "transpose_y", False))
    is_large = math.prod(sizes.example_shape(weight)) > _MIN_ELEMENTS
    return (weight, is_transposed) if is_large else None


def _share(instructions: Sequence[Instruction], _: Uses, sizes: ShapeEnv) -> list[Instruction]:
    packings = [_packing(each, sizes) for each in instructions]
    counts = collections.Counter(packings)
    packed: dict[tuple[Value, bool], Value] = {}
    result = []
    for each, packing in zip(instructions, packings, strict=True):
        if packing is None or counts[packing] < 3:
            result.append(each)
            continue
        if packing not in packed:
            result.append(sizes.call(sealed, [packing[0]], each.location))
            packed[packing] = result[-1].outputs[0]
        result.append(_with_weight(each, packed[packing]))
    return result


def prepack_shared(graph: Graph, sizes: ShapeEnv) -> Graph:
    """Pack once each weight that several GEMMs read with no write between, as an RNN's do."""
    return rewrite(graph, _share, sizes)


def prepack_constants(graph: Graph, mutated: Mutated) -> Graph:
    """Pack each constant weight once, for every plan and every run."""
    packed: dict[int, Value] = {}
    result = list(graph.instructions)
    for position, each in enumerate(graph.instructions):
        weight = weight_of(each)
        if weight is None or (tensor := weight.constant) is None or weight in mutated:
            continue
        if id(tensor) not in packed:
            dense = tensor.contiguous() if each.op is convolution else tensor
            packed[id(tensor)] = constant(sealed(dense))
        result[position] = _with_weight(each, packed[id(tensor)])
    return Graph(graph.inputs, result, graph.outputs)
