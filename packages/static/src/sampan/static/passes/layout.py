"""Layout assignment: carries images through an inference graph as NHWC.

A convolution with constant filters starts that layout, as does a transposition from it, and the ops
after it keep it while they can. A moved image also gets a view as NCHW, which is dropped if
nothing reads it.
"""

from __future__ import annotations

import dataclasses
import math
import operator
from collections.abc import Sequence
from typing import Any, TypeAlias

from sampan.core import ops
from sampan.core.dispatch.op import Op
from sampan.core.dispatch.traits import Trait
from sampan.core.ops.concat_split import concat_op
from sampan.core.ops.fused.nhwc import avg_pool_last, convolution_last, max_pool_last
from sampan.core.ops.nn.conv import convolution
from sampan.core.ops.nn.norm import frozen_batch_norm
from sampan.core.ops.nn.pool import avg_pool, max_pool
from sampan.core.ops.reduction import mean_op
from sampan.core.ops.shape import transpose_op, unsqueeze_op
from sampan.core.symbolic import is_known
from sampan.static.ir.graph import Graph, Instruction, Location, Value, in_order
from sampan.static.passes.dce import dce
from sampan.static.passes.shape_env import KernelKind, ShapeEnv

_Call: TypeAlias = tuple[Op[Any], Sequence[Any]]

_TO_NHWC, _TO_NCHW = (0, 2, 3, 1), (0, 3, 1, 2)
_NHWC_POOLS: dict[Op[Any], Op[Any]] = {max_pool: max_pool_last, avg_pool: avg_pool_last}
# Fewer channels would leave most of a vector idle.
_MIN_CHANNELS = 8
# The kernel adds up a window plainly, which is accurate only for a small one.
_MAX_WINDOW = 256


def _leaves_nhwc(instruction: Instruction) -> bool:
    return instruction.op is transpose_op and instruction.args.perm == _TO_NCHW


class _LayoutRewriter:
    """Builds the new list of instructions."""

    def __init__(self, graph: Graph, sizes: ShapeEnv) -> None:
        self._sizes = sizes
        self.instructions: list[Instruction] = []
        self._nhwc: dict[Value, Value] = {}
        self._returned = set(graph.outputs)

    def add(self, instruction: Instruction) -> None:
        """Add an instruction, as NHWC if it has a form for that."""
        where = instruction.location
        if _leaves_nhwc(instruction):
            self._nhwc[instruction.outputs[0]] = instruction.args.x
        moved = (form := self._nhwc_call(instruction)) and self._sizes.call(*form, where)
        if not moved or self._sizes.choose(moved.op, moved.arguments)[1] == KernelKind.BODY:
            self.instructions.append(instruction)
            return
        (original,) = instruction.outputs
        self.instructions.append(moved)
        self._nhwc[original] = moved.outputs[0]
        view = self._emit(transpose_op, where, moved.outputs[0], _TO_NCHW)
        if original in self._returned:
            self._emit(ops.clone, where, view)
        self.instructions[-1] = dataclasses.replace(self.instructions[-1], outputs=[original])

    def _emit(self, op: Op[Any], where: Location, *arguments: Any) -> Value:
        self.instructions.append(self._sizes.call(op, arguments, where))
        return self.instructions[-1].outputs[0]

    def _as_nhwc(self, value: Value, where: Location) -> Value:
        """Return an image, or what broadcasts to one, with its channels last."""
        shape = value.shape
        if value in self._nhwc:
            return self._nhwc[value]
        if len(shape) < 4 and math.prod(shape) == 1:
            return value
        if len(shape) < 4:
            value = self._emit(unsqueeze_op, where, value, tuple(range(4 - len(shape))))
        return self._emit(transpose_op, where, value, _TO_NHWC)

    def _nhwc_call(self, instruction: Instruction) -> _Call | None:
        op, where = instruction.op, instruction.location
        if len(instruction.outputs) != 1 or len(shape := instruction.outputs[0].shape) != 4:
            return None
        args = instruction.args

        def changed(target: Op[Any], **changes: Any) -> _Call:
            return target, in_order(target, vars(args) | changes)

        if op is convolution:
            if args.weight.constant is None or self._sizes.example(shape[1]) < _MIN_CHANNELS:
                return None
            return changed(
                convolution_last, x=self._as_nhwc(args.x, where), residual=None, activation=""
            )
        moved = [value for value in instruction.reads() if value in self._nhwc]
        if not moved or not is_known(*instruction.arguments):
            return None
        if Trait.ANY_LAYOUT in op.traits or self._sizes.is_native(
            instruction, KernelKind.ELEMENTWISE
        ):
            example = self._sizes.example_shape
            if example(instruction.outputs[0]) not in map(example, moved):
                return None
            return op, op.map_inputs(lambda v, _: self._as_nhwc(v, where), instruction.arguments)
        if op is concat_op:
            images = [self._as_nhwc(value, where) for value in args.x]
            return changed(op, x=images, axis=_TO_NHWC.index(args.axis))

        # The others read one image.
        if moved != [getattr(args, "x", None)]:
            return None
        image, pixels = self._nhwc[args.x], math.prod(shape[2:])
        if op is frozen_batch_norm:
            return changed(op, x=image, axis=_TO_NHWC.index(args.axis))
        if op is mean_op:
            return changed(op, x=image, axes=tuple(sorted(map(_TO_NHWC.index, args.axes))))
        if op is avg_pool and pixels == 1 and args.adaptive and args.divisor is None:
            return mean_op, in_order(mean_op, {"x": image, "axes": (1, 2), "keepdim": True})
        if op in _NHWC_POOLS and self._sizes.assume(
            operator.le, math.prod(args.x.shape[2:]), _MAX_WINDOW * pixels
        ):
            return changed(_NHWC_POOLS[op], x=image)
        return None


def assign_layouts(graph: Graph, sizes: ShapeEnv) -> Graph:
    """Change the layout of the images in a graph that edits nothing in place."""
    if not any(each.op is convolution or _leaves_nhwc(each) for each in graph.instructions):
        return graph
    rewriter = _LayoutRewriter(graph, sizes)
    for instruction in graph.instructions:
        rewriter.add(instruction)
    return dce(Graph(graph.inputs, rewriter.instructions, graph.outputs))
