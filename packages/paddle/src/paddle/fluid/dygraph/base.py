"""Enters and leaves dynamic mode, and takes gradients in it."""

from __future__ import annotations

import contextlib
import dataclasses
import threading
from collections.abc import Callable, Iterator
from typing import Any

from paddle import _modes, _one_element
from paddle.base import dygraph
from paddle.base.dygraph import to_variable
from paddle.fluid._adapting import session
from paddle.fluid.dygraph import _stop_gradient
from sampan import autograd
from sampan.core import Tensor, grad_mode
from sampan.core.places import PlaceLike
from sampan.core.tensor import method
from sampan.optimizer.optimizer import live_optimizers
from sampan.optimizer.param_groups import flatten

__all__ = [
    "BackwardStrategy",
    "disable_dygraph",
    "disable_imperative",
    "enable_dygraph",
    "enable_imperative",
    "enabled",
    "grad",
    "guard",
    "no_grad",
    "to_variable",
]

enabled = _modes.in_dynamic_mode


@dataclasses.dataclass
class BackwardStrategy:
    """A hint that changes nothing: gradients are always summed in the same order."""

    sort_sum_gradient: bool = False


@contextlib.contextmanager
def _testing() -> Iterator[None]:
    was_training = session.is_training
    session.is_training &= session.results is None
    try:
        with grad_mode.no_grad():
            yield
    finally:
        session.is_training = was_training


def no_grad(func: Callable[..., Any] | None = None) -> Any:
    """Stop recording in a block or a function. Inside `guard`, `layers.dropout` also tests."""
    return _testing() if func is None else _testing()(grad_mode.no_grad()(func))


def _forget_gradients(loss: Tensor) -> None:
    """Drop the gradients that a pass from ``loss`` will compute, since 1.8 never adds them up."""
    # Scripts of Paddle 2 also use `guard`, with that release's optimizers, and may accumulate.
    later = (each for each in live_optimizers.values() if not hasattr(each, "is_fluid"))
    kept = (p for each in later for p in flatten(each._param_groups) if not p.stop_gradient)
    stack, reached = [loss._require_node()], {p._require_node() for p in kept}
    while stack:
        if (node := stack.pop()) not in reached:
            reached.add(node)
            stack += node.parents
            if node.op is None:
                node.grad = None


def _backward(
    tensor: Tensor,
    grad_tensor: Tensor | BackwardStrategy | None = None,
    retain_graph: bool = False,
    backward_strategy: BackwardStrategy | None = None,
) -> None:
    """Add this tensor's gradient, weighted by ``grad_tensor``, to every leaf's ``grad``.

    In `fluid`'s dynamic mode it replaces the earlier one, and the results of layers that are still
    in use keep theirs too.

    Args:
        grad_tensor: The gradient that arrives at this tensor. By default it is all ones.
        retain_graph: Whether to keep the graph for another backward pass.
        backward_strategy: A hint of Paddle 1.8's, on which no result depends.

    >>> x = paddle.to_tensor([1.0, 2.0], stop_gradient=False)
    >>> (x * x).sum().backward()
    >>> x.grad.tolist()
    [2.0, 4.0]
    """
    if session.results is not None:
        for result in [tensor, *session.results.values()]:
            if type(result) is Tensor:
                result.retain_grads()
        if type(tensor) is Tensor and not tensor.stop_gradient:
            _forget_gradients(tensor)
    seed = None if isinstance(grad_tensor, BackwardStrategy) else grad_tensor
    autograd.backward(tensor, seed, retain_graph)


def enable_dygraph(place: PlaceLike | None = None) -> None:
    """Run ops as they are called, from here on."""
    _modes.disable_static(place)
    _start_session()


def _start_session() -> None:
    method(_backward, "backward")
    _stop_gradient.install()
    session.start()


def disable_dygraph() -> None:
    """Go back to building programs."""
    session.stop()
    _modes.enable_static()


enable_imperative, disable_imperative = enable_dygraph, disable_dygraph


@contextlib.contextmanager
def guard(place: PlaceLike | None = None) -> Iterator[None]:
    """Run the block's ops as they are called, with new default programs and names from 0."""
    was_chosen, outer = _modes.is_chosen, (session.is_training, session.results)
    is_main = threading.current_thread() is threading.main_thread()
    try:
        # The threads that a script starts in the block must not switch to static mode either.
        _modes.is_chosen |= is_main
        with dygraph.guard(place):
            _start_session()
            yield
    finally:
        if is_main:
            _modes.is_chosen = was_chosen
        session.is_training, session.results = outer
        _one_element.era.has_no_scalars = session.results is not None


def grad(
    outputs: Any,
    inputs: Any,
    grad_outputs: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool = False,
    no_grad_vars: Any = None,
    backward_strategy: BackwardStrategy | None = None,
) -> list[Any]:
    """Return the gradient of ``outputs`` with respect to each input, as `paddle.grad` does."""
    options = retain_graph, create_graph, only_inputs, allow_unused, no_grad_vars
    return autograd.grad(outputs, inputs, grad_outputs, *options)
