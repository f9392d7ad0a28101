"""Moves an addition and an activation into the matrix product or convolution before them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sampan.core.dispatch.op import Op
from sampan.core.ops.fused.nhwc import convolution_last
from sampan.core.ops.matmul import activated_linear_op, linear_op
from sampan.static.ir.graph import Graph, Instruction, Value
from sampan.static.ir.kinds import Kind
from sampan.static.passes.rewriter import Uses, rewrite
from sampan.static.passes.sizes import Sizes


def _as_product(instruction: Instruction, sizes: Sizes) -> Sequence[Any] | None:
    """Return the arguments of `linear` or `convolution_last`, if more can be fused into it."""
    if instruction.op is convolution_last:
        return None if instruction.arguments[4] else instruction.arguments
    if instruction.op is linear_op:
        return instruction.arguments if sizes.is_native(instruction) else None
    if instruction.op.name != "matmul":
        return None
    x, y, *transposes = instruction.arguments
    is_plain = y.spec.ndim == 2 and not any(transposes) and sizes.is_native(instruction)
    return (x, y, None) if is_plain else None


def _into_linear(
    instruction: Instruction, product: Value, linear: Sequence[Any], sizes: Sizes
) -> tuple[Op[Any], list[Any]] | None:
    """Return one call for ``linear``, which gives ``product``, followed by ``instruction``."""
    name, arguments = instruction.op.name, instruction.arguments
    x, weight, bias = linear
    if name == "relu" or (name == "gelu" and not arguments[1]):
        return activated_linear_op, [*linear, name]
    if name == "add" and bias is None and sizes.is_native(instruction, Kind.ELEMENTWISE):
        bias = arguments[1] if arguments[0] is product else arguments[0]
        if sizes.same_shape(bias.shape, weight.shape[1:]):
            return linear_op, [x, weight, bias]
    return None


def _into_convolution(
    instruction: Instruction, product: Value, convolution: Sequence[Any], sizes: Sizes
) -> tuple[Op[Any], list[Any]] | None:
    """Do as `_into_linear`, for the arguments of `convolution_last`."""
    if not sizes.is_native(instruction, Kind.ELEMENTWISE):
        return None
    x, weight, bias, residual, _, *geometry = convolution
    name, others = instruction.op.name, [v for v in instruction.arguments if v is not product]
    if not others:
        return convolution_last, [x, weight, bias, residual, name, *geometry]
    if name == "add" and residual is None and sizes.same_shape(others[0].shape, product.shape):
        return convolution_last, [x, weight, bias, others[0], "", *geometry]
    return None


def _fuse(instructions: Sequence[Instruction], uses: Uses, sizes: Sizes) -> list[Instruction]:
    products: dict[Value, tuple[Instruction, Sequence[Any]]] = {}
    kept: dict[Instruction, None] = {}
    for each in instructions:
        fused = each
        for value in [value for _, value in each.operands() if value in products]:
            producer, given = products[value]
            absorb = _into_convolution if producer.op is convolution_last else _into_linear
            if absorbed := absorb(each, value, given, sizes):
                del kept[producer]
                fused = Instruction(*absorbed, each.outputs, False, producer.location)
                break
        kept[fused] = None
        if (arguments := _as_product(fused, sizes)) and uses[fused.outputs[0]] == 1:
            products[fused.outputs[0]] = fused, arguments
    return list(kept)


def fuse_epilogues(graph: Graph, sizes: Sizes) -> Graph:
    """Fuse each product with the addition and the activation that alone read it."""
    return rewrite(graph, _fuse, sizes)
