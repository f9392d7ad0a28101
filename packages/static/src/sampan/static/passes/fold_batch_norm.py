"""Folds batch norms, and constant scales and shifts, into the convolution before them."""

from __future__ import annotations

import collections
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from sampan.core import Tensor, ops, to_tensor
from sampan.core.ops.nn.conv import convolution
from sampan.core.ops.nn.norm import channel_shape, frozen_batch_norm, idle_batch_norm
from sampan.static.ir.constants import constant
from sampan.static.ir.effects import Mutated
from sampan.static.ir.graph import Graph, Instruction, Value, in_order

Scaler: TypeAlias = Callable[[Tensor, Tensor], Tensor]
"""Returns filters times a factor for each, which is shaped to broadcast."""

_PER_CHANNEL = frozenset({frozen_batch_norm, idle_batch_norm, ops.add, ops.multiply})


def _channel_arrays(instruction: Instruction, x: Value, axis: int) -> tuple[Any, Any] | None:
    """Do `channel_map` in NumPy, which needs no inference for each new number of channels."""
    if (op := instruction.op) not in _PER_CHANNEL:
        return None
    others = [v for v in instruction.reads() if v is not x]
    if not others or any(v.constant is None or v.spec.dtype is not x.spec.dtype for v in others):
        return None
    if op is frozen_batch_norm or op is idle_batch_norm:
        args = instruction.args
        if args.axis != axis or args.x is not x:
            return None
        mean, variance, weight, bias = (
            value and value.constant._array()
            for value in (args.running_mean, args.running_var, args.weight, args.bias)
        )
        with np.errstate(all="ignore"):
            scale = (1 if weight is None else weight) / np.sqrt(variance + args.epsilon)
            return scale, (0 if bias is None else bias) - mean * scale
    if (operand := others[0].constant) is None:
        return None
    shape = [1] * (x.spec.ndim - operand.ndim) + operand.shape
    if (
        len(shape) != x.spec.ndim
        or operand.size != shape[axis]
        or shape[axis] not in (1, x.spec.shape[axis])
    ):
        return None
    return (1, operand._array().ravel()) if op is ops.add else (operand._array().ravel(), 0)


def channel_map(instruction: Instruction, x: Value, axis: int) -> tuple[Any, Any] | None:
    """Return a scale and a shift, if that is all the instruction does to each channel of ``x``."""
    if (pair := _channel_arrays(instruction, x, axis)) is None:
        return None
    scale, shift = (n if isinstance(n, int) else to_tensor(n, x.spec.dtype) for n in pair)
    return scale, shift


class _Folding:
    """A convolution, and the per-channel work that its filters and its bias are to take over."""

    def __init__(self, conv: Instruction) -> None:
        self._conv, self.outputs = conv, conv.outputs
        self._weight: Tensor = conv.args.weight.constant
        self._scale: Any = None
        self._bias: Any = conv.args.bias and conv.args.bias.constant._array()
        self._largest: Any = None

    def absorb(self, consumer: Instruction) -> bool:
        """Take over what ``consumer`` does, unless that is more, or would overflow."""
        if (pair := _channel_arrays(consumer, self.outputs[0], 1)) is None:
            return False
        factor, shift = pair
        zeros = np.zeros(self._weight._shape[0], self._weight.dtype.numpy)
        scale, bias = self._scale, zeros if self._bias is None else self._bias
        with np.errstate(all="ignore"):
            bias = bias * factor + shift
            if not isinstance(factor, int):
                scale = zeros + factor if scale is None else scale * factor
                if self._largest is None:
                    filters = self._weight._array()
                    self._largest = np.maximum(filters.max(initial=0), -filters.min(initial=0))
                if not np.isfinite(scale * self._largest).all():
                    return False
        if not np.isfinite(bias).all():
            return False
        self._scale, self._bias, self.outputs = scale, bias, consumer.outputs
        return True

    def finish(self, scaler: Scaler) -> Instruction:
        """Return the convolution that does it all."""
        conv, weight = self._conv, self._weight
        if self.outputs is conv.outputs:
            return conv
        changes = {"bias": constant(to_tensor(self._bias, weight.dtype))}
        if self._scale is not None:
            factors = to_tensor(self._scale.reshape(channel_shape(weight.ndim, 0)), weight.dtype)
            changes["weight"] = constant(scaler(weight, factors))
        arguments = in_order(conv.op, vars(conv.args) | changes)
        return Instruction(conv.op, arguments, self.outputs, False, conv.location)


def _has_constant_filters(instruction: Instruction) -> bool:
    if instruction.op is not convolution or instruction.outputs[0].spec.dtype.is_half:
        return False
    args = instruction.args
    return all(value is None or value.constant is not None for value in (args.weight, args.bias))


def fold_batch_norm(graph: Graph, mutated: Mutated, scaler: Scaler = ops.multiply) -> Graph:
    """Give constant filters the work of the per-channel ops that alone read their results."""
    if not any(map(_has_constant_filters, graph.instructions)):
        return graph
    uses = collections.Counter([value for each in graph.instructions for value in each.reads()])
    uses.update(graph.outputs)
    producers: dict[Value, _Folding] = {}
    kept: list[Instruction | _Folding] = []
    for each in graph.instructions:
        reads = each.reads()
        if mutated and (
            any(v in mutated for v in each.outputs)
            or any(v in mutated and v.constant is not None for v in reads)
        ):
            kept.append(each)
            continue
        folding = next((producers[value] for value in reads if value in producers), None)
        if not (folding and folding.absorb(each)):
            folding = _Folding(each) if _has_constant_filters(each) else None
            kept.append(folding or each)
        if folding and uses[each.outputs[0]] == 1:
            producers[each.outputs[0]] = folding
    code = [each.finish(scaler) if isinstance(each, _Folding) else each for each in kept]
    return Graph(graph.inputs, code, graph.outputs)
