"""Moves a slice up through the ops that treat each position alone, which then do less work.

A classifier reads only the first token of an encoder's result. So the last layer needs every
token's key and value, but only one query, and one row of all that follows.
"""

from __future__ import annotations

import collections
import dataclasses
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

from sampan.core import ops
from sampan.core.dispatch.traits import Trait
from sampan.core.ops.indexing import axis_bounds, slice_op
from sampan.core.ops.matmul import activated_linear_op, linear_op
from sampan.core.ops.nn.attention import attention
from sampan.core.ops.nn.norm import layer_norm
from sampan.core.ops.shape import reshape_op, transpose_op
from sampan.core.symbolic import is_known
from sampan.static.ir.effects import has_effects
from sampan.static.ir.graph import Graph, Instruction, Value, in_order
from sampan.static.passes.rewriter import Uses, rewrite
from sampan.static.passes.shape_env import ShapeEnv

_END = sys.maxsize

_Axes: TypeAlias = dict[str, int]
"""For the parameters whose arguments are to be sliced, the axis."""


class _Range(NamedTuple):
    axis: int
    start: int
    stop: int


def _selected(each: Instruction) -> _Range | None:
    """Return the range that a slice takes, if it leaves all other axes whole."""
    if each.op is not slice_op or not is_known(*each.arguments):
        return None
    bounds = zip(each.args.starts, each.args.stops, each.args.steps, strict=True)
    cuts = [(axis, *bound) for axis, bound in enumerate(bounds) if bound != (0, _END, 1)]
    if len(cuts) != 1 or cuts[0][3] not in (0, 1):
        return None
    axis, start, stop, step = cuts[0]
    return _Range(axis, start, stop if step else start + 1 or _END)


def _broadcast_axes(
    operands: dict[str, Any], from_end: int, size: Any, sizes: ShapeEnv
) -> _Axes | None:
    """Return the axis in each operand that has it, or None if one may be broadcast along it."""
    axes = {
        name: value.spec.ndim + from_end
        for name, value in operands.items()
        if isinstance(value, Value) and value.spec.ndim >= -from_end and value.shape[from_end] != 1
    }
    fits = all(sizes.same_shape([operands[name].shape[from_end]], [size]) for name in axes)
    return axes if fits else None


def _source_axes(each: Instruction, axis: int, sizes: ShapeEnv) -> _Axes | None:
    """Return what to slice in place of the first result's ``axis``, if that comes to the same."""
    op, args, shape = each.op, each.args, each.outputs[0].shape
    from_end = axis - len(shape)
    if has_effects(each) or shape[axis] == 1:
        return None
    if op is transpose_op:
        return {"x": args.perm[axis]}
    if op is reshape_op:
        keeps = sizes.same_shape(args.x.shape[: axis + 1], shape[: axis + 1])
        rest = shape[axis + 1 :]
        return {"x": axis} if keeps and is_known(rest) and 0 not in rest else None
    if op is layer_norm:
        return {"x": axis} if from_end < -len(args.shape) else None
    if op is linear_op or op is activated_linear_op:
        is_shared = args.bias is None or args.bias.spec.ndim <= 1
        return {"x": axis} if is_shared and from_end < -1 else None
    if op is ops.matmul:
        is_shared = args.y.spec.ndim == 2 and not args.transpose_x
        return {"x": axis} if is_shared and from_end < -1 else None
    if op is attention and axis == 1 and not args.is_causal and args.random_key is None:
        mask = _broadcast_axes({"mask": args.mask}, -2, shape[1], sizes)
        return None if mask is None else {"query": 1} | mask
    # An integer operand may be a random key, whose draws depend on the position.
    is_real = all(value.spec.dtype.is_floating_point for value in each.reads())
    if Trait.ELEMENTWISE in op.traits and is_real and is_known(*each.arguments):
        return _broadcast_axes(vars(args), from_end, shape[axis], sizes) or None
    return None


def _find_movable(
    instructions: Sequence[Instruction], uses: Uses, sizes: ShapeEnv
) -> dict[Instruction, tuple[_Range, _Axes]]:
    """Return the instructions of whose result every reader wants the same range."""
    wanted: dict[Value, list[_Range]] = collections.defaultdict(list)
    movable = {}
    for each in reversed(instructions):
        if part := _selected(each):
            wanted[each.args.x].append(part)
            continue
        parts = wanted.get(each.outputs[0]) if each.outputs else None
        if not parts or len(set(parts)) > 1 or len(parts) != sum(uses[v] for v in each.outputs):
            continue
        if axes := _source_axes(each, parts[0].axis, sizes):
            movable[each] = parts[0], axes
            for name, axis in axes.items():
                wanted[getattr(each.args, name)].append(parts[0]._replace(axis=axis))
    return movable


def _hoist(
    instructions: Sequence[Instruction], uses: Uses, sizes: ShapeEnv
) -> Sequence[Instruction]:
    movable = _find_movable(instructions, uses, sizes)
    if not any(Trait.GEMM in each.op.traits for each in movable):
        return instructions
    narrowed: dict[Value, Value] = {}
    result = []
    for each in instructions:
        if each.op is slice_op and each.args.x in narrowed:
            x, steps = narrowed[each.args.x], each.args.steps
            axis = steps.index(0) if 0 in steps else -1
            bounds = axis_bounds(x.spec.ndim, axis, 0, 0, 0)
            result.append(dataclasses.replace(each, arguments=[x, *bounds]))
            continue
        if each not in movable:
            result.append(each)
            continue
        (part, axes), named = movable[each], dict(vars(each.args))
        for name, axis in axes.items():
            if (value := named[name]) not in narrowed:
                bounds = axis_bounds(value.spec.ndim, axis, part.start, part.stop)
                result.append(sizes.call(slice_op, [value, *bounds], each.location))
            named[name] = narrowed.get(value) or result[-1].outputs[0]
        if each.op is reshape_op:
            # Zeros would not copy the sizes of an empty batch or slice.
            kept = part.axis + 1
            named["shape"] = (*named["x"].shape[:kept], *each.outputs[0].shape[kept:])
        arguments = in_order(each.op, named)
        specs = sizes.infer(each.op, arguments, sizes.choose(each.op, arguments)[0])
        outputs = [Value(each.op.name, spec) for spec in specs]
        result.append(dataclasses.replace(each, arguments=arguments, outputs=outputs))
        narrowed[each.outputs[0]] = outputs[0]
    return result


def hoist_slices(graph: Graph, sizes: ShapeEnv) -> Graph:
    """Compute only the slice that is read of a product and of the ops around it."""
    return rewrite(graph, _hoist, sizes)
