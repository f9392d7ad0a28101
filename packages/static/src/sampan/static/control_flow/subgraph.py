"""Traces the code of a branch or a loop, and makes it a pure function.

A Variable that the code edits in place becomes a result. State that it changes is copied in, comes
out as a result and is then written back. Its random keys derive from one key that comes in. So a
backward pass can run the code again, and gets the same numbers with no effect on anything.
"""

from __future__ import annotations

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from sampan.core import is_grad_enabled, ops
from sampan.core.dispatch.op import Array, Op, Xp, op
from sampan.core.dispatch.shape_inference import (
    UNKNOWN,
    Spec,
    dims_match,
    product,
    same_as_first,
    shapes_match,
)
from sampan.core.dtypes import DType
from sampan.core.ops.copy import overwrite
from sampan.core.random import GeneratorState, next_key
from sampan.static.ir.builder import GraphBuilder
from sampan.static.ir.graph import (
    Graph,
    Instruction,
    Location,
    Value,
    free_values,
    substitute,
)
from sampan.static.ir.variable import Variable, serials
from sampan.static.passes.dce import prune, prune_deep
from sampan.static.runtime.runner import Runner

__all__ = [
    "Subgraph",
    "Trace",
    "append_op",
    "joined",
    "joined_shape",
    "new_value",
    "resuming",
    "tracing",
    "truth",
    "with_inputs",
    "with_outputs",
]


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Subgraph(Graph):
    """A graph that is an op's attribute."""

    label: str

    @functools.cached_property
    def run(self) -> Runner:
        """Runs it."""
        return Runner(self)

    def check(self, inputs: Sequence[Spec]) -> None:
        """Raise unless it was traced for inputs like these."""
        for value, given in zip(self.inputs, inputs, strict=True):
            if given.dtype is not value.spec.dtype or not shapes_match(
                given.shape, value.spec.shape
            ):
                raise ValueError(
                    f"{self.label} was built for {value.name} of {_show(value.spec)}, but gets "
                    f"{_show(given)}."
                )

    def __repr__(self) -> str:
        return f"\n{self.label}{super().__repr__().removeprefix('graph')}".replace("\n", "\n    ")


@dataclasses.dataclass
class Trace:
    """Code that was recorded, and has had no effect yet."""

    label: str
    instructions: list[Instruction] = dataclasses.field(default_factory=list)
    for_test: list[Instruction] | None = None
    # What the code leaves in the Variables from outside it that it edits.
    edits: dict[Variable, Value] = dataclasses.field(default_factory=dict)
    results: list[Value] = dataclasses.field(default_factory=list)


@contextlib.contextmanager
def tracing(builder: GraphBuilder, label: str) -> Iterator[Trace]:
    """Fill a Trace with what the block records, and undo the block's edits."""
    trace, start = Trace(label), next(serials)
    with builder.capture() as capture:
        try:
            yield trace
        finally:
            trace.instructions, trace.for_test = capture.instructions, capture.for_test
            for variable, before in capture.edited.items():
                if variable._serial < start:
                    trace.edits[variable] = variable._value
                    variable._point_at(before)


@contextlib.contextmanager
def resuming(builder: GraphBuilder, trace: Trace) -> Iterator[None]:
    """Add to ``trace`` what the block records, with Variables as the trace left them."""
    with tracing(builder, trace.label) as more:
        for variable, value in trace.edits.items():
            builder.point(variable, value)
        yield
    trace.instructions += more.instructions
    if trace.for_test is not None:
        trace.for_test += more.instructions


def _infer_truth(x: Spec) -> Spec:
    if not all(dims_match(size, 1) for size in x.shape):
        raise ValueError(f"a condition must have one element, but has shape {x.shape}.")
    return Spec([], DType.BOOL)


@op(infer=_infer_truth)
def truth(xp: Xp, x: Array) -> Array:
    """Return whether the one element of ``x`` is not zero."""
    return x.reshape(()) != 0


@op(infer=same_as_first)
def derive_key_op(xp: Xp, key: Array, number: int) -> Array:
    return xp.asarray(GeneratorState(int(key[0]), number).key(), xp.int64)


def _show(spec: Spec) -> str:
    return f"{spec.dtype.label}{spec.shape}"


def new_value(builder: GraphBuilder, stem: str, spec: Spec, stop_gradient: bool = True) -> Value:
    """Return a Value that nothing computes yet."""
    return Value(builder.new_name(stem), Spec(spec.shape, spec.dtype), stop_gradient=stop_gradient)


def joined_shape(shapes: Sequence[Sequence[int]]) -> list[int]:
    """Return the shape that has the sizes that all share, and UNKNOWN for the others."""
    return [sizes[0] if len(set(sizes)) == 1 else UNKNOWN for sizes in zip(*shapes, strict=True)]


def joined(builder: GraphBuilder, caller: str, what: str, values: Mapping[str, Value]) -> Value:
    """Return a new Value that can stand for any of ``values``, whose keys name their sources.

    It has new offsets unless they all have the same ones, and none if their levels differ.
    """
    (source, first), *others = values.items()
    for other, value in others:
        for part, error, is_equal in (
            ("dtypes", TypeError, value.spec.dtype is first.spec.dtype),
            ("ranks", ValueError, value.spec.ndim == first.spec.ndim),
        ):
            if not is_equal:
                raise error(
                    f"{caller}: {what} is {_show(first.spec)} from {source} and "
                    f"{_show(value.spec)} from {other}, but the {part} must be equal."
                )
    spec = Spec(joined_shape([value.spec.shape for value in values.values()]), first.spec.dtype)
    result = new_value(builder, caller, spec, all(each.stop_gradient for each in values.values()))
    if all(value.lod == first.lod for _, value in others):
        result.lod = first.lod
    elif all(len(value.lod) == len(first.lod) for _, value in others):
        offsets = Spec([UNKNOWN], DType.INT64)
        result.lod = tuple(new_value(builder, "lod", offsets) for _ in first.lod)
    return result


def _purified(
    builder: GraphBuilder, code: Sequence[Instruction], key: Value, location: Location
) -> tuple[list[Instruction], dict[Value, Value]]:
    """Return code that changes only copies of state, and the last Value of each and of ``key``."""
    pure: list[Instruction] = []
    latest: dict[Value, Value] = {}
    made = {value for instruction in code for value in instruction.outputs}

    def renew(value: Value, by: Op[Any], *attributes: Any) -> None:
        new = new_value(builder, value.name, value.spec)
        pure.append(
            Instruction(by, [latest.get(value, value), *attributes], [new], False, location)
        )
        latest[value] = new

    draws = 0
    for instruction in code:
        if instruction.op is next_key:
            draws += 1
            pure.append(dataclasses.replace(instruction, op=derive_key_op, arguments=[key, draws]))
            continue
        for value in instruction.mutates():
            if value not in made:
                renew(value, ops.clone)
        pure.append(substitute(instruction, latest))
    if draws:
        renew(key, derive_key_op, 0)
    return pure, latest


def append_op(
    builder: GraphBuilder,
    control: Op[Any],
    arrange: Callable[[list[Value], tuple[Subgraph, ...]], Sequence[Any]],
    traces: Sequence[Trace],
    given: Mapping[Value, Value],
    outputs: Sequence[Value],
) -> None:
    """Record a call of ``control``, whose arguments ``arrange`` makes from inputs and bodies.

    ``given`` maps the first inputs of the bodies to what they receive. The Values that the bodies
    both take and return come next, and last those that they only take.
    """
    location = builder.location or Location.of_caller()
    for output in outputs:
        output.blocks_gradient = not is_grad_enabled()
        output.stop_gradient |= output.blocks_gradient

    def passed(value: Value, is_changed: bool = False) -> Value:
        # A backward pass must see a counter as the forward pass did. Weights are too big to copy.
        is_copied = is_changed or (value.is_state and product(value.spec.shape) == 1)
        return builder.value_of(ops.clone(Variable(value))) if is_copied else value

    def record(codes: Sequence[Sequence[Instruction]]) -> None:
        key = new_value(builder, "key", Spec([2], DType.INT64))
        pure = [_purified(builder, code, key, location) for code in codes]
        changed = list(dict.fromkeys(value for _, latest in pure for value in latest))
        kept, read = [], {}
        for trace, (code, latest) in zip(traces, pure, strict=True):
            results = [latest.get(value, value) for value in (*trace.results, *changed)]
            kept.append((prune(code, results), results, trace.label))
            read.update(dict.fromkeys(free_values(*kept[-1][:2])))
        captured = [value for value in read if value not in given and value not in changed]
        bodies = tuple(Subgraph([*given, *changed, *captured], *parts) for parts in kept)
        inputs = [
            *map(passed, given.values()),
            *(builder.value_of(next_key()) if v is key else passed(v, True) for v in changed),
            *map(passed, captured),
        ]
        finals = [new_value(builder, control.name, value.spec) for value in changed]
        arguments = arrange(inputs, bodies)
        instruction = Instruction(control, arguments, [*outputs, *finals], True, location)
        builder.ranks.pass_through(instruction)
        builder.emit(instruction)
        for value, final in zip(changed, finals, strict=True):
            if value is not key:
                builder.emit(Instruction(overwrite, [value, final], [], True, location))

    with builder.capture() as training:
        record([trace.instructions for trace in traces])
    for_test = None
    if any(trace.for_test is not None for trace in traces):
        with builder.capture() as testing:
            record([t.instructions if t.for_test is None else t.for_test for t in traces])
        for_test = testing.instructions
    builder.emit_group(control.name, training.instructions, for_test)


def with_outputs(body: Subgraph, wanted: Sequence[int]) -> tuple[Subgraph, set[int]]:
    """Return the body with only these outputs, and the positions of the inputs that it reads."""
    results = [body.outputs[at] for at in wanted]
    code = prune_deep(body.instructions, results)
    read = set(free_values(code, results))
    positions = {at for at, value in enumerate(body.inputs) if value in read}
    return Subgraph(body.inputs, code, results, body.label), positions


def with_inputs(body: Subgraph, positions: Sequence[int]) -> Subgraph:
    """Return the subgraph with only the inputs at ``positions``."""
    return dataclasses.replace(body, inputs=[body.inputs[at] for at in positions])
