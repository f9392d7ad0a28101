"""Matches an expression from its result back to its operands."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from sampan.core import ops
from sampan.core.dispatch.op import Op
from sampan.core.ops.binary import scale_op
from sampan.static.ir.graph import Graph, Instruction, Value
from sampan.static.passes.rewriter import Uses, rewrite
from sampan.static.passes.shape_env import ShapeEnv


def number(operand: Any) -> float:
    """Return the one element of a real constant, and NaN for anything else."""
    if isinstance(operand, Value):
        known = operand.constant
        operand = known.item() if known is not None and known.size == 1 else math.nan
    return math.nan if isinstance(operand, complex) else float(operand)


def either_order(each: Instruction | None, op: Op[Any]) -> Iterator[tuple[Any, Any]]:
    """Yield both orders of the operands, if the instruction is a call of the commutative ``op``."""
    if each is not None and each.op is op:
        yield from ((each.args.x, each.args.y), (each.args.y, each.args.x))


def affine(each: Instruction | None) -> tuple[Any, float, float]:
    """Return an operand, and the constant scale and bias that make the result of it, or NaN."""
    if each is not None and each.op is scale_op:
        return each.args.x, number(each.args.scale), number(each.args.bias)
    if each is not None and each.op is ops.neg:
        return each.args.x, -1, 0
    for op in (ops.add, ops.multiply):
        for x, other in either_order(each, op):
            if not math.isnan(value := number(other)):
                return (x, 1, value) if op is ops.add else (x, value, 0)
    return None, math.nan, math.nan


class Producers:
    """The instructions of a segment so far, by their outputs."""

    def __init__(self, uses: Uses) -> None:
        self.all: dict[Value, Instruction] = {}
        self._uses = uses

    def sole(self, value: Any, op: Op[Any] | None = None) -> Instruction | None:
        """Return what makes ``value``, if that has one reader, and is a call of any given op."""
        each = self.all.get(value) if self._uses.get(value) == 1 else None
        return each if each is not None and op in (None, each.op) else None


Matcher = Callable[[Instruction, Producers, ShapeEnv], Iterator[tuple[Op[Any], list[Any]]]]
"""Yields the calls that might replace an instruction. Each result is like its first argument."""


def replace_matches(graph: Graph, matcher: Matcher, sizes: ShapeEnv) -> Graph:
    """Replace each instruction with its first match that has a kernel."""

    def replaced(each: Instruction, producers: Producers) -> Instruction:
        for op, arguments in matcher(each, producers, sizes):
            x, result = arguments[0], each.outputs[0]
            # Broadcasting or promotion may have made the expression's result larger.
            if x.spec.dtype is result.spec.dtype and sizes.same_shape(x.shape, result.shape):
                call = Instruction(op, arguments, each.outputs, False, each.location)
                if sizes.is_native(call):
                    return call
        return each

    def run(instructions: Sequence[Instruction], uses: Uses, _: ShapeEnv) -> list[Instruction]:
        producers, kept = Producers(uses), []
        for each in instructions:
            kept.append(replaced(each, producers))
            producers.all.update(dict.fromkeys(each.outputs, kept[-1]))
        return kept

    return rewrite(graph, run, sizes)
