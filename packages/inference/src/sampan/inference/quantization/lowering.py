"""Lowers the simulated quantization in a graph with constant weights to integer kernels.

A product whose operands are both levels, dequantized or not, becomes an int8 op. That takes over
the instructions that alone read its result, up to the next quantization, so a chain of layers
passes int8 along. What else reads levels gets them as floats.
"""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Callable, Iterable
from typing import Any

from sampan.core import DType, Tensor, no_grad, ops
from sampan.core.dispatch.modes import using_mode
from sampan.core.dispatch.op import Op
from sampan.core.dispatch.shape_inference import Spec
from sampan.core.dispatch.traits import Trait
from sampan.core.ops.copy import cast_op
from sampan.core.ops.matmul import linear_op
from sampan.core.ops.nn.activation import gelu_op, hardswish, hardtanh, relu, sigmoid, silu
from sampan.core.ops.nn.norm import channel_shape
from sampan.core.ops.shape import transpose_op
from sampan.inference.quantization.products import Product, as_product
from sampan.nn.ops.int8 import int8_convolution, int8_linear, int8_quantize
from sampan.nn.ops.quantization import dequantize, max_level, quantize
from sampan.static.ir.constants import constant
from sampan.static.ir.effects import find_mutated
from sampan.static.ir.graph import Graph, Instruction, Location, Value
from sampan.static.passes.constant_folding import fold_constants
from sampan.static.passes.dce import prune
from sampan.static.passes.fold_batch_norm import channel_map

_TO_NHWC, _TO_NCHW = (0, 2, 3, 1), (0, 3, 1, 2)


@dataclasses.dataclass(frozen=True)
class _Affine:
    """``x * scale + shift``, with one number or one for each channel."""

    scale: Any = 1.0
    shift: Any = 0.0

    def then(self, other: _Affine) -> _Affine:
        return _Affine(self.scale * other.scale, self.shift * other.scale + other.shift)

    def values(self, channels: int = 1) -> list[Value]:
        zeros = ops.zeros([channels], DType.FLOAT32) + 0 * self.scale + 0 * self.shift
        return [constant(zeros + part) for part in (self.scale, self.shift)]


def _affine(instruction: Instruction, x: Value, axis: int) -> _Affine | None:
    pair = channel_map(instruction, x, axis)
    if pair is None or not all(ops.isfinite(ops.zeros([1]) + part).all() for part in pair):
        return None
    return _Affine(*pair)


def _step(dequantization: Instruction) -> Tensor | None:
    args = dequantization.args
    scale = args.scale.constant
    return None if scale is None else scale.flatten().astype("float32") / max_level(args.bits)


def _as_multiplication(instruction: Instruction) -> Instruction:
    """Dequantizing an activation by a constant is one, which other passes know how to fuse."""
    if instruction.op is not dequantize or (step := _step(instruction)) is None:
        return instruction
    x, axis = instruction.args.x, instruction.args.axis
    if x.constant is not None or x.spec.dtype is not DType.FLOAT32:
        return instruction
    factor = step.reshape([] if axis is None else channel_shape(x.spec.ndim, axis))
    return dataclasses.replace(instruction, op=ops.multiply, arguments=[x, constant(factor)])


def _quantization(instruction: Instruction) -> tuple[_Affine, str] | None:
    """Return the map to levels and their rounding, if this quantizes to int8 by one constant."""
    args = instruction.args
    if instruction.op is not quantize or args.bits != 8 or args.scale.constant is None:
        return None
    if args.axis is not None or args.x.spec.dtype is not DType.FLOAT32 or not args.x.spec.ndim:
        return None
    scale = args.scale.constant.flatten().astype("float32")
    factor = max_level(8) * (1 / ops.where(scale > 1e-30, scale, 1e-6))
    return _Affine(factor), "even" if args.ties_to_even else "away"


def _activation(instruction: Instruction) -> str | None:
    op, args = instruction.op, instruction.args
    if op is hardtanh:
        return "relu6" if (args.min, args.max) == (0, 6) else None
    if op is gelu_op:
        return None if args.approximate else "gelu"
    return op.name if op in (relu, hardswish, sigmoid, silu) else None


class _Lowering:
    """Builds the new list of instructions."""

    def __init__(self, graph: Graph) -> None:
        self.instructions: list[Instruction] = []
        self._producers = {value: each for each in graph.instructions for value in each.outputs}
        self._readers: dict[Value, list[Instruction]] = collections.defaultdict(list)
        for each in graph.instructions:
            for value in each.reads():
                self._readers[value].append(each)
        self._returned = set(graph.outputs)
        # For a Value that is levels times a number: those levels in int8, and the number.
        self._levels: dict[Value, tuple[Value, Any]] = {}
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
        elif found := _quantization(instruction):
            self._quantize(instruction, *found)
        else:
            self.instructions.append(instruction)
            self._follow_levels(instruction)

    def _emit(self, op: Op[Any], shape: Iterable[Any], dtype: DType, *arguments: Any) -> Value:
        made = Value(op.name, Spec(list(shape), dtype))
        self.instructions.append(Instruction(op, arguments, [made], False, self._location))
        return made

    def _transposed(self, x: Value, order: tuple[int, ...], is_image: bool) -> Value:
        if not is_image:
            return x
        return self._emit(transpose_op, (x.shape[at] for at in order), x.spec.dtype, x, order)

    def _define(self, original: Value, made: Value, is_image: bool) -> None:
        """Let the result of the last instruction, whose channels are last, be ``original``."""
        if made.spec.dtype is DType.INT8:
            self._levels[original] = self._transposed(made, _TO_NCHW, is_image), 1.0
            made = self._emit(cast_op, made.shape, DType.FLOAT32, made, DType.FLOAT32)
        self._transposed(made, _TO_NCHW, is_image)
        self.instructions[-1] = dataclasses.replace(self.instructions[-1], outputs=[original])

    def _follow_levels(self, instruction: Instruction) -> None:
        x = next((value for _, value in instruction.operands()), None)
        if x not in self._levels:
            return
        (levels, step), made = self._levels[x], instruction.outputs
        if instruction.op is ops.multiply:
            factor = instruction.args.y.constant
            if factor is not None and factor.size == 1 and factor.ndim <= x.spec.ndim:
                self._levels[made[0]] = levels, step * factor.flatten()
        elif Trait.RESHAPE in instruction.op.traits:
            others = instruction.arguments[1:]
            view = self._emit(instruction.op, made[0].shape, DType.INT8, levels, *others)
            self._levels[made[0]] = view, step

    def _quantize(self, instruction: Instruction, affine: _Affine, rounding: str) -> None:
        x, (levels,) = instruction.args.x, instruction.outputs
        near = [levels, *(v for each in self._readers[levels] for v in each.outputs)]
        ends = {each.op for value in near for each in self._readers[value]}
        is_image = x.spec.ndim == 4 and ends.isdisjoint([ops.matmul, linear_op])
        while (producer := self._producers.get(x)) and producer not in self._fused:
            source = next((v for v in producer.reads() if v.constant is None), None)
            axis = 1 if is_image else x.spec.ndim - 1
            if not source or not (earlier := _affine(producer, source, axis)):
                break
            x, affine = source, earlier.then(affine)
        x = self._transposed(x, _TO_NHWC, is_image)
        made = self._emit(int8_quantize, x.shape, DType.INT8, x, *affine.values(), rounding)
        self._define(levels, made, is_image)

    def _weight(self, product: Product) -> tuple[Tensor, Any] | None:
        """Return a weight's int8 levels with its outputs first, and the step of each output."""
        weight, step = product.weight, None
        producer = self._producers.get(weight)
        while producer and Trait.RESHAPE in producer.op.traits:
            if (source := producer.arguments[0]).shape != weight.shape:
                return None
            weight, producer = source, self._producers.get(source)
        if producer and producer.op is dequantize:
            weight, step = producer.args.x, _step(producer)
            if step is None or producer.args.axis not in (None, product.output_axis):
                return None
        if weight.constant is None:
            return None
        floats = weight.constant.astype("float32")
        levels = floats.clip(-128, 127).astype("int8")
        if not ops.equal_all(levels.astype("float32"), floats):
            return None
        return (levels.T.contiguous() if product.output_axis else levels), step

    def _fuse(self, product: Product) -> None:
        if product.x not in self._levels or not product.is_faster_in_int8():
            return
        if (found := self._weight(product)) is None:
            return
        (x, x_step), (weight, weight_step) = self._levels[product.x], found
        last, is_image = product.instruction, product.is_convolution

        def take(match: Callable[[Instruction, Value], Any]) -> Any:
            """Take over the only reader of the result so far, if ``match`` finds something."""
            nonlocal last
            readers = self._readers[result := last.outputs[0]]
            if len(readers) != 1 or result in self._returned or readers[0] in self._fused:
                return None
            if (matched := match(readers[0], result)) is not None:
                self._fused[last], last = None, readers[0]
            return matched

        def take_affine(start: _Affine) -> _Affine:
            while later := take(lambda each, y: _affine(each, y, product.channel_axis)):
                start = start.then(later)
            return start

        step = x_step if weight_step is None else x_step * weight_step
        first = take_affine(_Affine(step, product.bias.constant if product.bias else 0.0))
        residual, activation = take(_residual), take(lambda each, _: _activation(each)) or ""
        second = take_affine(identity := _Affine())
        to_levels, rounding = take(lambda each, _: _quantization(each)) or (None, "")
        second = second.then(to_levels) if to_levels else second

        def emit() -> None:
            channels, (result,) = weight.shape[0], last.outputs
            added = residual and self._transposed(residual, _TO_NHWC, is_image)
            arguments: list[Any] = [self._transposed(x, _TO_NHWC, is_image), constant(weight)]
            arguments += *first.values(channels), added
            arguments += [None, None] if second is identity else second.values(channels)
            arguments += activation, rounding
            op, shape = int8_linear, result.shape
            if is_image:
                args = product.instruction.args
                arguments += args.stride, args.padding, args.dilation, args.groups
                op, shape = int8_convolution, tuple(shape[at] for at in _TO_NHWC)
            made = self._emit(op, shape, DType.INT8 if rounding else DType.FLOAT32, *arguments)
            self._define(result, made, is_image)

        self._fused[last] = emit


def _residual(instruction: Instruction, result: Value) -> Value | None:
    """Return what an addition adds to ``result``, if that is sure to have its shape."""
    if instruction.op is not ops.add:
        return None
    (other,) = (value for value in instruction.reads() if value is not result)
    return other if other.shape == result.shape and other.spec.dtype is DType.FLOAT32 else None


def lower_to_int8(graph: Graph) -> Graph:
    """Return a graph for the CPU that runs its quantized layers on integer kernels."""
    code = graph.instructions
    if not any(each.op is quantize for each in code) or find_mutated(code):
        return graph
    with using_mode(None), no_grad():
        # Folding a weight's dequantization would lose its levels.
        kept = {each.outputs[0]: each.outputs[0] for each in code if each.op is dequantize}
        graph = fold_constants(graph, kept)
        code = list(map(_as_multiplication, graph.instructions))
        lowering = _Lowering(Graph(graph.inputs, code, graph.outputs))
        for instruction in code:
            lowering.add(instruction)
    return Graph(graph.inputs, prune(lowering.instructions, graph.outputs), graph.outputs)
