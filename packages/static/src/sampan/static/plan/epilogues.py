"""Moves a bias and an activation into the matrix product before them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sampan.core.dispatch import Op
from sampan.core.ops.matrix import _activated_linear, _linear
from sampan.static.graph import Graph, Instruction, Value
from sampan.static.plan.kinds import Kind, is_native
from sampan.static.plan.rewriting import Uses, rewrite


def _as_linear(instruction: Instruction) -> Sequence[Any] | None:
    """Return the arguments of `linear` that the instruction amounts to."""
    if instruction.op is _linear:
        return instruction.arguments if is_native(instruction) else None
    if instruction.op.name != "matmul":
        return None
    x, y, *transposes = instruction.arguments
    is_plain = y.spec.ndim == 2 and not any(transposes) and is_native(instruction)
    return (x, y, None) if is_plain else None


def _absorb(
    instruction: Instruction, product: Value, linear: Sequence[Any]
) -> tuple[Op[Any], list[Any]] | None:
    """Return one call for ``linear``, which gives ``product``, followed by ``instruction``."""
    name, arguments = instruction.op.name, instruction.arguments
    x, weight, bias = linear
    if name == "relu" or (name == "gelu" and not arguments[1]):
        return _activated_linear, [*linear, name]
    if name == "add" and bias is None and is_native(instruction, Kind.ELEMENTWISE):
        bias = arguments[1] if arguments[0] is product else arguments[0]
        if bias.spec.shape == weight.spec.shape[1:]:
            return _linear, [x, weight, bias]
    return None


def _fuse(instructions: Sequence[Instruction], uses: Uses) -> list[Instruction]:
    products: dict[Value, tuple[Instruction, Sequence[Any]]] = {}
    kept: dict[Instruction, None] = {}
    for each in instructions:
        fused = each
        for value in [value for _, value in each.operands() if value in products]:
            producer, linear = products[value]
            if absorbed := _absorb(each, value, linear):
                del kept[producer]
                fused = Instruction(*absorbed, each.outputs, False, producer.location)
                break
        kept[fused] = None
        if (arguments := _as_linear(fused)) and uses[fused.outputs[0]] == 1:
            products[fused.outputs[0]] = fused, arguments
    return list(kept)


def fuse_epilogues(graph: Graph) -> Graph:
    """Fuse each product with the bias and the activation that alone read it."""
    return rewrite(graph, _fuse)
