"""Puts quantized convolutions in the form that runtimes replace with an integer kernel.

They do so only if the bias is int32 and a quantization reads the result directly. So the scales and
shifts between the two move into the weight's scale and the bias, and a ReLU moves behind the
rounding, with which it commutes. A residual or another activation leaves the layer in float.
"""

from __future__ import annotations

import dataclasses
from typing import Any

from sampan.core import Tensor, no_grad, ops
from sampan.core.dispatch.modes import using_mode
from sampan.core.ops.nn.norm import channel_shape
from sampan.inference.quantization.patterns import Matcher, Tail, step_of, with_levels_folded
from sampan.inference.quantization.products import Product, as_product
from sampan.nn.ops.quantization import dequantize, max_level, quantize
from sampan.static.ir.builder import FreezingBuilder
from sampan.static.ir.graph import Graph, Instruction
from sampan.static.ir.variable import Variable

_TOP = max_level(8)
# Leaves half of int32 to the products.
_MAX_BIAS = 1 << 30
_CEILINGS = {"relu": None, "relu6": 6.0}


def _input_step(product: Product, matcher: Matcher) -> Any:
    """Return the gap between the levels of the input, if it has one for all channels."""
    producer = matcher.producers.get(product.x)
    if producer is None or producer.op not in (quantize, dequantize):
        return None
    if producer.args.axis is not None or producer.args.bits != 8:
        return None
    return ops.ones([1], "float32") if producer.op is quantize else step_of(producer)


def _folded(product: Product, matcher: Matcher) -> tuple[Tail, list[Instruction]] | None:
    """Return what follows a convolution, and the instructions to put in place of them all."""
    x_step, found = _input_step(product, matcher), matcher.weight(product)
    if x_step is None or found is None:
        return None
    (levels, step), rank = found, product.x.spec.ndim
    tail, shape = matcher.tail(product, step, ()), channel_shape(rank, 1)
    if not tail.rounding or tail.residual or tail.activation not in ("", *_CEILINGS):
        return None
    zeros = ops.zeros(levels.shape[:1], "float32")
    whole, after = tail.first.then(tail.second), tail.second
    steps = abs(zeros + whole.scale)
    bias = ops.round(whole.shift / (steps * x_step))
    signed = levels.astype("float32") * ops.sign(zeros + whole.scale).reshape(
        channel_shape(rank, 0)
    )
    keeps_order = not tail.activation or (zeros + after.scale > 0).all()
    if not (keeps_order and (abs(bias) < _MAX_BIAS).all() and signed.max() <= _TOP):
        return None
    weight = signed.astype("int8"), steps * _TOP
    stored_bias = bias.astype("int32"), steps * x_step * _TOP
    unit, last = ops.full([1], _TOP, "float32"), tail.instructions[-1]
    floor, ceiling = (zeros + after.shift).reshape(shape), _CEILINGS.get(tail.activation)
    top = ceiling and floor + ceiling * (zeros + after.scale).reshape(shape)

    with using_mode(builder := FreezingBuilder()):
        x: Tensor = Variable(product.x)
        if matcher.producers[product.x].op is quantize:
            x = dequantize(x, unit, None, 8)
        operands = x, dequantize(*weight, 0, 8), dequantize(*stored_bias, 0, 8)
        y = product.instruction.op(*operands, *product.instruction.arguments[3:])
        scale = last.args.scale.constant
        if tail.activation or tail.rounding != "even":
            y = dequantize(quantize(y, scale, None, 8, True), scale, None, 8)
        y = ops.maximum(y, floor) if tail.activation else y
        quantize(y if top is None else ops.minimum(y, top), scale, None, 8, tail.rounding == "even")
    *start, end = builder.instructions
    return tail, [*start, dataclasses.replace(end, outputs=last.outputs)]


def fold_requantization(graph: Graph) -> Graph:
    """Rewrite a graph whose weights are constants, and which edits nothing in place."""
    replaced: dict[Instruction, list[Instruction]] = {}
    with using_mode(None), no_grad():
        graph = with_levels_folded(graph)
        matcher = Matcher(graph)
        for product in filter(None, map(as_product, graph.instructions)):
            if product.is_convolution and (found := _folded(product, matcher)):
                tail, code = found
                replaced |= {each: [] for each in tail.instructions} | {tail.instructions[-1]: code}
    code = [new for each in graph.instructions for new in replaced.get(each, [each])]
    return Graph(graph.inputs, code, graph.outputs)
