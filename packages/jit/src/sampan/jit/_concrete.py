"""A trace, as users inspect it."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

from sampan.core import Tensor
from sampan.jit._nests import flatten, rebuild
from sampan.jit._trace import Trace
from sampan.static import Operator, Program, Variable
from sampan.static.control.trimming import trim
from sampan.static.graph import Graph, free_values


@dataclasses.dataclass(frozen=True, eq=False)
class ConcreteProgram:
    """What a function returns for one kind of arguments, without its edits, checks and prints.

    ``graph`` takes the ``inputs`` and then the ``parameters``, which are the captured tensors that
    it reads, all under distinct names. It gives each tensor in ``outputs`` once, in order.
    """

    function: Callable[..., Any]
    inputs: list[Variable]
    outputs: Any
    parameters: list[Tensor]
    graph: Graph

    @staticmethod
    def of(function: Callable[..., Any], trace: Trace) -> ConcreteProgram:
        """Describe a trace of ``function``."""
        outputs, _ = rebuild(trace.structure, list(map(Variable, trace.graph.outputs)))
        results = [each._value for each in flatten(outputs)[1] if isinstance(each, Variable)]
        instructions = trim(trace.graph.instructions, results)
        count = len(trace.graph.inputs) - len(trace.captured)
        arguments, read = trace.graph.inputs[:count], set(free_values(instructions, results))
        captured = zip(trace.graph.inputs[count:], trace.captured, strict=True)
        state = {value: tensor for value, tensor in captured if value in read}
        graph = Graph([*arguments, *state], instructions, results)
        inputs = list(map(Variable, arguments))
        return ConcreteProgram(function, inputs, outputs, list(state.values()), graph)

    @property
    def state(self) -> dict[str, Tensor]:
        """The parameters, by their names in the graph."""
        names = [value.name for value in self.graph.inputs[len(self.inputs) :]]
        return dict(zip(names, self.parameters, strict=True))

    @functools.cached_property
    def main_program(self) -> Program:
        """The graph as a Program, which an Executor runs on the parameters as they are then."""
        program, code = Program(), self.graph.instructions
        block = program.global_block()
        for value, tensor in zip(
            self.graph.inputs[len(self.inputs) :], self.parameters, strict=True
        ):
            value.source = tensor.detach
        for value in [*self.graph.inputs, *(v for each in code for v in each.outputs)]:
            block._add(Variable(value))
        for variable in self.inputs:
            block.var(variable.name).is_data = True
        block.ops += [Operator(each.op.name, program._phase, [each]) for each in code]
        return program
