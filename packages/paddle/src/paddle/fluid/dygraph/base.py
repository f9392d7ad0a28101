"""Enters and leaves dynamic mode, and takes gradients in it."""

from __future__ import annotations

import contextlib
import dataclasses
import threading
from collections.abc import Iterator
from typing import Any

from paddle import _modes, _one_element
from paddle.base import dygraph
from paddle.base.dygraph import to_variable
from paddle.fluid._adapting import session
from sampan import autograd
from sampan.core import Tensor, no_grad
from sampan.core.places import PlaceLike
from sampan.core.tensor import method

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


def _backward(
    tensor: Tensor,
    grad_tensor: Tensor | BackwardStrategy | None = None,
    retain_graph: bool = False,
    backward_strategy: BackwardStrategy | None = None,
) -> None:
    """Add this tensor's gradient, weighted by ``grad_tensor``, to every leaf's ``grad``.

    In `fluid`'s dynamic mode, the results of its layers that are still in use keep theirs too.
    """
    if session.results is not None:
        for result in [tensor, *session.results.values()]:
            if type(result) is Tensor:
                result.retain_grads()
    seed = None if isinstance(grad_tensor, BackwardStrategy) else grad_tensor
    autograd.backward(tensor, seed, retain_graph)


def enable_dygraph(place: PlaceLike | None = None) -> None:
    """Run ops as they are called, from here on."""
    _modes.disable_static(place)
    _start_session()


def _start_session() -> None:
    method(_backward, "backward")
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
