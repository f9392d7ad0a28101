"""Does once what constant weights alone decide, whatever the shapes of the inputs."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import math
from collections.abc import Sequence
from typing import Any

from sampan.core import Tensor, no_grad, ops
from sampan.core.dispatch.op import using_mode
from sampan.core.dispatch.shape_inference import UNKNOWN
from sampan.core.ops.copy import sealed
from sampan.core.ops.nn.norm import channel_shape
from sampan.static.ir.effects import Edited, has_effects, is_opaque
from sampan.static.ir.graph import Graph, Instruction, Value
from sampan.static.ir.kinds import constant, evaluate
from sampan.static.passes.prepack import WEIGHT, WEIGHTED


def _folded(instruction: Instruction) -> list[Value] | None:
    """Return the outputs of an instruction on constants, unless they would take more memory."""
    reads, outputs = instruction.reads(), instruction.outputs
    if any(value.constant is None for value in reads):
        return None
    if has_effects(instruction) or is_opaque(instruction) or instruction.op.name == "barrier":
        return None
    given, made = (sum(math.prod(v.spec.shape) for v in values) for values in (reads, outputs))
    if made > given or any(UNKNOWN in value.spec.shape for value in outputs):
        return None
    # One that fails is left to fail in its turn, which tells where it was made.
    with contextlib.suppress(Exception):
        return evaluate(instruction)
    return None


def _fold_constants(graph: Graph, edited: Edited) -> Graph:
    fixed = {*edited, *(value for each in graph.instructions for value in each.dynamic_ints())}
    folded: dict[Value, Value] = {}
    kept = []
    for each in graph.instructions:
        if not folded.keys().isdisjoint(each.reads()):
            arguments = each.op.map_inputs(lambda v, _: folded.get(v, v), each.arguments)
            each = dataclasses.replace(each, arguments=arguments)
        if fixed.isdisjoint([*each.reads(), *each.outputs]) and (results := _folded(each)):
            folded.update(zip(each.outputs, results, strict=True))
        else:
            kept.append(each)
    return Graph(graph.inputs, kept, [folded.get(value, value) for value in graph.outputs])


def _channel_map(instruction: Instruction, x: Value) -> tuple[Any, Any] | None:
    """Return a scale and a shift, if that is all the instruction does to each channel of ``x``."""
    name, others = instruction.op.name, [v for v in instruction.reads() if v is not x]
    if not others or any(v.constant is None or v.spec.dtype is not x.spec.dtype for v in others):
        return None
    if name in ("frozen_batch_norm", "idle_batch_norm"):
        _, mean, variance, weight, bias, axis, epsilon = instruction.arguments[:7]
        if axis != 1:
            return None
        scale = (weight.constant if weight else 1) / ops.sqrt(variance.constant + epsilon)
        return scale, (bias.constant if bias else 0) - mean.constant * scale
    if name not in ("add", "multiply") or (operand := others[0].constant) is None:
        return None
    shape = [1] * (x.spec.ndim - operand.ndim) + operand.shape
    if (
        len(shape) != x.spec.ndim
        or operand.size != shape[1]
        or shape[1] not in (1, x.spec.shape[1])
    ):
        return None
    return (1, operand.flatten()) if name == "add" else (operand.flatten(), 0)


def _absorb(convolution: Instruction, follower: Instruction) -> Instruction | None:
    """Return a convolution whose filters do the work of ``follower`` too."""
    x, weight, bias, *geometry = convolution.arguments
    if (pair := _channel_map(follower, convolution.outputs[0])) is None:
        return None
    zeros = ops.zeros(weight.spec.shape[:1], weight.spec.dtype)
    scale, shift = (zeros + part for part in pair)
    filters = weight.constant * scale.reshape(channel_shape(weight.spec.ndim, 0))
    biases = shift if bias is None else bias.constant * scale + shift
    if not ops.isfinite(filters.sum() + biases.sum()):
        return None
    arguments = [x, constant(filters), constant(biases), *geometry]
    return dataclasses.replace(convolution, arguments=arguments, outputs=follower.outputs)


def _has_constant_filters(instruction: Instruction) -> bool:
    if instruction.op.name != "convolution" or instruction.outputs[0].spec.dtype.is_half:
        return False
    return all(value is None or value.constant is not None for value in instruction.arguments[1:3])


def _fold_into_filters(graph: Graph, edited: Edited) -> Graph:
    uses = collections.Counter(value for each in graph.instructions for value in each.reads())
    uses.update(graph.outputs)
    positions: dict[Value, int] = {}
    kept: list[Instruction] = []
    for each in graph.instructions:
        at = next((positions[value] for value in each.reads() if value in positions), None)
        is_plain = not any(v in edited for v in each.outputs) and not any(
            v in edited and v.constant is not None for v in each.reads()
        )
        if at is not None and is_plain and (merged := _absorb(kept[at], each)):
            kept[at] = merged
        else:
            at = len(kept)
            kept.append(each)
        if is_plain and _has_constant_filters(kept[at]) and uses[each.outputs[0]] == 1:
            positions[each.outputs[0]] = at
    return Graph(graph.inputs, kept, graph.outputs)


def _seal(instructions: Sequence[Instruction], edited: Edited) -> list[Instruction]:
    """Let kernels keep their packed copies of constant weights, for every plan and every run."""
    twins: dict[int, Value] = {}
    result = list(instructions)
    for position, each in enumerate(instructions):
        weight: Value | None = each.arguments[WEIGHT] if each.op.name in WEIGHTED else None
        if weight is None or weight.constant is None or weight in edited:
            continue
        tensor: Tensor = weight.constant
        if id(tensor) not in twins:
            dense = tensor.contiguous() if each.op.name == "convolution" else tensor
            twins[id(tensor)] = constant(sealed(dense))
        arguments = list(each.arguments)
        arguments[WEIGHT] = twins[id(tensor)]
        result[position] = dataclasses.replace(each, arguments=arguments)
    return result


def prepare_weights(graph: Graph, edited: Edited) -> Graph:
    """Fold constants, move batch norms and biases into constant filters, and seal the weights."""
    with using_mode(None), no_grad():
        graph = _fold_into_filters(_fold_constants(graph, edited), edited)
        return Graph(graph.inputs, _seal(graph.instructions, edited), graph.outputs)
