"""Lowers the simulated quantization in a graph with constant weights to integer kernels.

A product whose operands are both levels, dequantized or not, becomes an int8 op. That takes over
the instructions that alone read its result, up to the next quantization, so a chain of layers
passes int8 along. What else reads levels gets them as floats. Levels of 9 to 16 bits are int16.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from sampan.core import DType, Tensor, no_grad, ops
from sampan.core.dispatch.modes import using_mode
from sampan.core.dispatch.op import Op
from sampan.core.dispatch.shape_inference import Spec
from sampan.core.dispatch.traits import Trait
from sampan.core.ops.copy import cast_op
from sampan.core.ops.indexing import take_at
from sampan.core.ops.matmul import linear_op
from sampan.core.ops.nn.embedding import embedding
from sampan.core.ops.nn.norm import channel_shape
from sampan.core.ops.shape import transpose_op
from sampan.inference.quantization.patterns import (
    IDENTITY,
    LEVEL_DTYPES,
    Affine,
    Matcher,
    as_affine,
    as_levels,
    as_quantization,
    step_of,
    with_levels_folded,
)
from sampan.inference.quantization.products import Product, as_product
from sampan.inference.quantization.rounding import largest_total
from sampan.nn.ops.int8 import int8_convolution, int8_linear, int8_quantize, int16_quantize
from sampan.nn.ops.quantization import dequantize
from sampan.static.ir.builder import FreezingBuilder
from sampan.static.ir.constants import constant
from sampan.static.ir.graph import Graph, Instruction, Location, Value
from sampan.static.ir.variable import Variable
from sampan.static.passes.dce import prune

_TO_NHWC, _TO_NCHW = (0, 2, 3, 1), (0, 3, 1, 2)


def _as_multiplication(instruction: Instruction) -> Instruction:
    """Dequantizing an activation by a constant is one, which other passes know how to fuse."""
    if instruction.op is not dequantize or (step := step_of(instruction)) is None:
        return instruction
    x, axis = instruction.args.x, instruction.args.axis
    if x.constant is not None or x.spec.dtype is not DType.FLOAT32:
        return instruction
    factor = step.reshape([] if axis is None else channel_shape(x.spec.ndim, axis))
    return dataclasses.replace(instruction, op=ops.multiply, arguments=[x, constant(factor)])


class _Levels(NamedTuple):
    """Integers of so many ``bits``, which count in ``step``."""

    value: Value
    step: Any
    bits: int


def _sums_fit(weight: Tensor, bits: int) -> bool:
    totals = weight.flatten(1).astype("int32").abs().sum(1, "int64")
    return int(totals.max()) <= largest_total(bits)


class _Lowering:
    """Builds the new list of instructions."""

    def __init__(self, graph: Graph) -> None:
        self.instructions: list[Instruction] = []
        self._matcher = Matcher(graph)
        self._levels: dict[Value, _Levels] = {}
        # What an int8 op has taken over. The last of each chain says how to emit that op.
        self._fused: dict[Instruction, Callable[[], None] | None] = {}
        self._location: Location

    def add(self, instruction: Instruction) -> None:
        """Add an instruction, or what replaces it."""
        self._location = instruction.location
        if instruction not in self._fused and (product := as_product(instruction)):
            self._fuse(product)
        if instruction in self._fused:
            if emit := self._fused[instruction]:
                emit()
        elif found := as_quantization(instruction, most_bits=16):
            self._quantize(instruction, *found)
        elif lookup := self._lookup(instruction):
            self.instructions += lookup
        else:
            self.instructions.append(instruction)
            self._follow_levels(instruction)

    def _lookup(self, instruction: Instruction) -> list[Instruction]:
        """Return what dequantizes only the rows that an embedding picks from a table of levels."""
        args = instruction.args
        table = self._matcher.producers.get(args.weight) if instruction.op is embedding else None
        if not table or table.op is not dequantize or table.args.axis not in (None, 0):
            return []
        levels, step = as_levels(table.args.x), step_of(table)
        if levels is None or step is None or args.weight.spec.dtype is not DType.FLOAT32:
            return []
        steps = step.expand([len(levels)]).unsqueeze(1).contiguous()
        with using_mode(builder := FreezingBuilder()):
            # This lookup also checks the ids, and gives zeros for padding.
            factors = embedding(ids := Variable(args.x), steps, args.padding_idx, False)
            ops.multiply(take_at(levels, [ids.astype("int64")], (0,)).astype("float32"), factors)
        *start, last = (
            dataclasses.replace(each, location=self._location) for each in builder.instructions
        )
        return [*start, dataclasses.replace(last, outputs=instruction.outputs)]

    def _emit(self, op: Op[Any], shape: Iterable[Any], dtype: DType, *arguments: Any) -> Value:
        made = Value(op.name, Spec(list(shape), dtype))
        self.instructions.append(Instruction(op, arguments, [made], False, self._location))
        return made

    def _transposed(self, x: Value, order: tuple[int, ...], is_image: bool) -> Value:
        if not is_image:
            return x
        return self._emit(transpose_op, (x.shape[at] for at in order), x.spec.dtype, x, order)

    def _define(self, original: Value, made: Value, is_image: bool, bits: int = 8) -> None:
        """Let the result of the last instruction, whose channels are last, be ``original``."""
        if made.spec.dtype in LEVEL_DTYPES:
            self._levels[original] = _Levels(self._transposed(made, _TO_NCHW, is_image), 1.0, bits)
            made = self._emit(cast_op, made.shape, DType.FLOAT32, made, DType.FLOAT32)
        self._transposed(made, _TO_NCHW, is_image)
        self.instructions[-1] = dataclasses.replace(self.instructions[-1], outputs=[original])

    def _follow_levels(self, instruction: Instruction) -> None:
        x = next((value for _, value in instruction.operands()), None)
        if x not in self._levels:
            return
        (levels, step, bits), made = self._levels[x], instruction.outputs
        if instruction.op is ops.multiply:
            factor = instruction.args.y.constant
            if factor is not None and factor.size == 1 and factor.ndim <= x.spec.ndim:
                self._levels[made[0]] = _Levels(levels, step * factor.flatten(), bits)
        elif Trait.RESHAPE in instruction.op.traits:
            others = instruction.arguments[1:]
            view = self._emit(instruction.op, made[0].shape, levels.spec.dtype, levels, *others)
            self._levels[made[0]] = _Levels(view, step, bits)

    def _quantize(self, instruction: Instruction, affine: Affine, rounding: str) -> None:
        x, (levels,) = instruction.args.x, instruction.outputs
        near = [levels, *(v for each in self._matcher.readers[levels] for v in each.outputs)]
        ends = {each.op for value in near for each in self._matcher.readers[value]}
        is_image = x.spec.ndim == 4 and ends.isdisjoint([ops.matmul, linear_op])
        while (producer := self._matcher.producers.get(x)) and producer not in self._fused:
            source = next((v for v in producer.reads() if v.constant is None), None)
            axis = 1 if is_image else x.spec.ndim - 1
            if not source or not (earlier := as_affine(producer, source, axis)):
                break
            x, affine = source, earlier.then(affine)
        x = self._transposed(x, _TO_NHWC, is_image)
        if (bits := instruction.args.bits) == 8:
            made = self._emit(int8_quantize, x.shape, DType.INT8, x, *affine.values(), rounding)
        else:
            made = self._emit(int16_quantize, x.shape, DType.INT16, x, *affine.values(), bits)
        self._define(levels, made, is_image, bits)

    def _fuse(self, product: Product) -> None:
        if product.x not in self._levels or not product.is_faster_in_int8():
            return
        x, x_step, bits = self._levels[product.x]
        if (found := self._matcher.weight(product, x.spec.dtype)) is None:
            return
        weight, weight_step = found
        if bits > 8 and (product.is_depthwise or not _sums_fit(weight, bits)):
            return
        tail = self._matcher.tail(product, x_step * weight_step, self._fused)
        is_image, rounding = product.is_convolution, tail.rounding
        second = tail.second.then(tail.to_levels) if tail.to_levels else tail.second

        def emit() -> None:
            channels, (result,) = weight.shape[0], tail.instructions[-1].outputs
            added = tail.residual and self._transposed(tail.residual, _TO_NHWC, is_image)
            arguments: list[Any] = [self._transposed(x, _TO_NHWC, is_image), constant(weight)]
            arguments += *tail.first.values(channels), added
            arguments += [None, None] if second is IDENTITY else second.values(channels)
            arguments += tail.activation, rounding
            op, shape = int8_linear, result.shape
            if is_image:
                args = product.instruction.args
                arguments += args.stride, args.padding, args.dilation, args.groups
                op, shape = int8_convolution, tuple(shape[at] for at in _TO_NHWC)
            made = self._emit(op, shape, DType.INT8 if rounding else DType.FLOAT32, *arguments)
            self._define(result, made, is_image)

        self._fused |= dict.fromkeys(tail.instructions) | {tail.instructions[-1]: emit}


def lower_to_int8(graph: Graph) -> Graph:
    """Return a graph for the CPU that runs its quantized layers on integer kernels.

    ``graph`` must edit nothing in place.
    """
    with using_mode(None), no_grad():
        graph = with_levels_folded(graph)
        code = list(map(_as_multiplication, graph.instructions))
        lowering = _Lowering(Graph(graph.inputs, code, graph.outputs))
        for instruction in code:
            lowering.add(instruction)
    return Graph(graph.inputs, prune(lowering.instructions, graph.outputs), graph.outputs)
