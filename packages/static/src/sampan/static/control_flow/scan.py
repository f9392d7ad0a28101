"""The graph's forms of `collect_while` and `scan` in `sampan.core.loops`."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from sampan.core import Tensor, is_grad_enabled, loops
from sampan.core.dispatch.shape_inference import UNKNOWN, Spec
from sampan.core.dispatch.traits import Trait
from sampan.core.ops.sizes import size_of
from sampan.core.pytree import tree_leaves, tree_map, tree_replace_leaves
from sampan.static.control_flow.naming import SameNames
from sampan.static.control_flow.scan_op import scan_loop, symbols_of
from sampan.static.control_flow.subgraph import Trace, append_op, new_value, tracing
from sampan.static.control_flow.tensor_array import create_array, tensor_array_to_tensor
from sampan.static.control_flow.while_loop import while_loop
from sampan.static.ir.builder import GraphBuilder
from sampan.static.ir.effects import has_effects
from sampan.static.ir.graph import Value
from sampan.static.ir.variable import Variable

Step = Callable[[Any, Any], tuple[Any, Any]]


@GraphBuilder.implements
def collect_while(
    builder: GraphBuilder,
    test: Callable[[Any], Any],
    step: Callable[[Any], tuple[Any, Any]],
    state: Any,
) -> tuple[Any, Any]:
    """Record the first step, which shows what the outputs are, and a loop for the others."""
    names = SameNames()
    with names.again():
        first, state = step(state)
    arrays = tree_map(lambda x: create_array(x.dtype, [x]), first)

    def body(state: Any) -> list[Any]:
        with names.again():
            outputs, state = step(state)
        for array, output in zip(tree_leaves(arrays), tree_leaves(outputs), strict=True):
            array.append(output)
        return [state]

    (state,) = while_loop(test, body, [state])
    return tree_map(lambda array: tensor_array_to_tensor(array, 0, True)[0], arrays), state


class _Attributes:
    """The attributes of some objects, and the items of the lists and dicts among them."""

    def __init__(self, owners: Sequence[object]) -> None:
        tables = [vars(owner) for owner in owners]
        inner = [x for table in tables for x in table.values() if isinstance(x, (list, dict))]
        self._copies: list[tuple[Any, Any]] = [(each, each.copy()) for each in (*tables, *inner)]

    def restore(self) -> bool:
        """Put them back, and return whether any had changed. Parameters may be made lazily."""
        has_changed = False
        for holder, copy in self._copies:
            if isinstance(holder, list):
                is_same = list(map(id, holder)) == list(map(id, copy))
            else:
                is_same = copy.keys() <= holder.keys() and all(
                    copy.get(key, holder) is x or _is_persistent(x) for key, x in holder.items()
                )
            if not is_same:
                has_changed = True
                holder.clear()
                holder.extend(copy) if isinstance(holder, list) else holder.update(copy)
        return has_changed


def _is_persistent(x: Any) -> bool:
    return getattr(x, "persistable", False) or hasattr(x, "sublayers")


def _like(builder: GraphBuilder, value: Value, skipped: int = 0) -> Value:
    spec = Spec(value.spec.shape[skipped:], value.spec.dtype)
    return new_value(builder, "carried", spec, value.stop_gradient)


def _is_stable(starts: Sequence[Value], ends: Sequence[Value]) -> bool:
    return [(v.spec.shape, v.spec.dtype) for v in starts] == [
        (v.spec.shape, v.spec.dtype) for v in ends
    ]


@GraphBuilder.implements
def scan(
    builder: GraphBuilder,
    step: Step,
    sequences: Any,
    state: Any,
    reverse: bool,
    owners: Sequence[object] = (),
) -> tuple[Any, Any]:
    """Record one op, provided that every step does the same to a state of the same shapes."""
    if not all(isinstance(x, Tensor) for x in tree_leaves(state)):
        return _record_steps(builder, step, sequences, state, reverse)
    wholes, firsts = (list(map(builder.value_of, tree_leaves(x))) for x in (sequences, state))
    slices, starts = [_like(builder, v, 1) for v in wholes], [_like(builder, v) for v in firsts]
    for start in starts:
        start.stop_gradient = not (is_grad_enabled() and start.spec.dtype.is_differentiable)
    names, edited = SameNames(), dict[Variable, Value]()
    while True:
        attributes = _Attributes(owners)
        with names.again(), tracing(builder, "step") as trace:
            for variable, start in edited.items():
                builder.point(variable, start)
            item = tree_replace_leaves(sequences, map(builder.variable, slices))
            output, last = step(item, tree_replace_leaves(state, map(builder.variable, starts)))
            results = tree_leaves([output, last])
            values = [builder.value_of(x) for x in results if isinstance(x, Tensor)]
        count = len(tree_leaves(output))
        ends = [*values[count:], *(trace.edits[variable] for variable in edited)]
        is_stable = len(values) == len(results) and _is_stable([*starts, *edited.values()], ends)
        if attributes.restore() or not is_stable:
            with names.again():
                return _record_steps(builder, step, sequences, state, reverse)
        if trace.edits.keys() == edited.keys():
            break
        edited = {variable: _like(builder, variable._value) for variable in trace.edits}
    given = dict(zip([*slices, *starts], [*wholes, *firsts], strict=True))
    given |= {start: variable._value for variable, start in edited.items()}
    _hoist(builder, trace, set(given))
    stacked = [*values[:count], *_worth_keeping(trace, starts, list(given))]
    trace.results = [*stacked, *ends]
    outputs = _append_scan(builder, trace, given, len(slices), len(stacked), reverse)
    finals = outputs[len(stacked) :]
    for variable, final in zip(edited, finals[len(starts) :], strict=True):
        builder.point(variable, final)
    return (
        tree_replace_leaves(output, map(builder.variable, outputs)),
        tree_replace_leaves(last, map(builder.variable, finals)),
    )


def _hoist(builder: GraphBuilder, trace: Trace, varying: set[Value]) -> None:
    """Record before the scan what every step computes alike, such as a transposed weight."""
    varying.update(value for each in trace.instructions for value in each.mutates())
    for each in list(trace.instructions if trace.for_test is None else ()):
        if has_effects(each) or not varying.isdisjoint([*each.reads(), *each.outputs]):
            varying.update(each.outputs)
        else:
            trace.instructions.remove(each)
            builder.emit(each)


def _worth_keeping(trace: Trace, starts: Sequence[Value], inputs: Sequence[Value]) -> list[Value]:
    """Return what a backward pass will want of each step, if its shape is the same in all."""
    if not is_grad_enabled():
        return []
    made = {value for each in trace.instructions for value in each.outputs}
    outer = [v for each in trace.instructions for v in each.reads() if v not in made]
    fixed = symbols_of(*inputs, *outer)
    # A clone for testing has other instructions, and must give the same Values.
    code = [each for each in trace.instructions if each in (trace.for_test or [each])]
    # GEMMs cost more to compute again than to keep, unless the backward pass decomposes them.
    gemms = (each for each in code if Trait.GEMM in each.op.traits)
    products = [each.outputs[0] for each in gemms if Trait.DECOMPOSE not in each.op.traits]
    return [*starts, *(value for value in products if symbols_of(value) <= fixed)]


def _append_scan(
    builder: GraphBuilder,
    trace: Trace,
    given: dict[Value, Value],
    sliced: int,
    stacked: int,
    reverse: bool,
) -> list[Value]:
    made = {*given, *(value for each in trace.instructions for value in each.outputs)}
    outer = [v for each in trace.instructions for v in each.reads() if v not in made]
    stops = all(value.stop_gradient for value in (*given.values(), *outer))
    steps, outputs = next(iter(given.values())).spec.shape[:1], []
    for at, value in enumerate(trace.results):
        spec = Spec([*steps * (at < stacked), *value.spec.shape], value.spec.dtype)
        outputs.append(new_value(builder, "scan", spec, stops or value.stop_gradient))

    def arrange(inputs: list[Value], bodies: Sequence[Any]) -> list[Any]:
        return [inputs[:sliced], inputs[sliced:], *bodies, stacked, reverse]

    append_op(builder, scan_loop, arrange, [trace], given, outputs)
    return outputs


def _record_steps(
    builder: GraphBuilder, step: Step, sequences: Any, state: Any, reverse: bool
) -> tuple[Any, Any]:
    """Trace each step if their number is known, and otherwise the first and then a loop."""
    first = tree_leaves(sequences)[0]
    if first.shape[0] != UNKNOWN:
        unrolled: tuple[Any, Any] = inspect.unwrap(loops.scan)(step, sequences, state, reverse)
        return unrolled
    total = size_of(first, 0)

    def iteration(carried: Any) -> tuple[Any, Any]:
        number, old = carried
        time = total - 1 - number if reverse else number
        output, new = step(tree_map(lambda x: x[time], sequences), old)
        return output, (number + 1, new)

    outputs, (_, state) = collect_while(
        builder, lambda carried: carried[0] < total, iteration, (0, state)
    )
    return tree_map(lambda x: x.flip(0), outputs) if reverse else outputs, state
