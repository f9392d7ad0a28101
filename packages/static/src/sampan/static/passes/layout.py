"""Carries images through an inference graph with their channels last.

A convolution with constant filters starts that layout, and the ops after it keep it while they can.
A moved image also gets a view in its first layout, which is dropped if nothing reads it.
"""

from __future__ import annotations

import dataclasses
import math
import operator
from collections.abc import Sequence
from typing import Any, TypeAlias

from sampan.core.dispatch.op import Op, registered_ops
from sampan.core.ops.fused.nhwc import avg_pool_last, convolution_last, max_pool_last
from sampan.core.symbolic import Dim, is_known
from sampan.static.ir.graph import Graph, Instruction, Location, Value
from sampan.static.ir.kinds import Kind
from sampan.static.passes.dce import dce
from sampan.static.passes.sizes import Sizes

_Call: TypeAlias = tuple[Op[Any], Sequence[Any]]

_TO_LAST, _TO_FIRST = (0, 2, 3, 1), (0, 3, 1, 2)
# Elementwise kernels that take attributes, and so are not of that Kind.
_ACTIVATIONS = frozenset({"clip", "gelu", "hardtanh", "leaky_relu"})
_POOLS = {"max_pool": max_pool_last, "avg_pool": avg_pool_last}
# Fewer channels would leave most of a vector idle.
_FEWEST_CHANNELS = 8
# The kernel adds up a window plainly, which is accurate only for a small one.
_LARGEST_WINDOW = 256


class _Mover:
    """Builds the new list of instructions."""

    def __init__(self, graph: Graph, sizes: Sizes) -> None:
        self._sizes = sizes
        self.instructions: list[Instruction] = []
        self._moved: dict[Value, Value] = {}
        self._returned = set(graph.outputs)

    def add(self, instruction: Instruction) -> None:
        """Add an instruction, in the new layout if it has a form there."""
        where = instruction.location
        moved = (form := self._form(instruction)) and self._sizes.call(*form, where)
        if not moved or self._sizes.choose(moved.op, moved.arguments)[1] == Kind.BODY:
            self.instructions.append(instruction)
            return
        (original,) = instruction.outputs
        self.instructions.append(moved)
        self._moved[original] = moved.outputs[0]
        view = self._emit("transpose", where, moved.outputs[0], _TO_FIRST)
        if original in self._returned:
            self._emit("clone", where, view)
        self.instructions[-1] = dataclasses.replace(self.instructions[-1], outputs=[original])

    def _emit(self, name: str, where: Location, *arguments: Any) -> Value:
        self.instructions.append(self._sizes.call(registered_ops()[name], arguments, where))
        return self.instructions[-1].outputs[0]

    def _last(self, value: Value, where: Location) -> Value:
        """Return an image, or what broadcasts to one, with its channels last."""
        shape = value.shape
        if value in self._moved:
            return self._moved[value]
        if len(shape) < 4 and math.prod(shape) == 1:
            return value
        if len(shape) < 4:
            value = self._emit("unsqueeze", where, value, tuple(range(4 - len(shape))))
        return self._emit("transpose", where, value, _TO_LAST)

    def _form(self, instruction: Instruction) -> _Call | None:
        op, where = instruction.op, instruction.location
        if len(instruction.outputs) != 1 or len(shape := instruction.outputs[0].shape) != 4:
            return None
        x, *rest = instruction.arguments or [None]
        if op.name == "convolution":
            if rest[0].constant is None or self._sizes.example(shape[1]) < _FEWEST_CHANNELS:
                return None
            return convolution_last, [self._last(x, where), *rest[:2], None, "", *rest[2:]]
        moved = [value for value in instruction.reads() if value in self._moved]
        if not moved or not is_known(*instruction.arguments):
            return None
        if op.name in _ACTIVATIONS or self._sizes.is_native(instruction, Kind.ELEMENTWISE):
            example = self._sizes.example_shape
            if example(instruction.outputs[0]) not in map(example, moved):
                return None
            return op, op.map_inputs(lambda v, _: self._last(v, where), instruction.arguments)
        if op.name == "concat":
            return op, [[self._last(value, where) for value in x], _TO_LAST.index(rest[0])]
        return self._form_of_one(op, x, rest, shape) if moved == [x] else None

    def _form_of_one(
        self, op: Op[Any], x: Value, rest: list[Any], shape: Sequence[Dim]
    ) -> _Call | None:
        """Return the form of an op that reads one image, and gives one of ``shape``."""
        image, pixels = self._moved[x], math.prod(shape[2:])
        if op.name == "frozen_batch_norm":
            return op, [image, *rest[:4], _TO_LAST.index(rest[4]), rest[5]]
        if op.name == "mean":
            return op, [image, tuple(sorted(map(_TO_LAST.index, rest[0]))), rest[1]]
        if op.name == "avg_pool" and pixels == 1 and rest[4] and rest[6] is None:
            return registered_ops()["mean"], [image, (1, 2), True]
        if op.name in _POOLS and self._sizes.assume(
            operator.le, math.prod(x.shape[2:]), _LARGEST_WINDOW * pixels
        ):
            return _POOLS[op.name], [image, *rest]
        return None


def put_channels_last(graph: Graph, sizes: Sizes) -> Graph:
    """Change the layout of the images in a graph that edits nothing in place."""
    mover = _Mover(graph, sizes)
    for instruction in graph.instructions:
        mover.add(instruction)
    return dce(Graph(graph.inputs, mover.instructions, graph.outputs))
