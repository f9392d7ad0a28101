"""Runs a graph."""

from __future__ import annotations

from collections.abc import Sequence

from sampan.core import Tensor, no_grad
from sampan.core.dispatch import using_mode
from sampan.static.graph import Graph, Value

__all__ = ["Runner"]


class Runner:
    """Calls a graph on tensors, whatever the mode, and records nothing for autograd.

    It edits in place the inputs that the graph mutates. No output shares memory with an input, with
    another output or with a later run.
    """

    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    def __call__(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        """Return a tensor for each of the graph's outputs."""
        tensors = dict(zip(self.graph.inputs, inputs, strict=True))

        def tensor_of(value: Value) -> Tensor:
            return tensors[value] if value.constant is None else value.constant

        with using_mode(None), no_grad():
            for instruction in self.graph.instructions:
                try:
                    result = instruction.op(*instruction.bind(tensor_of))
                except Exception as error:
                    if len(error.args) == 1:
                        error.args = (f"{error}\n  {instruction.origin()}",)
                    raise
                results = result if instruction.returns_list else [result]
                for value, tensor in zip(instruction.outputs, results, strict=True):
                    tensors.setdefault(value, tensor)
            return [tensor_of(value).clone() for value in self.graph.outputs]
