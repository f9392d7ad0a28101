"""Fuses additions, activations and scales into the epilogue of a GEMM or a convolution."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

from sampan.core import ops
from sampan.core.dispatch.op import Op
from sampan.core.ops.binary import scale_op
from sampan.core.ops.fused.nhwc import convolution_last
from sampan.core.ops.matmul import activated_linear_op, linear_op
from sampan.core.ops.nn.activation import gelu_op, hardtanh, relu
from sampan.static.ir.graph import Graph, Instruction, Value, in_order
from sampan.static.passes.rewriter import Uses, rewrite
from sampan.static.passes.shape_env import KernelKind, ShapeEnv

_Named: TypeAlias = dict[str, Any]

# Scales and shifts are combined only while they are far from the limits of float32.
_MAX_FACTOR = 1e12


def _as_gemm(instruction: Instruction, sizes: ShapeEnv) -> _Named | None:
    """Return the arguments of `linear` or `convolution_last`, if more can be fused into it."""
    op = instruction.op
    if op is convolution_last:
        return vars(instruction.args)
    if any(value.spec.dtype.is_half for value in instruction.outputs):
        return None  # Its kernel has no epilogue.
    if op is linear_op:
        return vars(instruction.args) if sizes.is_native(instruction) else None
    if op is not ops.matmul:
        return None
    args = instruction.args
    is_plain = args.y.spec.ndim == 2 and not (args.transpose_x or args.transpose_y)
    linear = {"x": args.x, "weight": args.y, "bias": None}
    return linear if is_plain and sizes.is_native(instruction) else None


def _into_linear(
    instruction: Instruction, product: Value, linear: _Named, sizes: ShapeEnv
) -> tuple[Op[Any], _Named] | None:
    """Return one call for ``linear``, which gives ``product``, followed by ``instruction``."""
    op, args = instruction.op, instruction.args
    if op is relu or (op is gelu_op and not args.approximate):
        return activated_linear_op, linear | {"activation": op.name}
    if (
        op is ops.add
        and linear["bias"] is None
        and sizes.is_native(instruction, KernelKind.ELEMENTWISE)
    ):
        bias = args.y if args.x is product else args.x
        if sizes.same_shape(bias.shape, linear["weight"].shape[1:]):
            return linear_op, linear | {"bias": bias}
    return None


def _scalar_map(instruction: Instruction, x: Value) -> tuple[float, float] | None:
    """Return a scale and a shift for all of ``x``, if they are what the instruction applies."""
    op = instruction.op
    if op is not scale_op and op is not ops.multiply and op is not ops.add:
        return None
    numbers = [
        float(value.constant.item())
        for value in instruction.arguments
        if value.constant is not None and value.constant.size == 1
    ]
    result = instruction.outputs[0].spec
    if len(numbers) != len(op.parameters) - 1 or (result.ndim, result.dtype) != (4, x.spec.dtype):
        return None
    if op is scale_op:
        return (numbers[0], numbers[1]) if instruction.args.x is x else None
    return (numbers[0], 0.0) if op is ops.multiply else (1.0, numbers[0])


def _into_convolution(
    instruction: Instruction, product: Value, conv: _Named, sizes: ShapeEnv
) -> tuple[Op[Any], _Named] | None:
    """Do as `_into_linear`, for the arguments of `convolution_last`."""
    if pair := _scalar_map(instruction, product):
        scale, shift = conv["scale"] * pair[0], conv["shift"] * pair[0] + pair[1]
        is_moderate = 1 / _MAX_FACTOR < abs(scale) < _MAX_FACTOR and abs(shift) < _MAX_FACTOR
        return (convolution_last, conv | {"scale": scale, "shift": shift}) if is_moderate else None
    if conv["activation"] or (conv["scale"], conv["shift"]) != (1, 0):
        return None
    if instruction.op is hardtanh and (instruction.args.min, instruction.args.max) == (0, 6):
        return convolution_last, conv | {"activation": "relu6"}
    if instruction.op is gelu_op and not instruction.args.approximate:
        return convolution_last, conv | {"activation": "gelu"}
    if not sizes.is_native(instruction, KernelKind.ELEMENTWISE):
        return None
    op, others = instruction.op, [v for v in instruction.arguments if v is not product]
    if not others:
        return convolution_last, conv | {"activation": op.name}
    is_residual = op is ops.add and conv["residual"] is None
    if is_residual and sizes.same_shape(others[0].shape, product.shape):
        return convolution_last, conv | {"residual": others[0]}
    return None


def _fuse(instructions: Sequence[Instruction], uses: Uses, sizes: ShapeEnv) -> list[Instruction]:
    products: dict[Value, tuple[Instruction, _Named]] = {}
    kept: dict[Instruction, None] = {}
    for each in instructions:
        fused = each
        for value in [value for _, value in each.operands() if value in products]:
            producer, given = products[value]
            absorb = _into_convolution if producer.op is convolution_last else _into_linear
            if absorbed := absorb(each, value, given, sizes):
                del kept[producer]
                op, named = absorbed
                fused = Instruction(op, in_order(op, named), each.outputs, False, producer.location)
                break
        kept[fused] = None
        if (arguments := _as_gemm(fused, sizes)) and uses[fused.outputs[0]] == 1:
            products[fused.outputs[0]] = fused, arguments
    return list(kept)


def fuse_epilogue(graph: Graph, sizes: ShapeEnv) -> Graph:
    """Fuse each product with the addition and the activation that alone read it."""
    return rewrite(graph, _fuse, sizes)
