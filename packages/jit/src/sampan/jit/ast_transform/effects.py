"""What converted code does in every run besides computing: it prints, and it raises."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from sampan.core import Tensor, to_tensor
from sampan.core.dispatch.op import Array, Xp, op
from sampan.core.dispatch.traits import Trait
from sampan.core.pytree import flatten, unflatten
from sampan.jit.context import TracingContext, tracing_context
from sampan.jit.errors import unsupported
from sampan.static import Variable
from sampan.static.ir.assertions import check


@op(infer=lambda *_: [], mutates=["token"], traits=Trait.REPORTS)
def perform_op(xp: Xp, token: Array, inputs: Sequence[Array], action: Callable[..., None]) -> None:
    """Call ``action`` in every run of the graph."""
    action(*inputs)


def print_when_run(*args: Any, **kwargs: Any) -> None:
    """Overload ``print``."""
    treedef, tensors = flatten(args)
    # The tensors that stand for Python's numbers print as those do.
    exact = [vars(each).get("_exact") for each in tensors]

    def action(*arrays: Array) -> None:
        pairs = zip(arrays, exact, strict=True)
        shown = [to_tensor(array) if value is None else array.item() for array, value in pairs]
        print(*unflatten(treedef, shown), **kwargs)

    inputs = [
        x if value is None else Variable(value) for x, value in zip(tensors, exact, strict=True)
    ]
    perform_op(tracing_context().token, inputs, action)


def raise_if(condition: Tensor, error: BaseException) -> None:
    """Have each run in which ``condition`` holds raise ``error``."""
    if tracing_context().handlers:
        unsupported("a tensor decides whether an exception is raised, inside a try block.")
    check(tracing_context().check_token, condition, error.with_traceback(None))


def mark_raised(error: Any) -> Any:
    """Note that ``error`` is raised on purpose, and is no failure to trace."""
    instance = error() if isinstance(error, type) else error
    if (current := TracingContext.current()) is not None:
        current.raised = instance
    return instance


@contextlib.contextmanager
def in_raise() -> Iterator[None]:
    """Mark a ``raise`` statement, whose text is only an error's message."""
    current = TracingContext.current() or TracingContext(is_strict=False)
    current.messages += 1
    try:
        yield
    finally:
        current.messages -= 1


@contextlib.contextmanager
def in_try() -> Iterator[None]:
    """Mark a block whose exceptions Python may catch, which a graph's cannot be."""
    current = TracingContext.current() or TracingContext(is_strict=False)
    current.handlers += 1
    try:
        yield
    finally:
        current.handlers -= 1
