"""Layout assignment: carries images through an inference graph as NHWC.

A convolution with constant filters starts that layout, as does a transposition from it, and the ops
after it keep it while they can. A moved image also gets a view as NCHW, which is dropped if
nothing reads it.
"""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Sequence
from typing import Any, TypeAlias

from sampan.core import ops
from sampan.core.dispatch.op import Op
from sampan.core.dispatch.shape_inference import Spec
from sampan.core.dispatch.traits import Trait
from sampan.core.ops.concat_split import concat_op, split_op
from sampan.core.ops.copy import sealed
from sampan.core.ops.fused.nhwc import (
    NHWC_FORMS,
    convolution_last,
    convolution_transpose_last,
    global_average_last,
    interleave_last,
)
from sampan.core.ops.indexing import axis_bounds, slice_op
from sampan.core.ops.nn.conv import convolution, convolution_transpose
from sampan.core.ops.nn.norm import frozen_batch_norm
from sampan.core.ops.nn.pool import avg_pool, max_pool
from sampan.core.ops.reduction import mean_op
from sampan.core.ops.shape import transpose_op, unsqueeze_op
from sampan.core.symbolic import is_known
from sampan.static.ir.constants import constant
from sampan.static.ir.graph import Graph, Instruction, Location, Value, in_order, substitute
from sampan.static.passes.dce import dce
from sampan.static.passes.shape_env import KernelKind, ShapeEnv

_Call: TypeAlias = tuple[Op[Any], Sequence[Any]]

_TO_NHWC, _TO_NCHW = (0, 2, 3, 1), (0, 3, 1, 2)
_SWAP_GROUPS = (0, 2, 1, 3, 4)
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
        self._replaced: dict[Value, Value] = {}
        self._producers: dict[Value, Instruction] = {}
        self._returned = set(graph.outputs)

    def add(self, instruction: Instruction) -> None:
        """Add an instruction, as NHWC if it has a form for that."""
        if self._replaced:
            instruction = substitute(instruction, self._replaced)
        where = instruction.location
        if instruction.op is transpose_op and instruction.args.perm == _TO_NHWC:
            # The way there and back would leave a view, which no kernel may overwrite.
            image, (result,) = self._nhwc.get(instruction.args.x), instruction.outputs
            if image is not None and result not in self._returned:
                self._replaced[result] = image
                return
        if _leaves_nhwc(instruction):
            self._nhwc[instruction.outputs[0]] = instruction.args.x
        self._producers.update(dict.fromkeys(instruction.outputs, instruction))
        if instruction.op is split_op and instruction.args.x in self._nhwc:
            axis = instruction.args.axis
            lengths = [value.shape[axis] for value in instruction.outputs]
            if is_known(tuple(lengths)):
                parts = self._cut(
                    self._nhwc[instruction.args.x], _TO_NHWC.index(axis), lengths, where
                )
                for original, part in zip(instruction.outputs, parts, strict=True):
                    self._replace(original, part, where)
                return
        form = self._nhwc_call(instruction)
        if not form or self._sizes.choose(*form)[1] == KernelKind.BODY:
            self.instructions.append(instruction)
            return
        # The original's inference has found these sizes, and guards them in later runs.
        original = instruction.outputs[0]
        shape = [original.shape[axis] for axis in _TO_NHWC]
        image = Value(form[0].name, Spec(shape, original.spec.dtype))
        self._producers[image] = Instruction(*form, [image], False, where)
        self.instructions.append(self._producers[image])
        self._replace(original, image, where)

    def _replace(self, original: Value, image: Value, where: Location) -> None:
        self._nhwc[original] = image
        view = original
        if original in self._returned:
            view = Value(original.name, Spec(original.shape, original.spec.dtype))
        # Most such views go unread, so they are not worth inferring.
        self.instructions.append(Instruction(transpose_op, [image, _TO_NCHW], [view], False, where))
        if view is not original:
            self.instructions.append(Instruction(ops.clone, [view], [original], False, where))

    def _cut(self, image: Value, axis: int, lengths: Sequence[int], where: Location) -> list[Value]:
        """Return views of consecutive parts, which the channels-last kernels read in place."""
        bounds = itertools.pairwise(itertools.accumulate(lengths, initial=0))
        return [self._emit(slice_op, where, image, *axis_bounds(4, axis, *each)) for each in bounds]

    def _shuffled_groups(self, reshape: Instruction) -> Sequence[Value] | None:
        """Return the groups of channels that a shuffle interleaves, if this is its last step."""
        swap = self._producers.get(reshape.reads()[0])
        if not swap or swap.op is not transpose_op or swap.args.perm != _SWAP_GROUPS:
            return None
        first = self._producers.get(swap.args.x)
        if not first or Trait.RESHAPE not in first.op.traits:
            return None
        x, (batch, groups, size, *pixels) = first.reads()[0], swap.args.x.shape
        if x not in self._nhwc or not is_known(groups, size) or groups * size == 0:
            return None
        shape = (batch, groups * size, *pixels)
        if not all(self._sizes.same_shape(v.shape, shape) for v in (x, reshape.outputs[0])):
            return None
        join = self._producers.get(self._nhwc[x])
        is_joined = join and join.op is concat_op and join.args.axis == 3
        if join and is_joined and all(part.shape[3] == size for part in join.args.x):
            return list(join.args.x)
        return self._cut(self._nhwc[x], 3, [size] * groups, reshape.location)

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
        if (tensor := value.constant) is not None:
            return constant(
                tensor.reshape([1] * (4 - len(shape)) + tensor.shape).transpose(_TO_NHWC)
            )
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
            epilogue = {"residual": None, "activation": "", "scale": 1.0, "shift": 0.0}
            return changed(convolution_last, x=self._as_nhwc(args.x, where), **epilogue)
        if Trait.RESHAPE in op.traits and (groups := self._shuffled_groups(instruction)):
            return interleave_last, [groups]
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
        is_average = op is avg_pool and args.adaptive and args.divisor is None
        if (is_average or (op is mean_op and tuple(args.axes) == (2, 3))) and pixels == 1:
            return global_average_last, [image]
        if op is mean_op:
            return changed(op, x=image, axes=tuple(sorted(map(_TO_NHWC.index, args.axes))))
        if op is slice_op and 0 not in args.steps:
            bounds = ([each[axis] for axis in _TO_NHWC] for each in instruction.arguments[1:])
            return op, [image, *map(tuple, bounds)]
        if op is convolution_transpose and (weight := args.weight.constant) is not None:
            return changed(convolution_transpose_last, x=image, weight=constant(sealed(weight)))
        is_pool = op is max_pool or op is avg_pool
        if op not in NHWC_FORMS or self._sizes.example(shape[1]) < _MIN_CHANNELS * (not is_pool):
            return None
        area = math.prod(args.x.shape[2:])
        if is_pool and not self._sizes.assume(operator.le, area, _MAX_WINDOW * pixels):
            return None
        return changed(NHWC_FORMS[op], x=image)


def assign_layouts(graph: Graph, sizes: ShapeEnv) -> Graph:
    """Change the layout of the images in a graph that edits nothing in place."""
    if not any(each.op is convolution or _leaves_nhwc(each) for each in graph.instructions):
        return graph
    rewriter = _LayoutRewriter(graph, sizes)
    for instruction in graph.instructions:
        rewriter.add(instruction)
    return dce(Graph(graph.inputs, rewriter.instructions, graph.outputs))
