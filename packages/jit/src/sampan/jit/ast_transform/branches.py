"""What ``if``, ``and``, ``or`` and ``not`` do in converted code."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from sampan.core import Tensor, ops
from sampan.core.pytree import unflatten
from sampan.jit.ast_transform.effects import raise_if
from sampan.jit.ast_transform.phi import StateMerge
from sampan.jit.ast_transform.side_effects import SideEffects
from sampan.jit.context import is_strict, tracing_context
from sampan.jit.tracer.sym_number import BOOL, SymNumber, sym_number
from sampan.jit.tracer.tracer import constant_item
from sampan.static.control_flow import TensorArray, array_length
from sampan.static.control_flow.cond import append_branch
from sampan.static.control_flow.subgraph import resuming, tracing, truth
from sampan.static.ir.builder import GraphBuilder, current_builder

Block = Callable[[], Any]


def as_condition(condition: Any) -> Tensor | bool:
    """Return a 0-D tensor if a graph must decide the truth, and otherwise True or False."""
    if isinstance(condition, TensorArray):
        condition = array_length(condition)
    builder = current_builder()
    if not isinstance(condition, Tensor) or builder is None or is_strict():
        return bool(condition)
    if isinstance(condition, SymNumber) and (decided := condition.guard_bool()) is not None:
        return decided
    holds: Tensor = sym_number(
        truth(condition.exact if isinstance(condition, SymNumber) else condition), BOOL
    )
    return holds


def not_(condition: Any) -> Tensor | bool:
    """Return ``not condition``."""
    holds = as_condition(condition)
    return sym_number(ops.logical_not(holds), BOOL) if isinstance(holds, Tensor) else not holds


def and_(first: Any, second: Block) -> Any:
    """Return ``first and second()``."""
    return if_else(first, second, lambda: first)


def or_(first: Any, second: Block) -> Any:
    """Return ``first or second()``."""
    return if_else(first, lambda: first, second)


def if_else(condition: Any, then: Block, otherwise: Block) -> Any:
    """Return ``then() if condition else otherwise()``."""
    holds, builder = constant_item(as_condition(condition)), current_builder()
    if builder is None or not isinstance(holds, Tensor):
        return then() if holds else otherwise()
    return _record(builder, holds, then, otherwise)


def _record(builder: GraphBuilder, holds: Tensor, then: Block, otherwise: Block) -> Any:
    effects, traces, paths, results = SideEffects(then, otherwise), [], [], []
    for label, block in (("if", then), ("else", otherwise)):
        try:
            with tracing(builder, label) as trace, effects.undone() as changes:
                results.append(block())
        except Exception as error:
            if error is not tracing_context().raised:
                raise
            # A branch that raises is a check, after which only the other is left.
            raise_if(holds if block is then else ops.logical_not(holds), error)
            break
        traces.append(trace)
        paths.append(changes)
    if len(traces) < 2:
        return then() if traces else otherwise()
    if effects.make_arrays(paths):
        return _record(builder, holds, then, otherwise)

    merge = StateMerge(paths)
    treedef = merge.add("an expression", results)
    columns: dict[str, list[Any]] = {f"value {at}": [] for at in range(len(merge.phis))}
    for path, trace in enumerate(traces):
        with resuming(builder, trace):
            for column, phi in zip(columns.values(), merge.phis, strict=True):
                column.append(phi.value(builder, path))
    chosen = append_branch(builder, "if", [holds], traces, columns)
    return unflatten(treedef, merge.store(builder, chosen))
