"""Runs a graph."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Sequence

from sampan.core import Tensor
from sampan.core.dispatch.fallback import all_on
from sampan.core.dispatch.modes import has_global_mode
from sampan.kernels import _native, deferring_gc
from sampan.static.ir.effects import find_mutated
from sampan.static.ir.graph import Graph, Value
from sampan.static.passes.pipeline import prepare_weights
from sampan.static.runtime.interpreter import Interpreter
from sampan.static.runtime.plan import Plan, Schedule
from sampan.static.runtime.plan_cache import FastPath, Stage, run_new_stage

__all__ = ["Runner"]


def _without_overridden(graph: Graph) -> Graph:
    """Send elsewhere the outputs that would replace a Value that already exists."""
    defined, instructions = set(graph.inputs), list(graph.instructions)
    for position, each in enumerate(instructions):
        if not defined.isdisjoint(each.outputs):
            outputs = [Value(v.name, v.spec) if v in defined else v for v in each.outputs]
            instructions[position] = dataclasses.replace(each, outputs=outputs)
        defined.update(each.outputs)
    return Graph(graph.inputs, instructions, graph.outputs)


class Runner:
    """Calls a graph on tensors, whatever the mode, and records nothing for autograd.

    It edits in place the inputs that the graph mutates. No output shares memory with an input, with
    another output or with a later run. Calls may nest, and may come from several threads at once.
    It runs on the inputs' GPU, or else on the current device, and moves there what it only reads.
    The graph's constants must not change, as it keeps folded and packed copies of them.
    The last ``shape_only`` outputs are not copied into memory of their own.
    """

    def __init__(self, graph: Graph, shape_only: int = 0) -> None:
        self.graph, self._owned = graph, len(graph.outputs) - shape_only
        self._as_written = graph = _without_overridden(graph)
        mutated = find_mutated(graph.instructions)
        # Folding needs the constants on one device, which is the host if they all are there.
        constants = (v.constant for each in graph.instructions for v in each.reads())
        with all_on(_native.highest_device(constants)):
            self._interpreter = Interpreter(prepare_weights(graph, mutated), mutated)
        self._stages: dict[int, Stage] = {}
        self._fast_path: FastPath | None = None

    @property
    def plans(self) -> list[Plan]:
        """The plans that are kept, in the order of their stages."""
        return [plan for stage in self._stages.values() for plan in stage.plans.values()]

    @property
    def schedules(self) -> list[Schedule]:
        """What the passes have made, in the order of the stages."""
        return [each for stage in self._stages.values() for each in stage.schedules]

    @functools.cached_property
    def _checker(self) -> Interpreter:
        """Folding and fusion would hide which of the user's ops gave NaN."""
        return Interpreter(self._as_written, self._interpreter.mutated)

    def __call__(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        """Return a tensor for each of the graph's outputs."""
        # Context managers would cost as much as a small plan does.
        mode, is_recording = _native.set_mode(None), _native.swap_grad_enabled(False)
        device = _native.device_for(inputs)
        choice = _native.swap_thread_device((device, True))
        try:
            results = self._fast_path(inputs) if self._fast_path and not has_global_mode() else None
            if results is None:
                results = self._run(dict(zip(self.graph.inputs, inputs, strict=True)))
            for at in _native.find_shared(results, device):
                if at >= self._owned:
                    break
                if not results[at]._is_exclusive() or results[at]._device != device:
                    results[at] = results[at].clone()
            return results
        finally:
            _native.swap_thread_device(choice)
            _native.swap_grad_enabled(is_recording)
            _native.set_mode(mode)

    def _run(self, tensors: dict[Value, Tensor]) -> list[Tensor]:
        """Return new handles on the outputs, so that memory with another owner shows as shared."""
        interpreter = self._interpreter
        start, end = 0, len(interpreter.instructions)
        if has_global_mode():
            interpreter = self._checker
            interpreter.run(tensors)
            start = end
        while start < end:
            if stage := self._stages.get(start):
                stage.run(tensors)
            else:
                with deferring_gc():
                    stage = self._stages[start] = run_new_stage(interpreter, tensors, start)
                self._fast_path = stage.fast_path(self.graph.inputs)
            start = stage.stop
        outputs = interpreter.outputs
        return _native.aliases([tensors[v] if v.constant is None else v.constant for v in outputs])
