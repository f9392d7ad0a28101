"""Traces loops. All loop-carried state is a Variable that the body edits."""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from sampan.core import Tensor, ops
from sampan.core.dispatch.shape_inference import Spec
from sampan.core.pytree import (
    KeyPath,
    tree_leaves,
    tree_map,
    tree_map_with_path,
)
from sampan.core.symbolic import is_known
from sampan.static.control_flow.leaves import are_same, as_operand, matching_leaves, show
from sampan.static.control_flow.naming import SameNames
from sampan.static.control_flow.subgraph import (
    Trace,
    append_op,
    joined,
    joined_shape,
    new_value,
    tracing,
    truth,
)
from sampan.static.control_flow.tensor_array import TensorArray
from sampan.static.control_flow.while_op import loop
from sampan.static.ir.builder import GraphBuilder, current_builder
from sampan.static.ir.graph import Instruction, Value, substitute
from sampan.static.ir.symbolic import infer_call, infer_elements
from sampan.static.ir.variable import Variable

__all__ = ["trace_loop", "while_block", "while_loop"]

first_values = weakref.WeakKeyDictionary[Value, Value]()
"""For each Value that starts an iteration, the one that it stands for in the first."""


def _widened(
    builder: GraphBuilder, trace: Trace, starts: Mapping[Variable, Value]
) -> dict[Variable, Value]:
    """Return a new start for each Variable whose end the present one cannot stand for."""
    wider = {}
    for variable, end in trace.edits.items():
        start = starts.get(variable, variable._value)
        both = joined(builder, "while_loop", variable.name, {"the start": start, "the body": end})
        carries_lod = start.lod != variable._value.lod and len(both.lod) == len(start.lod)
        if both.spec.shape != start.spec.shape or not (both.lod == start.lod or carries_lod):
            wider[variable] = both
    return wider


def _start(builder: GraphBuilder, value: Value) -> Value:
    """Return a Value for the start of any iteration, like the one that the first gets."""
    start = new_value(builder, "carried", value.spec, value.stop_gradient)
    start.lod, first_values[start] = value.lod, value
    return start


def _append_loop(
    builder: GraphBuilder, predicate: Variable, trace: Trace, starts: Mapping[Variable, Value]
) -> None:
    """Record the loop, and point the Variables that it edits at its results."""
    renamed, given, outputs, finals = {}, dict[Value, Value](), list[Value](), {}
    for variable in dict.fromkeys([predicate, *trace.edits]):
        first = variable._value
        end, start = trace.edits.get(variable, first), starts.get(variable)
        if end is start and variable is not predicate:
            renamed[start] = first
            continue
        if start is None:
            start = renamed[first] = _start(builder, first)
        stops = first.stop_gradient and end.stop_gradient
        final = finals[variable] = new_value(builder, "while_loop", start.spec, stops)
        levels = 0 if start.lod == first.lod else len(start.lod)
        lod = tuple(new_value(builder, "lod", each.spec) for each in start.lod[:levels])
        final.lod = lod or start.lod
        given.update(zip([start, *start.lod[:levels]], [first, *first.lod], strict=False))
        trace.results += [end, *end.lod[:levels]]
        outputs += [final, *lod]
    # What starts out constant may come to depend on anything that the loop reads.
    reads = [*given.values(), *(v for each in trace.instructions for v in each.reads())]
    if not all(value.stop_gradient for value in reads):
        for output in outputs:
            output.stop_gradient = not output.spec.dtype.is_differentiable
    trace.results = [renamed.get(value, value) for value in trace.results]
    trace.instructions = [substitute(each, renamed) for each in trace.instructions]
    trace.for_test = trace.for_test and [substitute(each, renamed) for each in trace.for_test]
    append_op(builder, loop, lambda inputs, bodies: [inputs, *bodies], [trace], given, outputs)
    for variable, final in finals.items():
        builder.point(variable, final)


def trace_loop(
    builder: GraphBuilder,
    predicate: Variable,
    variables: Sequence[Variable],
    iteration: Callable[[], None],
) -> None:
    """Trace ``iteration`` until the carried shapes reach a fixed point, and record the loop."""
    starts = {variable: _start(builder, variable._value) for variable in (predicate, *variables)}
    names = SameNames()
    while True:
        revision = builder.revision
        with names.again(), tracing(builder, "body") as trace:
            for variable, start in starts.items():
                builder.point(variable, start)
            iteration()
        wider = _widened(builder, trace, starts)
        for variable, end in trace.edits.items():
            # The code may have relied on the first values, or on their taking no gradient.
            known = starts.get(variable)
            if known is None or (known.stop_gradient and not end.stop_gradient):
                wider.setdefault(variable, _start(builder, known or variable._value))
            if variable in wider:
                wider[variable].stop_gradient &= end.stop_gradient
        if not wider and builder.revision == revision:
            return _append_loop(builder, predicate, trace, starts)
        starts |= wider


def _infer_again(code: Sequence[Instruction]) -> None:
    """Forget the sizes that depended on those that have become unknown."""
    for instruction in code:
        for body in instruction.subgraphs():
            _infer_again(body.instructions)
        specs = infer_call(instruction.op, instruction.arguments).outputs
        for output, spec in zip(instruction.outputs, specs, strict=True):
            pairs = zip(spec.shape, joined_shape([output.spec.shape, spec.shape]), strict=True)
            output.spec = Spec([both if is_known(new) else new for new, both in pairs], spec.dtype)
        if instruction.reads():
            infer_elements(instruction)


@contextlib.contextmanager
def while_block(builder: GraphBuilder, condition: Variable) -> Iterator[None]:
    """Repeat what the block records while ``condition``, which it edits in place, is true."""
    predicate = Variable(builder.value_of(truth(condition)))
    with tracing(builder, "body") as trace, builder.dynamic_sizes():
        yield
        builder.point(predicate, builder.value_of(truth(condition)))

    # The block cannot be traced twice, so its instructions are adjusted.
    starts = {variable: _start(builder, variable._value) for variable in trace.edits}
    renamed = {variable._value: start for variable, start in starts.items()}
    trace.edits = {variable: renamed.get(end, end) for variable, end in trace.edits.items()}
    trace.instructions = [substitute(each, renamed) for each in trace.instructions]
    trace.for_test = trace.for_test and [substitute(each, renamed) for each in trace.for_test]
    read = {value for each in trace.instructions for value in each.reads()}
    _infer_again(trace.instructions + (trace.for_test or []))
    while wider := _widened(builder, trace, starts):
        for variable, both in wider.items():
            start = starts[variable]
            if both.lod != start.lod and start in read and not read.isdisjoint(start.lod):
                raise NotImplementedError(
                    f"While: the block both reads and changes the LoD of {variable.name}. Keep it "
                    "in a tensor array, or use while_loop."
                )
            start.spec, start.lod = both.spec, both.lod
        _infer_again(trace.instructions + (trace.for_test or []))
    _append_loop(builder, predicate, trace, starts)


def _next_loop_vars(before: Sequence[Any], result: Any) -> list[Any]:
    """Return what the body gave as the next loop variables."""
    after = list(result) if isinstance(result, (list, tuple)) else [result]
    if len(after) != len(before):
        raise ValueError(
            f"while_loop: there are {len(before)} loop_vars, but the body gives {show(after)}."
        )
    return after


def _record(
    builder: GraphBuilder, cond: Callable[..., Any], body: Callable[..., Any], loop_vars: list[Any]
) -> list[Any]:
    def test(values: Sequence[Any]) -> Value:
        condition = as_operand(builder, answer := cond(*values))
        if not isinstance(condition, Tensor):
            raise TypeError(f"while_loop: cond must return a Tensor, not {show(answer)}.")
        return builder.value_of(truth(condition))

    def handle(path: KeyPath, leaf: Any) -> Any:
        operand = as_operand(builder, leaf)
        if isinstance(operand, Tensor):
            return Variable(builder.value_of(operand), f"loop_vars{path}")
        return leaf

    predicate = Variable(test(tree_map(lambda x: as_operand(builder, x), loop_vars)))
    held = tree_map_with_path(handle, loop_vars)
    # A place that the body gives another array in needs a handle of its own afterwards.
    replaced: dict[KeyPath, TensorArray] = {}

    def iteration() -> None:
        result = _next_loop_vars(held, body(*tree_map(lambda leaf: leaf, held)))
        pairs, ends = matching_leaves("while_loop", {"loop_vars": held, "the body": result}), {}
        for path, (start, end) in pairs.items():
            ends[path] = as_operand(builder, end, start)
            is_tensor = isinstance(start, Tensor) and isinstance(ends[path], Tensor)
            if isinstance(start, TensorArray) and isinstance(end, TensorArray):
                start._admit(end._element)
                if end is not start:
                    replaced[path] = start
            elif not (is_tensor or are_same(start, end)):
                raise TypeError(
                    f"while_loop: loop_vars{path} starts as {show(start)} and the body gives "
                    f"{show(end)}. Only tensors and numbers may change between iterations."
                )
        builder.point(predicate, test(tree_map_with_path(lambda path, _: ends[path], held)))
        values = list(map(builder.value_of, _tensors(ends)))
        for variable, value in zip(_tensors(held), values, strict=True):
            builder.point(variable, value)

    firsts = {variable: variable._value for variable in _tensors(held)}
    trace_loop(builder, predicate, list(firsts), iteration)

    def outcome(path: KeyPath, leaf: Any) -> Any:
        if isinstance(leaf, Variable):
            is_new = leaf._value is not firsts[leaf]
            return builder.variable(leaf._value) if is_new else ops.clone(Variable(leaf._value))
        if path not in replaced:
            return leaf
        data, table = (builder.variable(part._value) for part in leaf._parts)
        for part in leaf._parts:
            builder.point(part, firsts[part])
        return TensorArray(data, table, [leaf])

    return list(tree_map_with_path(outcome, held))


def _tensors(tree: Any) -> list[Any]:
    parts = (getattr(leaf, "_parts", [leaf]) for leaf in tree_leaves(tree))
    return [part for each in parts for part in each if isinstance(part, Tensor)]


def while_loop(
    cond: Callable[..., Any],
    body: Callable[..., Any],
    loop_vars: Sequence[Any],
    is_test: bool = False,
    name: str | None = None,
) -> list[Any]:
    """While ``cond(*loop_vars)`` is true, replace them with ``body(*loop_vars)``. Return the last.

    In a graph they keep their structure, dtypes and ranks, and numbers become tensors. A size that
    changes becomes -1, for which the body is traced again. ``is_test`` is a hint that changes
    nothing, as only a backward pass keeps what earlier iterations computed.
    """
    for label, function in (("cond", cond), ("body", body)):
        if not callable(function):
            raise TypeError(f"while_loop: {label} must be callable, not {type(function).__name__}.")
    if not isinstance(loop_vars, (list, tuple)):
        raise TypeError(
            f"while_loop: loop_vars must be a list or a tuple, not {type(loop_vars).__name__}."
        )
    if not loop_vars:
        raise ValueError("while_loop: loop_vars is empty.")
    values = list(loop_vars)
    if (builder := current_builder()) is not None:
        return _record(builder, cond, body, values)
    while truth(answer) if isinstance(answer := cond(*values), Tensor) else answer:
        values = _next_loop_vars(values, body(*values))
    return values
