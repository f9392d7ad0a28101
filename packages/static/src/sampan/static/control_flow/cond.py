"""Runs one of several pieces of code."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

from sampan.core import Tensor, ops
from sampan.core.dispatch.op import composite
from sampan.core.dispatch.shape_inference import Spec
from sampan.core.dtypes import Kind
from sampan.core.pytree import KeyPath, tree_map_with_path
from sampan.static.autodiff import differentiate, pullback
from sampan.static.control_flow.leaves import are_same, as_operand, matching_leaves, show
from sampan.static.control_flow.subgraph import (
    Subgraph,
    Trace,
    append_op,
    joined,
    joined_shape,
    new_value,
    resuming,
    tracing,
    truth,
    with_inputs,
    with_outputs,
)
from sampan.static.control_flow.tensor_array import TensorArray
from sampan.static.ir.builder import GraphBuilder, current_builder
from sampan.static.ir.constants import symbolic_zeros
from sampan.static.ir.graph import Instruction, Value
from sampan.static.ir.variable import Variable
from sampan.static.passes.dce import dce_rule, prune_deep

__all__ = ["append_branch", "case", "cond", "switch_case"]

Function = Callable[[], Any]


def _infer_branch(
    _: Sequence[Spec], inputs: Sequence[Spec], bodies: Sequence[Subgraph]
) -> list[Spec]:
    return [
        Spec(joined_shape([value.spec.shape for value in values]), values[0].spec.dtype)
        for values in zip(*(body.outputs for body in bodies), strict=True)
    ]


@composite(infer=_infer_branch, constants=["conditions"])
def branch_op(
    conditions: Sequence[Tensor], inputs: Sequence[Tensor], bodies: tuple[Subgraph, ...]
) -> list[Tensor]:
    """Run the body of the first true condition, or else the last body."""
    taken = next((at for at, condition in enumerate(conditions) if condition), -1)
    bodies[taken].check([Spec(each._shape, each.dtype) for each in inputs])
    return bodies[taken].run(inputs)


@dce_rule(branch_op)
def _narrow_branch(instruction: Instruction, wanted: list[int]) -> Instruction:
    conditions, inputs, bodies = instruction.arguments
    parts = [with_outputs(body, wanted) for body in bodies]
    read = sorted({at for _, positions in parts for at in positions})
    narrowed = tuple(with_inputs(body, read) for body, _ in parts)
    return dataclasses.replace(
        instruction,
        arguments=[conditions, [inputs[at] for at in read], narrowed],
        outputs=[instruction.outputs[at] for at in wanted],
    )


@pullback(branch_op)
def _(
    builder: GraphBuilder,
    instruction: Instruction,
    grads: Mapping[int, Tensor],
    active: Collection[Value],
    blocked: Collection[Value],
) -> list[tuple[Value, Tensor]]:
    """Branch again, between bodies that go forward as far as they need to and then backward."""
    conditions, inputs, bodies = instruction.arguments
    wanted = [at for at, value in enumerate(inputs) if value in active]
    passes = []
    for body in bodies:
        seeds = {at: new_value(builder, "grad", body.outputs[at].spec) for at in grads}
        pairs = [(body.outputs[at], Variable(seed)) for at, seed in seeds.items()]
        sources = [body.inputs[at] for at in wanted]
        with builder.capture() as backward:
            found = differentiate(builder, body.instructions, pairs, sources, blocked)
        passes.append((body, list(seeds.values()), backward.instructions, found))
    reached = [at for at in wanted if any(body.inputs[at] in found for body, *_, found in passes)]

    backwards = []
    for body, seed_values, code, found in passes:
        with builder.capture() as filling:
            results = [
                builder.value_of(
                    found[value] if value in found else symbolic_zeros(Variable(value))
                )
                for value in (body.inputs[at] for at in reached)
            ]
        code = prune_deep([*body.instructions, *code, *filling.instructions], results)
        backwards.append(
            Subgraph([*body.inputs, *seed_values], code, results, f"{body.label}_grad")
        )
    operands = [*map(Variable, inputs), *grads.values()]
    totals = branch_op(list(map(Variable, conditions)), operands, tuple(backwards))
    return [(inputs[at], total) for at, total in zip(reached, totals, strict=True)]


def append_branch(
    builder: GraphBuilder,
    caller: str,
    conditions: Sequence[Tensor],
    traces: Sequence[Trace],
    results: Mapping[str, Sequence[Value]],
) -> list[Value]:
    """Record a choice among ``traces``, of which the last has no condition.

    ``results`` has, under a description, what each trace gives. The chosen Values are returned.
    """
    tests = [builder.value_of(truth(condition)) for condition in conditions]
    edited = dict.fromkeys(variable for trace in traces for variable in trace.edits)
    columns = [
        *results.items(),
        *((each.name, [t.edits.get(each, each._value) for t in traces]) for each in edited),
    ]
    labels, chosen, outputs = [trace.label for trace in traces], [], list[Value]()
    for what, values in columns:
        output = joined(builder, caller, what, dict(zip(labels, values, strict=True)))
        levels = 0 if output.lod == values[0].lod else len(output.lod)
        chosen.append(output)
        outputs += [output, *output.lod[:levels]]
        for trace, value in zip(traces, values, strict=True):
            trace.results += [value, *value.lod[:levels]]
    append_op(builder, branch_op, lambda *parts: [tests, *parts], traces, {}, outputs)
    for variable, value in zip(edited, chosen[len(results) :], strict=True):
        builder.point(variable, value)
    return chosen[: len(results)]


def _choose(caller: str, conditions: Sequence[Any], functions: Mapping[str, Function]) -> Any:
    """Call the function of the first true condition, or else the last function."""
    for label, function in functions.items():
        if not callable(function):
            raise TypeError(f"{caller}: {label} must be callable, not {type(function).__name__}.")
    builder, open_conditions, candidates = current_builder(), [], {}
    for (label, function), condition in zip(functions.items(), [*conditions, True], strict=True):
        if builder is not None and isinstance(condition, Tensor):
            open_conditions.append(condition)
            candidates[label] = function
        elif truth(condition) if isinstance(condition, Tensor) else condition:
            candidates[label] = function
            break
    if builder is None or not open_conditions:
        return function()
    return _record(builder, caller, open_conditions, candidates)


def _record(
    builder: GraphBuilder,
    caller: str,
    conditions: Sequence[Tensor],
    functions: Mapping[str, Function],
) -> Any:
    traces, returned = [], {}
    for label, function in functions.items():
        with tracing(builder, label) as trace:
            returned[label] = function()
        traces.append(trace)

    results: dict[str, list[Value]] = {}
    operands: dict[KeyPath, list[Any]] = {}
    for path, options in matching_leaves(caller, returned).items():
        # Any edit of an object that all return reaches the caller through that object.
        if isinstance(options[0], Tensor) or not all(are_same(options[0], o) for o in options):
            operands[path] = _operands(builder, f"{caller}: result{path}", functions, options)
    for position, trace in enumerate(traces):
        with resuming(builder, trace):
            for path, options in operands.items():
                for at, part in enumerate(
                    getattr(options[position], "_parts", [options[position]])
                ):
                    column = results.setdefault(f"result{path}{'.table' * at}", [])
                    column.append(builder.value_of(part))
    chosen = map(builder.variable, append_branch(builder, caller, conditions, traces, results))

    def outcome(path: KeyPath, leaf: Any) -> Any:
        if path not in operands:
            return leaf
        if isinstance(leaf, TensorArray):
            return TensorArray(next(chosen), next(chosen), operands[path])
        return next(chosen)

    return tree_map_with_path(outcome, next(iter(returned.values())))


def _operands(
    builder: GraphBuilder, what: str, labels: Collection[str], options: Sequence[Any]
) -> list[Any]:
    """Return what the branches give for one result, all as tensors or all as arrays."""
    converted = [each for o in options if isinstance(each := as_operand(builder, o), Tensor)]
    tensors = [option for option in options if isinstance(option, Tensor)]
    partner = max(tensors or converted, key=lambda tensor: tensor.dtype.kind, default=None)
    operands = [as_operand(builder, option, partner) for option in options]
    if len(converted) < len(options) and not all(isinstance(o, TensorArray) for o in options):
        found = " and ".join(f"{show(o)} from {by}" for by, o in zip(labels, options, strict=True))
        raise TypeError(f"{what} is {found}. Only tensors and numbers may differ between branches.")
    return operands


def _nothing() -> None:
    pass


def cond(
    pred: Tensor | bool,
    true_fn: Function | None = None,
    false_fn: Function | None = None,
    name: str | None = None,
    return_names: Any = None,
) -> Any:
    """Return ``true_fn()`` if the one element of ``pred`` is true, or else ``false_fn()``.

    In a graph both are traced and one runs. They return equal structures with equal dtypes and
    ranks, and a size that differs becomes -1. ``return_names`` is a label, like ``name``.
    """
    functions = {"true_fn": true_fn, "false_fn": false_fn}
    return _choose("cond", [pred], {k: _nothing if f is None else f for k, f in functions.items()})


def _pairs(caller: str, name: str, items: Any) -> list[tuple[Any, Function]]:
    if not isinstance(items, (list, tuple)):
        raise TypeError(f"{caller}: {name} must be a list or a tuple, not {type(items).__name__}.")
    if not items:
        raise ValueError(f"{caller}: {name} is empty.")
    for item in items:
        if not isinstance(item, (list, tuple)) or len(item) != 2:
            raise TypeError(f"{caller}: {name} must hold pairs, not {show(item)}.")
    return list(items)


def case(
    pred_fn_pairs: Sequence[tuple[Tensor, Function]],
    default: Function | None = None,
    name: str | None = None,
) -> Any:
    """Call the function of the first true condition, as `cond` does.

    If none is true it calls ``default``, or else the last function.
    """
    pairs = _pairs("case", "pred_fn_pairs", pred_fn_pairs)
    for pred, _ in pairs:
        if not isinstance(pred, (Tensor, bool)):
            raise TypeError(f"case: a condition must be a Tensor, not {type(pred).__name__}.")
    functions = {f"case_{at}": function for at, (_, function) in enumerate(pairs)}
    if default is not None:
        functions["default"] = default
    return _choose("case", [pred for pred, _ in pairs[: len(functions) - 1]], functions)


def switch_case(
    branch_index: Tensor,
    branch_fns: Mapping[int, Function] | Sequence[Function] | Sequence[tuple[int, Function]],
    default: Function | None = None,
    name: str | None = None,
) -> Any:
    """Call the function that has the number ``branch_index``, as `cond` does.

    If none has, it calls ``default``, or else the function with the highest number.
    """
    if not isinstance(branch_index, Tensor) or branch_index.dtype.kind is not Kind.INTEGER:
        raise TypeError(
            f"switch_case: branch_index must be an integer Tensor, not {show(branch_index)}."
        )
    items: Any = list(branch_fns.items()) if isinstance(branch_fns, Mapping) else branch_fns
    if isinstance(items, (list, tuple)) and all(map(callable, items)):
        items = list(enumerate(items))
    pairs = _pairs("switch_case", "branch_fns", items)
    numbers = [number for number, _ in pairs]
    if not all(isinstance(number, int) for number in numbers):
        raise TypeError(f"switch_case: the branches' numbers are {numbers}, but must be integers.")
    if len(set(numbers)) < len(numbers):
        raise ValueError(f"switch_case: the branches' numbers are {numbers}, but must be unique.")
    functions = {f"branch_{number}": function for number, function in sorted(pairs)}
    if default is not None:
        functions["default"] = default
    index = branch_index.astype("int64")
    conditions = [ops.equal(index, number) for number in sorted(numbers)[: len(functions) - 1]]
    return _choose("switch_case", conditions, functions)
