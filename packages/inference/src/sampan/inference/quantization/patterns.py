"""Finds the parts of a quantized layer in a graph: its weight's levels, and what follows it."""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Callable, Container
from typing import Any

from sampan.core import DType, Tensor, ops
from sampan.core.dispatch.traits import Trait
from sampan.core.ops.copy import cast_op
from sampan.core.ops.nn.activation import gelu_op, hardswish, hardtanh, relu, sigmoid, silu
from sampan.inference.quantization.products import Product
from sampan.nn.ops.quantization import dequantize, max_level, quantize
from sampan.static.ir.constants import constant
from sampan.static.ir.graph import Graph, Instruction, Value
from sampan.static.passes.constant_folding import fold_constants
from sampan.static.passes.dce import prune
from sampan.static.passes.fold_batch_norm import channel_map


@dataclasses.dataclass(frozen=True)
class Affine:
    """``x * scale + shift``, with one number or one for each channel."""

    scale: Any = 1.0
    shift: Any = 0.0

    def then(self, other: Affine) -> Affine:
        """Return this map followed by ``other``."""
        return Affine(self.scale * other.scale, self.shift * other.scale + other.shift)

    def values(self, channels: int = 1) -> list[Value]:
        """Return the two as constants of one length, which is at least ``channels``."""
        zeros = ops.zeros([channels], DType.FLOAT32) + 0 * self.scale + 0 * self.shift
        return [constant(zeros + part) for part in (self.scale, self.shift)]


IDENTITY = Affine()
LEVEL_DTYPES = DType.INT8, DType.INT16


def as_affine(instruction: Instruction, x: Value, axis: int) -> Affine | None:
    """Return the finite map that an instruction applies to each channel of ``x``, if any."""
    pair = channel_map(instruction, x, axis)
    if pair is None or not all(ops.isfinite(ops.zeros([1]) + part).all() for part in pair):
        return None
    return Affine(*pair)


def step_of(dequantization: Instruction) -> Tensor | None:
    """Return the gap between levels, if that is constant."""
    args = dequantization.args
    scale = args.scale.constant
    return None if scale is None else scale.flatten().astype("float32") / max_level(args.bits)


def as_levels(weight: Value, dtype: DType = DType.INT8) -> Tensor | None:
    """Return a constant in int8 or int16, if that holds it."""
    if weight.constant is None or weight.spec.dtype is dtype:
        return weight.constant
    floats, high = weight.constant.astype("float32"), max_level(8 if dtype is DType.INT8 else 16)
    levels = floats.clip(-high - 1, high).astype(dtype)
    return levels if ops.equal_all(levels.astype("float32"), floats) else None


def as_quantization(instruction: Instruction, most_bits: int = 8) -> tuple[Affine, str] | None:
    """Return the map to levels and their rounding, if a kernel rounds so, by one constant."""
    args = instruction.args
    if instruction.op is not quantize or args.scale.constant is None:
        return None
    if not 8 <= args.bits <= (most_bits if args.ties_to_even else 8):
        return None
    if args.axis is not None or args.x.spec.dtype is not DType.FLOAT32 or not args.x.spec.ndim:
        return None
    scale = args.scale.constant.flatten().astype("float32")
    factor = max_level(args.bits) * (1 / ops.where(scale > 1e-30, scale, 1e-6))
    return Affine(factor), "even" if args.ties_to_even else "away"


def _activation(instruction: Instruction) -> str | None:
    op, args = instruction.op, instruction.args
    if op is hardtanh:
        return "relu6" if (args.min, args.max) == (0, 6) else None
    if op is gelu_op:
        return None if args.approximate else "gelu"
    return op.name if op in (relu, hardswish, sigmoid, silu) else None


def _residual(instruction: Instruction, result: Value) -> Value | None:
    """Return what an addition adds to ``result``, if that is sure to have its shape."""
    if instruction.op is not ops.add:
        return None
    (other,) = (value for value in instruction.reads() if value is not result)
    return other if other.shape == result.shape and other.spec.dtype is DType.FLOAT32 else None


def with_levels_folded(graph: Graph) -> Graph:
    """Fold constants, but for a weight's dequantization, which would lose its levels.

    Stored levels stay integers, although Paddle's format casts them to float32 first.
    """
    stored, code = dict[Value, Value](), list(graph.instructions)
    for at, each in enumerate(code):
        if each.op not in (cast_op, dequantize):
            continue
        x = each.args.x
        if each.op is cast_op and x.constant is not None and x.spec.dtype in LEVEL_DTYPES:
            stored[each.outputs[0]] = x
        elif each.op is dequantize and x in stored and each.args.scale.spec.dtype is x.spec.dtype:
            code[at] = each.with_args(x=stored[x])
    kept = [each.outputs[0] for each in code if each.op is dequantize]
    graph = Graph(graph.inputs, prune(code, graph.outputs), graph.outputs)
    return fold_constants(graph, dict(zip(kept, kept, strict=True)))


@dataclasses.dataclass
class Tail:
    """A product and the ``instructions`` that alone read its result, as steps in this order."""

    instructions: list[Instruction]
    first: Affine
    residual: Value | None
    activation: str
    second: Affine
    to_levels: Affine | None
    rounding: str


class Matcher:
    """Knows what makes and what reads each Value of a graph."""

    def __init__(self, graph: Graph) -> None:
        self.producers = {value: each for each in graph.instructions for value in each.outputs}
        self.readers: dict[Value, list[Instruction]] = collections.defaultdict(list)
        for each in graph.instructions:
            for value in each.reads():
                self.readers[value].append(each)
        self._returned = set(graph.outputs)

    def weight(self, product: Product, dtype: DType = DType.INT8) -> tuple[Tensor, Any] | None:
        """Return a weight's levels with its outputs first, and the step of each output."""
        weight = product.weight
        step: Any = 1.0
        producer = self.producers.get(weight)
        while producer and Trait.RESHAPE in producer.op.traits:
            if (source := producer.arguments[0]).shape != weight.shape:
                return None
            weight, producer = source, self.producers.get(source)
        if producer and producer.op is dequantize:
            weight, step = producer.args.x, step_of(producer)
            if step is None or producer.args.axis not in (None, product.output_axis):
                return None
        if (levels := as_levels(weight, dtype)) is None:
            return None
        return (levels.T.contiguous() if product.output_axis else levels), step

    def tail(self, product: Product, step: Any, taken: Container[Instruction]) -> Tail:
        """Follow a product whose sums count in ``step``, up to a rounding or what is ``taken``."""
        found = [product.instruction]

        def take(match: Callable[[Instruction, Value], Any]) -> Any:
            readers = self.readers[result := found[-1].outputs[0]]
            if len(readers) != 1 or result in self._returned or readers[0] in taken:
                return None
            if (matched := match(readers[0], result)) is not None:
                found.append(readers[0])
            return matched

        def take_affine(start: Affine) -> Affine:
            while later := take(lambda each, y: as_affine(each, y, product.channel_axis)):
                start = start.then(later)
            return start

        first = take_affine(Affine(step, product.bias.constant if product.bias else 0.0))
        residual, activation = take(_residual), take(lambda each, _: _activation(each)) or ""
        second = take_affine(IDENTITY)
        to_levels, rounding = take(lambda each, _: as_quantization(each)) or (None, "")
        return Tail(found, first, residual, activation, second, to_levels, rounding)
