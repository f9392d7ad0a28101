"""A trace, as users inspect it."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

from sampan.core import Tensor
from sampan.jit._nests import rebuild
from sampan.jit._trace import Trace
from sampan.static import Operator, Program, Variable
from sampan.static.graph import Graph


@dataclasses.dataclass(frozen=True, eq=False)
class ConcreteProgram:
    """A function's ops for one kind of arguments.

    ``graph`` takes the ``inputs`` and then the ``parameters``, which are all the captured tensors.
    """

    function: Callable[..., Any]
    inputs: list[Variable]
    outputs: Any
    parameters: list[Tensor]
    graph: Graph
    main_program: Program

    @staticmethod
    def of(function: Callable[..., Any], trace: Trace) -> ConcreteProgram:
        """Describe a trace of ``function``."""
        graph, program = trace.graph, Program()
        block = program.global_block()
        for value in [*graph.inputs, *(v for each in graph.instructions for v in each.outputs)]:
            block._add(Variable(value))
        block.ops += [Operator(i.op.name, program._phase, [i]) for i in graph.instructions]
        inputs = list(map(Variable, graph.inputs[: len(graph.inputs) - len(trace.captured)]))
        outputs, _ = rebuild(trace.structure, list(map(Variable, trace.result_values)))
        return ConcreteProgram(function, inputs, outputs, list(trace.captured), graph, program)
