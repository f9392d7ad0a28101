"""A trace, as users inspect it."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import weakref
from collections.abc import Callable, Mapping
from typing import Any

from sampan.core import Tensor, ops
from sampan.core.dispatch.shape_inference import Spec, shapes_match
from sampan.core.ops.copy import overwrite
from sampan.core.pytree import children, unflatten
from sampan.jit.trace import Trace
from sampan.nn import Layer
from sampan.static import Operator, Program, Variable
from sampan.static.ir.assertions import CHECK_TOKEN, TOKEN
from sampan.static.ir.graph import Graph, Instruction, Location, Value, free_values
from sampan.static.passes.dce import prune_deep

output_positions: weakref.WeakKeyDictionary[Value, int] = weakref.WeakKeyDictionary()
"""Where each output of a ConcreteProgram lies, since ``output_spec`` may name its variable."""


def in_key_order(tree: Any) -> list[Tensor]:
    """Return each tensor of a pytree once, taking a dict by its sorted keys."""
    if (found := children(tree)) is None:
        return [tree] if isinstance(tree, Tensor) else []
    items = found[1]
    if isinstance(tree, dict):
        try:
            items = [tree[key] for key in sorted(tree)]
        except TypeError:
            items = [tree[key] for key in sorted(tree, key=repr)]
    return list(dict.fromkeys(tensor for item in items for tensor in in_key_order(item)))


def _name_state(captured: Mapping[Value, Tensor], owner: Any, arguments: list[Value]) -> None:
    """Name a layer's tensors alike in all its methods, which share them by name once loaded."""
    held = dict.fromkeys(
        [*owner.parameters(), *owner.buffers()] if isinstance(owner, Layer) else ()
    )
    others = [value for value, x in captured.items() if x not in held]
    taken, names = {value.name for value in (*arguments, *others)}, {}
    for x in held:
        options = (f"{x.name}_{number}" if number else x.name for number in itertools.count())
        names[x] = next(name for name in options if name not in taken)
        taken.add(names[x])
    for value, x in captured.items():
        value.name = names.get(x, value.name)


def _append_writes(
    code: list[Instruction],
    results: list[Value],
    writes: Mapping[Value, Value],
    captured: Mapping[Value, Tensor],
    buffers: set[Tensor],
) -> list[Value]:
    """Add what overwrites the captured tensors. Return the results, safe from being overwritten."""
    kept = {}
    for target, final in writes.items():
        is_print = target.name.startswith(TOKEN) and not target.name.startswith(CHECK_TOKEN)
        if target not in captured or final is target or is_print:
            continue
        if shapes_match(final.spec.shape, target.spec.shape):
            kept[target] = final
        elif captured[target] in buffers:
            raise ValueError(
                f"The buffer {target.name} has shape {target.spec.shape} and is replaced by a "
                f"tensor of shape {final.spec.shape}, but a program's state keeps its shape. Pass "
                "it in and return it."
            )
    where = Location.of_caller()
    # Any of these may be a view of what is overwritten.
    copies = {v: Value(f"{v.name}.kept", v.spec) for v in (*results, *kept.values()) if kept}
    code += [Instruction(ops.clone, [v], [copy], False, where) for v, copy in copies.items()]
    for target, final in kept.items():
        target.source = captured[target].detach
        code.append(Instruction(overwrite, [target, copies[final]], [], True, where))
    return [copies.get(value, value) for value in results]


@dataclasses.dataclass(frozen=True, eq=False)
class ConcreteProgram:
    """What a function does for one kind of arguments, without its prints.

    ``graph`` takes the ``inputs`` and then the ``parameters``, which are the captured tensors that
    it reads or overwrites, all under distinct names. It gives each tensor in ``outputs`` once.
    Both sides are in Paddle's order, which takes a dict by its sorted keys.
    """

    function: Callable[..., Any]
    inputs: list[Variable]
    outputs: Any
    parameters: list[Tensor]
    graph: Graph

    @staticmethod
    def of(function: Callable[..., Any], trace: Trace) -> ConcreteProgram:
        """Describe a trace of ``function``."""
        outputs, stored = unflatten(trace.treedef, list(map(Variable, trace.graph.outputs)))
        results = [each._value for each in in_key_order(outputs) if isinstance(each, Variable)]
        count = len(trace.graph.inputs) - len(trace.captured)
        given = unflatten(trace.arguments, list(map(Variable, trace.graph.inputs)))
        arguments = [each._value for each in in_key_order(given) if isinstance(each, Variable)]
        captured = dict(zip(trace.graph.inputs[count:], trace.captured, strict=True))
        owner = getattr(function, "__self__", function)
        buffers = set(owner.buffers() if isinstance(owner, Layer) else ())
        code, writes = [*trace.graph.instructions], dict(trace.writes)
        # A buffer may be replaced without being read, for another method to read.
        for (place, key), new in zip(trace._stores, stored, strict=True):
            old = place.get(key, None)
            is_unread = isinstance(old, Tensor) and old in buffers - set(trace.captured)
            if is_unread and isinstance(new, Variable) and new.shape == old.shape:
                captured[target := Value(old.name, Spec(old.shape, old.dtype))] = old
                writes[target] = new._value
        _name_state(captured, owner, arguments)
        inspected = {tensor for tensor, _ in trace._inspected}
        if stale := [v.name for v in writes if captured.get(v) in inspected]:
            raise ValueError(
                f"Python reads the value of {stale[0]}, which each run changes, so a program would "
                "keep the first. Compute with the tensor, and not with its item() or numpy()."
            )
        output_positions.update(zip(results, itertools.count()))
        results = _append_writes(code, results, writes, captured, buffers)
        output_positions.update(zip(results, itertools.count()))
        instructions = prune_deep(code, results)
        read = set(free_values(instructions, results))
        state = {v: x for v, x in captured.items() if v in read and not v.name.startswith(TOKEN)}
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
