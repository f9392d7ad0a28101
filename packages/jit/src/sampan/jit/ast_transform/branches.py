"""What ``if``, ``and``, ``or`` and ``not`` do in converted code."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from sampan.core import Tensor, ops
from sampan.core.pytree import unflatten
from sampan.jit.ast_transform.effects import raise_if
from sampan.jit.ast_transform.merging import Merge
from sampan.jit.ast_transform.reach import Reach
from sampan.jit.session import is_strict, session
from sampan.jit.tracer.numbers import BOOL, Number, number
from sampan.jit.tracer.tracer import fixed_number
from sampan.static.control_flow import TensorArray, array_length
from sampan.static.control_flow.cond import append_branch
from sampan.static.control_flow.subgraph import resuming, tracing, truth
from sampan.static.ir.builder import GraphBuilder, current_builder

Block = Callable[[], Any]


def truth_of(condition: Any) -> Tensor | bool:
    """Return a 0-D tensor if a graph must decide the truth, and otherwise True or False."""
    if isinstance(condition, TensorArray):
        condition = array_length(condition)
    recorder = current_builder()
    if not isinstance(condition, Tensor) or recorder is None or is_strict():
        return bool(condition)
    if isinstance(condition, Number) and (decided := condition.decide()) is not None:
        return decided
    holds: Tensor = number(
        truth(condition.exact if isinstance(condition, Number) else condition), BOOL
    )
    return holds


def negate(condition: Any) -> Tensor | bool:
    """Return ``not condition``."""
    holds = truth_of(condition)
    return number(ops.logical_not(holds), BOOL) if isinstance(holds, Tensor) else not holds


def both(first: Any, second: Block) -> Any:
    """Return ``first and second()``."""
    return choose(first, second, lambda: first)


def either(first: Any, second: Block) -> Any:
    """Return ``first or second()``."""
    return choose(first, lambda: first, second)


def choose(condition: Any, then: Block, otherwise: Block) -> Any:
    """Return ``then() if condition else otherwise()``."""
    holds, recorder = fixed_number(truth_of(condition)), current_builder()
    if recorder is None or not isinstance(holds, Tensor):
        return then() if holds else otherwise()
    return _record(recorder, holds, then, otherwise)


def _record(recorder: GraphBuilder, holds: Tensor, then: Block, otherwise: Block) -> Any:
    reach, traces, paths, results = Reach(then, otherwise), [], [], []
    for label, block in (("if", then), ("else", otherwise)):
        try:
            with tracing(recorder, label) as trace, reach.undone() as changes:
                results.append(block())
        except Exception as error:
            if error is not session().raised:
                raise
            # A branch that raises is a check, after which only the other is left.
            raise_if(holds if block is then else ops.logical_not(holds), error)
            break
        traces.append(trace)
        paths.append(changes)
    if len(traces) < 2:
        return then() if traces else otherwise()
    if reach.make_arrays(paths):
        return _record(recorder, holds, then, otherwise)

    merge = Merge(paths)
    structure = merge.add("an expression", results)
    columns: dict[str, list[Any]] = {f"value {at}": [] for at in range(len(merge.choices))}
    for path, trace in enumerate(traces):
        with resuming(recorder, trace):
            for column, choice in zip(columns.values(), merge.choices, strict=True):
                column.append(choice.value(recorder, path))
    chosen = append_branch(recorder, "if", [holds], traces, columns)
    return unflatten(structure, merge.store(recorder, chosen))
