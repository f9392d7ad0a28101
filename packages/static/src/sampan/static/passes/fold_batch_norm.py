"""Folds batch norms, and constant scales and shifts, into the convolution before them."""

from __future__ import annotations

import collections
import dataclasses
from typing import Any

from sampan.core import ops
from sampan.core.ops.nn.conv import convolution
from sampan.core.ops.nn.norm import channel_shape, frozen_batch_norm, idle_batch_norm
from sampan.static.ir.constants import constant
from sampan.static.ir.effects import Mutated
from sampan.static.ir.graph import Graph, Instruction, Value


def channel_map(instruction: Instruction, x: Value, axis: int) -> tuple[Any, Any] | None:
    """Return a scale and a shift, if that is all the instruction does to each channel of ``x``."""
    op, others = instruction.op, [v for v in instruction.reads() if v is not x]
    if not others or any(v.constant is None or v.spec.dtype is not x.spec.dtype for v in others):
        return None
    if op is frozen_batch_norm or op is idle_batch_norm:
        args = instruction.args
        if args.axis != axis or args.x is not x:
            return None
        deviation = ops.sqrt(args.running_var.constant + args.epsilon)
        scale = (args.weight.constant if args.weight else 1) / deviation
        return scale, (args.bias.constant if args.bias else 0) - args.running_mean.constant * scale
    if not (op is ops.add or op is ops.multiply) or (operand := others[0].constant) is None:
        return None
    shape = [1] * (x.spec.ndim - operand.ndim) + operand.shape
    if (
        len(shape) != x.spec.ndim
        or operand.size != shape[axis]
        or shape[axis] not in (1, x.spec.shape[axis])
    ):
        return None
    return (1, operand.flatten()) if op is ops.add else (operand.flatten(), 0)


def _absorb(conv: Instruction, consumer: Instruction) -> Instruction | None:
    """Return a convolution whose filters do the work of ``consumer`` too."""
    weight, bias = conv.args.weight, conv.args.bias
    if (pair := channel_map(consumer, conv.outputs[0], 1)) is None:
        return None
    zeros = ops.zeros(weight.spec.shape[:1], weight.spec.dtype)
    scale, shift = (zeros + part for part in pair)
    filters = weight.constant * scale.reshape(channel_shape(weight.spec.ndim, 0))
    biases = shift if bias is None else bias.constant * scale + shift
    if not ops.isfinite(filters.sum() + biases.sum()):
        return None
    folded = conv.with_args(weight=constant(filters), bias=constant(biases))
    return dataclasses.replace(folded, outputs=consumer.outputs)


def _has_constant_filters(instruction: Instruction) -> bool:
    if instruction.op is not convolution or instruction.outputs[0].spec.dtype.is_half:
        return False
    args = instruction.args
    return all(value is None or value.constant is not None for value in (args.weight, args.bias))


def fold_batch_norm(graph: Graph, mutated: Mutated) -> Graph:
    """Give constant filters the work of the per-channel ops that alone read their results."""
    uses = collections.Counter(value for each in graph.instructions for value in each.reads())
    uses.update(graph.outputs)
    positions: dict[Value, int] = {}
    kept: list[Instruction] = []
    for each in graph.instructions:
        at = next((positions[value] for value in each.reads() if value in positions), None)
        is_plain = not any(v in mutated for v in each.outputs) and not any(
            v in mutated and v.constant is not None for v in each.reads()
        )
        if at is not None and is_plain and (merged := _absorb(kept[at], each)):
            kept[at] = merged
        else:
            at = len(kept)
            kept.append(each)
        if is_plain and _has_constant_filters(kept[at]) and uses[each.outputs[0]] == 1:
            positions[each.outputs[0]] = at
    return Graph(graph.inputs, kept, graph.outputs)
