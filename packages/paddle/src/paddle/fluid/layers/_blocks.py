"""Control flow that is written as ``with`` blocks, whose code edits variables in place."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

from paddle.fluid._adapting import layer, recorder_for
from sampan.core import DType, Tensor, ops
from sampan.static import Variable
from sampan.static.control_flow.cond import append_branch
from sampan.static.control_flow.subgraph import Trace, tracing
from sampan.static.control_flow.while_loop import while_block

if TYPE_CHECKING:
    from typing_extensions import Self


def _checked(caller: str, condition: object) -> Variable:
    if not isinstance(condition, Variable) or condition.dtype is not DType.BOOL:
        raise TypeError(f"{caller}: the condition is {condition!r}, but must be a bool Variable.")
    return condition


class While:
    """Repeats a block while ``cond``, which the block updates, is true. ``is_test`` is a hint."""

    def __init__(self, cond: Tensor, is_test: bool = False, name: str | None = None) -> None:
        self.cond_var = _checked("While", cond)

    def block(self) -> contextlib.AbstractContextManager[None]:
        """Return the context for the loop's body."""
        return while_block(recorder_for("While"), self.cond_var)


class Switch:
    """Runs the first `case` whose condition is true, or else the `default`."""

    def __init__(self, name: str | None = None) -> None:
        self._conditions: list[Tensor] = []
        self._traces: list[Trace] = []
        self._is_open = False

    def __enter__(self) -> Self:
        self._conditions, self._traces, self._is_open = [], [], True
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        self._is_open = False
        if error is None and self._conditions:
            traces = [*self._traces, Trace("default")][: len(self._conditions) + 1]
            append_branch(recorder_for("Switch"), "Switch", self._conditions, traces, {})

    @contextlib.contextmanager
    def _branch(self, label: str) -> Iterator[None]:
        if not self._is_open or len(self._traces) > len(self._conditions):
            raise ValueError("Switch: cases go inside `with Switch()`, and before the default.")
        with tracing(recorder_for("Switch"), label) as trace:
            yield
        self._traces.append(trace)

    @contextlib.contextmanager
    def case(self, condition: Tensor) -> Iterator[None]:
        """Return the context for the code to run if ``condition`` is the first true one."""
        _checked("Switch", condition)
        with self._branch(f"case_{len(self._conditions)}"):
            yield
        self._conditions.append(condition)

    def default(self) -> contextlib.AbstractContextManager[None]:
        """Return the context for the code to run if no condition is true."""
        if not self._conditions:
            raise ValueError("Switch: the default needs a case before it.")
        return self._branch("default")


@layer("merge_lod_tensor")
def _merged(parts: list[Tensor], rows: list[Tensor]) -> Tensor:
    return ops.gather(ops.concat(parts), ops.argsort(ops.concat(rows)))


class IfElse:
    """Sends each row through one of two blocks, as its element of ``cond`` says."""

    def __init__(self, cond: Tensor, name: str | None = None) -> None:
        mask = _checked("IfElse", cond).flatten()
        self._rows = {True: ops.nonzero(mask).flatten(), False: ops.nonzero(~mask).flatten()}
        self._outputs: dict[bool, list[Tensor]] = {True: [], False: []}
        self._side: bool | None = None

    @contextlib.contextmanager
    def _block(self, side: bool) -> Iterator[None]:
        self._side = side
        try:
            yield
        finally:
            self._side = None

    def true_block(self) -> contextlib.AbstractContextManager[None]:
        """Return the context for the code that the true rows go through."""
        return self._block(True)

    def false_block(self) -> contextlib.AbstractContextManager[None]:
        """Return the context for the code that the false rows go through."""
        return self._block(False)

    def _current(self, caller: str) -> bool:
        if self._side is None:
            raise ValueError(f"IfElse: {caller} goes inside true_block or false_block.")
        return self._side

    def input(self, x: Tensor) -> Tensor:
        """Return the rows of ``x`` that this block gets."""
        return ops.gather(x, self._rows[self._current("input")])

    def output(self, *outs: Tensor) -> None:
        """Add results of this block."""
        self._outputs[self._current("output")] += outs

    def __call__(self) -> list[Tensor]:
        """Return each result with its rows in their first order, or those of the only block."""
        true, false = self._outputs.values()
        if not (true or false) or (true and false and len(true) != len(false)):
            raise ValueError(f"IfElse: the blocks have {len(true)} and {len(false)} outputs.")
        rows = list(self._rows.values())
        return [_merged([*pair], rows) for pair in zip(true, false, strict=False)] or true or false
