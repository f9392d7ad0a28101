"""Runs a graph as one node of the tape."""

from __future__ import annotations

import functools
import operator
from collections.abc import Container, Sequence
from typing import Any

from sampan.autograd.saved_tensors import current_pack_hook
from sampan.core import Tensor, is_grad_enabled
from sampan.core.dispatch.modes import using_mode
from sampan.jit.interrupts import restores_modes
from sampan.kernels import _native
from sampan.static import Variable
from sampan.static.autodiff import differentiate
from sampan.static.ir.builder import FreezingBuilder
from sampan.static.ir.constants import symbolic_zeros
from sampan.static.ir.graph import Graph, Value, free_values
from sampan.static.passes.dce import prune_deep
from sampan.static.runtime.runner import Runner
from sampan.static.sparse_grad import GradientOutputs

_version_of = operator.attrgetter("_edits")


def _takes_gradient(value: Value) -> bool:
    return not value.stop_gradient and value.spec.dtype.is_differentiable


class _Backward:
    """The gradients of a graph's inputs, when only the outputs at ``present`` have one."""

    def __init__(self, forward: Graph, present: Sequence[int]) -> None:
        self._forward = forward
        ends = [forward.outputs[at] for at in present]
        self._seeds = [Value(f"{end.name}@GRAD", end.spec, stop_gradient=False) for end in ends]
        sources, builder = list(filter(_takes_gradient, forward.inputs)), FreezingBuilder()
        with using_mode(builder):
            seeds = zip(ends, map(Variable, self._seeds), strict=True)
            grads = differentiate(builder, forward.instructions, seeds, sources)
        self.targets = [at for at, value in enumerate(forward.inputs) if value in grads]
        self.layout = GradientOutputs(builder, [grads[forward.inputs[at]] for at in self.targets])
        self._outputs = self.layout.values
        self._instructions = prune_deep(builder.instructions, self._outputs)
        self.reads = self._besides_seeds(self._instructions)
        used = {
            v for each in self._instructions if each.op is not symbolic_zeros for v in each.reads()
        }
        used.update(self._outputs, forward.inputs)  # `differentiable` starts from the inputs.
        self.reads_in_full = [value for value in self.reads if value in used]
        self.runner = Runner(Graph([*self.reads, *self._seeds], self._instructions, self._outputs))

    def _besides_seeds(self, instructions: Sequence[Any]) -> list[Value]:
        return [v for v in free_values(instructions, self._outputs) if v not in self._seeds]

    @functools.cached_property
    def differentiable(self) -> tuple[list[Value], DifferentiableGraph]:
        """What ``create_graph`` needs: the same gradients, as a function of the graph's inputs."""
        pure = [each for each in self._forward.instructions if not each.op.is_stateful]
        instructions = prune_deep([*pure, *self._instructions], self._outputs)
        reads = self._besides_seeds(instructions)
        if any(_takes_gradient(value) and value not in self._forward.inputs for value in reads):
            raise NotImplementedError(
                "to_static: create_graph cannot repeat a branch or a loop that draws random "
                "numbers or prints. Call the function's dygraph_function."
            )
        return reads, DifferentiableGraph(
            Graph([*reads, *self._seeds], instructions, self._outputs)
        )


class DifferentiableGraph:
    """A graph without state, whose outputs get a history if its inputs take gradients.

    The caller is about to overwrite the inputs in ``edited``, so backward keeps copies of those.
    """

    def __init__(self, graph: Graph, edited: Sequence[Value] = ()) -> None:
        self.graph = graph
        self.live = [at for at, value in enumerate(graph.outputs) if _takes_gradient(value)]
        self._backwards: dict[tuple[int, ...], tuple[_Backward, list[int]]] = {}
        whole = _Backward(graph, self.live)
        drawn = [v for each in graph.instructions if each.op.is_stateful for v in each.outputs]
        # A pass from only some outputs needs the shapes of an RNN's other results, for its zeros.
        passes = (each for each in graph.instructions if each.op.unrolls)
        ends = [value for each in passes for value in each.outputs if _takes_gradient(value)]
        wanted = dict.fromkeys([*whole.reads_in_full, *drawn] if self.live else ())
        at_hand = {*graph.inputs, *graph.outputs}.difference(edited)
        outputs = [*graph.outputs, *(value for value in wanted if value not in at_hand)]
        # Where only the shape is read, keeping the elements would cost memory and prevent fusion.
        at_hand.update(wanted)
        shaped = [v for v in dict.fromkeys([*whole.reads, *ends]) if v not in at_hand]
        with using_mode(builder := FreezingBuilder()):
            outlines = [builder.value_of(symbolic_zeros(Variable(value))) for value in shaped]
        instructions = [*graph.instructions, *builder.instructions]
        self._runner = Runner(Graph(graph.inputs, instructions, outputs + outlines), len(outlines))
        self.slots = {value: at for at, value in enumerate([*graph.inputs, *outputs, *shaped])}
        self.targets = whole.targets
        self._backwards[tuple(self.live)] = whole, [self.slots[value] for value in whole.reads]

    def backward(self, present: tuple[int, ...]) -> tuple[_Backward, list[int]]:
        """Return the backward graph for these outputs, and where its inputs were saved."""
        if present not in self._backwards:
            part = _Backward(self.graph, present)
            self._backwards[present] = part, [self.slots[value] for value in part.reads]
        return self._backwards[present]

    def __call__(self, inputs: list[Tensor]) -> list[Tensor]:
        """Return the outputs."""
        results = self._runner(inputs)
        outputs = results[: len(self.graph.outputs)]
        if self.live:
            sources = [inputs[at] for at in self.targets]
            node = _native.connect(_GraphNode(self, inputs + results), sources, outputs)
            for at in self.live:
                outputs[at] = _native.as_output(outputs[at], node, at)
        return outputs


class _GraphNode:
    """One run of a graph, as the tape calls it."""

    def __init__(self, differentiable_graph: DifferentiableGraph, saved: list[Any]) -> None:
        self._differentiable, self._saved = differentiable_graph, saved
        self._freed: set[int] = set()
        # The caller can edit only the graph's own inputs and outputs, which come first.
        exposed = len(differentiable_graph.graph.inputs) + len(differentiable_graph.graph.outputs)
        self._versions = list(map(_version_of, saved[:exposed]))
        # `saved_tensors_hooks` gets the rest, which only this node holds.
        self._packed: Container[int] = ()
        if (pack := current_pack_hook()) is not None:
            self._packed = {at for at in range(exposed, len(saved)) if type(saved[at]) is Tensor}
            self._saved = [pack(x) if at in self._packed else x for at, x in enumerate(saved)]

    @restores_modes
    def __call__(self, node: _native.Node, grads: list[Any], retain: bool) -> list[Tensor | None]:
        differentiable_graph = self._differentiable
        present = tuple([at for at in differentiable_graph.live if grads[at] is not None])
        backward, slots = differentiable_graph.backward(present)
        seeds = [grads[at] for at in present]
        if is_grad_enabled():
            reads, differentiable = backward.differentiable
            results = differentiable(
                self._restore([differentiable_graph.slots[v] for v in reads]) + seeds
            )
        else:
            results = backward.runner(self._restore(slots) + seeds)
        if not retain and slots:
            self._free(slots if len(present) < len(differentiable_graph.live) else None)
        by_input = dict(zip(backward.targets, backward.layout.gradients(results), strict=True))
        return list(map(by_input.get, differentiable_graph.targets))

    def _free(self, slots: list[int] | None) -> None:
        """Free all, or only ``slots``: other outputs may yet have their own pass, as eagerly."""
        if slots is None:
            self._saved = []
        for slot in slots or ():
            self._saved[slot] = None
            self._freed.add(slot)

    def _restore(self, slots: list[int]) -> list[Tensor]:
        saved, versions = self._saved, self._versions
        if slots and not (saved and self._freed.isdisjoint(slots)):
            raise RuntimeError(
                "to_static: an earlier backward pass freed the tensors saved for this one. "
                "Pass retain_graph=True to that pass."
            )
        for slot, version in enumerate(versions if slots else ()):
            if saved[slot] is not None and saved[slot]._edits != version and slot in slots:
                name = next(
                    value.name for value, at in self._differentiable.slots.items() if at == slot
                )
                raise RuntimeError(
                    f"to_static: the gradient needs {name}, which an inplace operation has "
                    "modified since. Edit a clone, or run backward first."
                )
        if self._packed:
            return [saved[at]() if at in self._packed else saved[at] for at in slots]
        return list(map(saved.__getitem__, slots))
