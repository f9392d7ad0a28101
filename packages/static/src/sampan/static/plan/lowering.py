"""Optimises a specialised graph, and hands it to native code."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sampan.core import Tensor
from sampan.kernels import _native
from sampan.static.graph import Graph, Value
from sampan.static.plan.chains import fuse_chains
from sampan.static.plan.duplicates import merge_duplicates
from sampan.static.plan.effects import Edited
from sampan.static.plan.epilogues import fuse_epilogues
from sampan.static.plan.interpreter import Interpreter, locate
from sampan.static.plan.kinds import stand_in, stand_ins
from sampan.static.plan.layouts import put_channels_last
from sampan.static.plan.packing import share_packings
from sampan.static.plan.rewriting import remove_unused
from sampan.static.plan.slices import fuse_slices
from sampan.static.plan.sums import fuse_sums

_ABSENT = -1


def optimise(graph: Graph, edited: Edited) -> Graph:
    """Run the passes on a graph whose sizes are all known."""
    graph = remove_unused(merge_duplicates(graph, edited))
    if not edited and any(each.op.name == "convolution" for each in graph.instructions):
        graph = put_channels_last(graph)
    for fuse in (fuse_slices, fuse_sums, fuse_epilogues, share_packings, fuse_chains):
        graph = fuse(graph)
    return graph


class Plan:
    """A graph whose sizes are all known, as a list of kernel calls."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        operands: list[list[Value | None]] = []
        for each in graph.instructions:
            operands.append([])
            each.op.map_inputs(lambda value, _: operands[-1].append(value), each.arguments)
        used = [*(value for values in operands for value in values), *graph.outputs]
        constants = {v: v.constant for v in used if v is not None and v.constant is not None}
        made = [value for each in graph.instructions for value in each.outputs]
        slots = {value: slot for slot, value in enumerate([*graph.inputs, *constants, *made])}
        calls = [
            (
                each.op,
                stand_ins(each.op, each.arguments),
                [_ABSENT if value is None else slots[value] for value in values],
            )
            for each, values in zip(graph.instructions, operands, strict=True)
        ]
        self.native = _native.Plan(
            list(map(stand_in, graph.inputs)),
            list(constants.values()),
            calls,
            [slots[value] for value in graph.outputs],
        )

    def __call__(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        """Return the outputs, which may share memory with anything but a later run."""
        return self.native.run(inputs, self._compute)

    def _compute(self, step: int, tensors: list[Any]) -> list[Tensor]:
        """Run a step that has no kernel, or whose kernel has met bad data."""
        instruction, operands = self.graph.instructions[step], iter(tensors)
        op = instruction.op
        try:
            result = op(*op.map_inputs(lambda *_: next(operands), instruction.arguments))
        except Exception as error:
            locate(error, instruction)
            raise
        results: list[Tensor] = result if instruction.returns_list else [result]
        return results


class DevicePlan(Plan):
    """The same for a GPU, where each chain is one kernel and Python launches the calls."""

    def __init__(self, graph: Graph, edited: Edited) -> None:
        self.graph = fuse_chains(remove_unused(graph))
        self._interpreter = Interpreter(self.graph, edited)

    def __call__(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        """Return the outputs."""
        self._interpreter.run(tensors := dict(zip(self.graph.inputs, inputs, strict=True)))
        return [tensors[v] if v.constant is None else v.constant for v in self.graph.outputs]
