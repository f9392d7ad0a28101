"""What ``while`` and ``for`` do in converted code. They unroll for as long as Python decides."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any

from sampan.core import Tensor, ops
from sampan.jit.ast_transform.branches import Block, both, choose, negate, truth_of
from sampan.jit.ast_transform.merging import Merge
from sampan.jit.ast_transform.reach import Changes, Reach, growing_lists
from sampan.jit.ast_transform.substitutes import Counted, counted
from sampan.jit.errors import refuse
from sampan.jit.tracer.numbers import SIZE, number
from sampan.static import Variable
from sampan.static.control_flow.while_loop import trace_loop
from sampan.static.ir.builder import current_builder

# Once a tensor may break a `for`, each unrolled turn is a branch. A longer range becomes a loop,
# whose counter is a tensor and so cannot index a Python list. Anything else has a limit.
_LONGEST_UNROLLED_RANGE, _MOST_BRANCHES = 32, 1000
# Each trace of a body turns at least one more Python number into a tensor.
_MOST_TRACES = 32


def repeat(test: Block, body: Block) -> None:
    """Run ``while test(): body()``."""
    while (going := truth_of(test())) is True:
        body()
    if isinstance(going, Tensor):
        _record(going, lambda _: body(), lambda _: test(), [test, body])


def iterate(items: Any, body: Callable[[Any], None], stop: Block, is_temporary: bool) -> None:
    """Call ``body`` with each item until ``stop()``. No variable holds a temporary iterator."""
    if (sequence := counted(items)) is not None:
        return _iterate_in_graph(sequence, body, stop)
    branches = 0
    for turn, item in enumerate(items):
        if isinstance(stop(), Tensor):
            branches += 1
            if isinstance(items, range) and len(items) - turn > _LONGEST_UNROLLED_RANGE:
                return _iterate_in_graph(Counted.of_range(item, items.stop, items.step), body, stop)
            if branches > _MOST_BRANCHES or (isinstance(items, Iterator) and not is_temporary):
                refuse(f"a tensor may break a loop over a {type(items).__name__}. Use a range.")
        choose(stop(), lambda: None, functools.partial(body, item))
        if stop() is True:
            break


def _iterate_in_graph(items: Counted, body: Callable[[Any], None], stop: Block) -> None:
    def test(turn: Tensor) -> Any:
        is_left = turn < items.length
        return both(negate(stop()), lambda: is_left)

    going = truth_of(test(ops.zeros([], "int64")))
    _record(going, lambda turn: body(items.item(number(turn, SIZE))), test, [body, stop])


class _Widen(Exception):
    """Holds the changes of a turn that what the loop carries cannot express yet."""


def _record(
    going: Tensor | bool,
    body: Callable[[Tensor], None],
    test: Callable[[Tensor], Any],
    closures: list[Callable[..., Any]],
) -> None:
    """Record a loop, whose ``body`` and ``test`` get the number of the turn."""
    reach, changes = Reach(*closures), Changes()
    for _ in range(_MOST_TRACES):
        try:
            return _attempt(going, body, test, reach, Merge([{}, changes], is_loop=True))
        except _Widen as widen:
            (changes,) = widen.args
        if reach.make_arrays([{}, changes]):
            reach, changes = Reach(*closures), {}
    refuse("a tensor controls a loop whose Python values keep changing from turn to turn.")


def _attempt(
    going: Tensor | bool,
    body: Callable[[Tensor], None],
    test: Callable[[Tensor], Any],
    reach: Reach,
    carried: Merge,
) -> None:
    recorder = current_builder()
    assert recorder is not None

    def flag(holds: Tensor | bool) -> Any:
        return recorder.value_of(
            holds if isinstance(holds, Tensor) else ops.full([], holds, "bool")
        )

    firsts = [choice.value(recorder, 0) for choice in carried.choices]
    zero = recorder.value_of(ops.zeros([], "int64"))
    is_going, counter, *variables = everything = list(map(Variable, [flag(going), zero, *firsts]))

    def turn() -> None:
        with reach.undone() as changes:
            carried.store(recorder, [each._value for each in variables])
            body(recorder.variable(counter._value))
            following = recorder.variable(counter._value) + 1
            again = flag(truth_of(test(following)))
        paths = [{}, changes]
        if growing_lists(paths) or (now := Merge(paths, True)).outline() != carried.outline():
            raise _Widen(changes)
        ends = [again, recorder.value_of(following), *(c.value(recorder, 1) for c in now.choices)]
        for variable, end in zip(everything, ends, strict=True):
            recorder.point(variable, end)

    trace_loop(recorder, is_going, [counter, *variables], turn)
    carried.store(recorder, [each._value for each in variables])
