"""Replaces ``softmax(scale * query @ key + mask) @ value`` with the fused attention op.

The scores must have no other reader, so a graph that keeps them for its gradient stays as it is.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from sampan.core import DType, ops
from sampan.core.dispatch.shape_inference import Spec
from sampan.core.ops.binary import scale_op
from sampan.core.ops.nn.attention import attention
from sampan.core.ops.nn.softmax import softmax
from sampan.core.ops.shape import transpose_op
from sampan.static.ir.graph import Graph, Instruction, Value
from sampan.static.passes.patterns import number
from sampan.static.passes.rewriter import Uses, rewrite
from sampan.static.passes.shape_env import ShapeEnv

_SWAP_HEADS = (0, 2, 1, 3)


class _Scores(NamedTuple):
    """The instructions that give ``scale * product + mask``, with the product first."""

    instructions: list[Instruction]
    scale: float = 1.0
    mask: Value | None = None


def _is_batched_product(each: Instruction) -> bool:
    if each.op is not ops.matmul or each.args.transpose_x:
        return False
    return all(x.spec.ndim == 4 and x.spec.dtype is DType.FLOAT32 for _, x in each.operands())


def _factors(each: Instruction) -> Iterator[tuple[Any, float]]:
    """Yield each operand of which the result is a constant multiple, with that constant."""
    args = each.args
    if each.op is ops.multiply:
        yield from ((args.x, number(args.y)), (args.y, number(args.x)))
    elif each.op is ops.divide and number(args.y):
        yield args.x, 1 / number(args.y)
    elif each.op is scale_op and number(args.bias) == 0:
        yield args.x, number(args.scale)


def _extended(each: Instruction, known: Mapping[Value, _Scores]) -> _Scores | None:
    """Return the scores that an instruction gives, if it starts or continues any."""
    if _is_batched_product(each):
        return _Scores([each])
    if not any(value in known for _, value in each.operands()):
        return None
    for operand, factor in _factors(each):
        if (found := known.get(operand)) and found.mask is None and math.isfinite(factor):
            return _Scores([*found.instructions, each], found.scale * factor)
    if each.op is ops.add:
        for operand, mask in ((each.args.x, each.args.y), (each.args.y, each.args.x)):
            is_mask = isinstance(mask, Value) and mask.spec.dtype is DType.FLOAT32
            if (found := known.get(operand)) and found.mask is None and is_mask:
                return _Scores([*found.instructions, each], found.scale, mask)
    return None


def _unscaled(scores: _Scores, producer: Instruction | None) -> tuple[Value, _Scores]:
    """Return the queries and their scores, which take over a scale that ``producer`` applies."""
    first = scores.instructions[0]
    for operand, factor in _factors(producer) if producer else ():
        if producer and math.isfinite(factor) and operand.shape == first.args.x.shape:
            instructions = [*scores.instructions, producer]
            return operand, _Scores(instructions, scores.scale * factor, scores.mask)
    return first.args.x, scores


def _fused(
    query: Value, scores: _Scores, last: Instruction, sizes: ShapeEnv
) -> list[Instruction] | None:
    """Return what replaces the scores and ``last``, their product with the values."""
    first = scores.instructions[0]
    key, value, result = first.args.y, last.args.y, last.outputs[0]
    shape = first.outputs[0].shape
    # The op broadcasts nothing but the mask.
    if not sizes.same_shape(shape, last.args.x.shape) or not all(
        sizes.same_shape(x.shape[:2], shape[:2]) for x in (query, key, value)
    ):
        return None
    orders = _SWAP_HEADS, _SWAP_HEADS if first.args.transpose_y else (0, 3, 1, 2), _SWAP_HEADS
    views = [
        sizes.call(transpose_op, [x, order], last.location)
        for x, order in zip((query, key, value), orders, strict=True)
    ]
    arguments = [*(each.outputs[0] for each in views), scores.mask, None, scores.scale, False, 0.0]
    outputs = [
        Value("attention", Spec([result.shape[axis] for axis in axes], DType.FLOAT32))
        for axes in (_SWAP_HEADS, (0, 1, 2))
    ]
    call = Instruction(attention, arguments, outputs, True, last.location)
    back = Instruction(transpose_op, [outputs[0], _SWAP_HEADS], [result], False, last.location)
    return [*views, call, back] if sizes.is_native(call) else None


def _fuse(instructions: Sequence[Instruction], uses: Uses, sizes: ShapeEnv) -> list[Instruction]:
    scores: dict[Value, _Scores] = {}
    weights: dict[Value, _Scores] = {}
    producers: dict[Value, Instruction] = {}
    replaced: dict[Instruction, list[Instruction]] = {}
    for each in instructions:
        if _is_batched_product(each) and not each.args.transpose_y and each.args.x in weights:
            found = weights[each.args.x]
            query, found = _unscaled(found, producers.get(found.instructions[0].args.x))
            if fused := _fused(query, found, each, sizes):
                replaced |= {part: [] for part in found.instructions} | {each: fused}
        elif len(each.outputs) != 1 or uses[each.outputs[0]] != 1:
            continue
        elif each.op is softmax and each.args.axis == 3 and each.args.x in scores:
            found = scores[each.args.x]
            weights[each.outputs[0]] = found._replace(instructions=[*found.instructions, each])
        elif extended := _extended(each, scores):
            scores[each.outputs[0]] = extended
        else:
            producers[each.outputs[0]] = each
    return [new for each in instructions for new in replaced.get(each, [each])]


def fuse_attention(graph: Graph, sizes: ShapeEnv) -> Graph:
    """Fuse each attention that is written out over ``[batch, heads, length, size]``."""
    return rewrite(graph, _fuse, sizes)
