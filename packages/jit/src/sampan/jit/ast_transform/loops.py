"""What ``while`` and ``for`` do in converted code. They unroll for as long as Python decides."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any

from sampan.core import Tensor, ops
from sampan.jit.ast_transform.branches import Block, and_, as_condition, if_else, not_
from sampan.jit.ast_transform.effects import raise_if
from sampan.jit.ast_transform.phi import StateMerge
from sampan.jit.ast_transform.py_builtins import SymbolicSequence, as_symbolic_sequence
from sampan.jit.ast_transform.side_effects import Mutations, SideEffects, growing_lists
from sampan.jit.context import tracing_context
from sampan.jit.errors import unsupported
from sampan.jit.tracer.proxy import holds_variable
from sampan.jit.tracer.sym_number import SIZE, sym_number
from sampan.static import Variable
from sampan.static.control_flow.while_loop import trace_loop
from sampan.static.ir.builder import current_builder

# Once a tensor may break a `for`, each unrolled iteration is a branch. A longer range becomes a
# loop, whose counter is a tensor and so cannot index a Python list. Anything else has a limit.
_MAX_UNROLLED_RANGE, _MAX_BRANCHES = 32, 1000
# Each trace of a body turns at least one more Python number into a tensor.
_MAX_TRACES = 32


def while_stmt(test: Block, body: Block) -> None:
    """Run ``while test(): body()``."""
    while (condition := as_condition(test())) is True:
        body()
    if isinstance(condition, Tensor):
        _record(condition, lambda _: body(), lambda _: test(), [test, body])


def for_stmt(items: Any, body: Callable[[Any], None], stop: Block, is_temporary: bool) -> None:
    """Call ``body`` with each item until ``stop()``. No variable holds a temporary iterator."""
    if (sequence := as_symbolic_sequence(items)) is not None:
        return _iterate_in_graph(sequence, body, stop)
    branches = 0
    for iteration, item in enumerate(items):
        if isinstance(stop(), Tensor):
            branches += 1
            if isinstance(items, range) and len(items) - iteration > _MAX_UNROLLED_RANGE:
                return _iterate_in_graph(
                    SymbolicSequence.of_range(item, items.stop, items.step), body, stop
                )
            if branches > _MAX_BRANCHES or (isinstance(items, Iterator) and not is_temporary):
                unsupported(
                    f"a tensor may break a loop over a {type(items).__name__}. Use a range."
                )
        if_else(stop(), lambda: None, functools.partial(body, item))
        if stop() is True:
            break


def _iterate_in_graph(items: SymbolicSequence, body: Callable[[Any], None], stop: Block) -> None:
    def test(iteration: Tensor) -> Any:
        is_left = iteration < items.length
        return and_(not_(stop()), lambda: is_left)

    condition = as_condition(test(ops.zeros([], "int64")))
    _record(
        condition,
        lambda iteration: body(items.item(sym_number(iteration, SIZE))),
        test,
        [body, stop],
    )


class _Widen(Exception):
    """Holds the changes of an iteration that what the loop carries cannot express yet."""


def _record(
    condition: Tensor | bool,
    body: Callable[[Tensor], None],
    test: Callable[[Tensor], Any],
    closures: list[Callable[..., Any]],
) -> None:
    """Record a loop, whose ``body`` and ``test`` get the number of the iteration."""
    effects, changes, start = SideEffects(*closures), Mutations(), 0
    for _ in range(_MAX_TRACES):
        try:
            carried = StateMerge([{}, changes], is_loop=True)
            return _attempt(condition, body, test, effects, carried, start)
        except _Widen as widen:
            (changes,) = widen.args
        filled = [c.label for c in changes.values() if c.old is None and holds_variable(c.new)]
        if filled and start == 0 and not tracing_context().has_fallback:
            # No loop can carry None and then a tensor, so the first iteration is peeled off.
            if isinstance(condition, Tensor):
                message = f"A loop that is to replace None in {filled[0]} does not run at all."
                raise_if(ops.logical_not(condition), ValueError(message))
            body(ops.zeros([], "int64"))
            condition, start = as_condition(test(ops.ones([], "int64"))), 1
            effects, changes = SideEffects(*closures), {}
            continue
        if effects.make_arrays([{}, changes]):
            effects, changes = SideEffects(*closures), {}
    unsupported("a tensor controls a loop whose Python values keep changing between iterations.")


def _attempt(
    condition: Tensor | bool,
    body: Callable[[Tensor], None],
    test: Callable[[Tensor], Any],
    effects: SideEffects,
    carried: StateMerge,
    start: int,
) -> None:
    builder = current_builder()
    assert builder is not None

    def flag(holds: Tensor | bool) -> Any:
        return builder.value_of(holds if isinstance(holds, Tensor) else ops.full([], holds, "bool"))

    firsts = [phi.value(builder, 0) for phi in carried.phis]
    first = builder.value_of(ops.full([], start, "int64"))
    predicate, counter, *variables = everything = list(
        map(Variable, [flag(condition), first, *firsts])
    )

    def iteration() -> None:
        with effects.undone() as changes:
            carried.store(builder, [each._value for each in variables])
            body(builder.variable(counter._value))
            following = builder.variable(counter._value) + 1
            again = flag(as_condition(test(following)))
        paths = [{}, changes]
        if growing_lists(paths) or (now := StateMerge(paths, True)).outline() != carried.outline():
            raise _Widen(changes)
        ends = [again, builder.value_of(following), *(c.value(builder, 1) for c in now.phis)]
        for variable, end in zip(everything, ends, strict=True):
            builder.point(variable, end)

    trace_loop(builder, predicate, [counter, *variables], iteration)
    carried.store(builder, [each._value for each in variables])
