"""A pass of two standard cells over the same sequences, one from each end.

The passes do not depend on each other, so a kernel gives each a thread. Every list holds what
`sampan.nn.functional.rnn` has for the forward cell, and then the same for the backward one.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sampan.core.dispatch.op import composite
from sampan.core.dispatch.shape_inference import Spec
from sampan.core.grad_mode import is_grad_enabled
from sampan.core.tensor import Tensor
from sampan.nn.functional import rnn

__all__: list[str] = []


def _directions(*lists: Sequence[Any]) -> list[tuple[Any, ...]]:
    """Return for each direction whether it is reversed, and its half of each list."""
    return [
        (False, *(each[: len(each) // 2] for each in lists)),
        (True, *(each[len(each) // 2 :] for each in lists)),
    ]


def _both(
    one_pass: Any, x: Any, weights: Any, lengths: Any, states: Any, kind: str, saves: bool
) -> list[Any]:
    forward, backward = (
        one_pass(x, own, lengths, first, kind, reverse, saves)
        for reverse, own, first in _directions(weights, states)
    )
    return [*forward[:-1], *backward[:-1], forward[-1], backward[-1]]


def _both_grads(
    one_pass: Any,
    x: Any,
    weights: Any,
    lengths: Any,
    states: Any,
    saved: Any,
    grads: Any,
    kind: str,
) -> list[Any]:
    return [
        result
        for reverse, own, first, (gates,), given in _directions(weights, states, saved, grads)
        for result in one_pass(x, own, lengths, first, gates, given, kind, reverse)
    ]


def _infer(*arguments: Any) -> list[Spec]:
    return _both(rnn.infer_rnn, *arguments)


def _infer_grad(*arguments: Any) -> list[Spec]:
    return _both_grads(rnn.infer_rnn_grad, *arguments)


@composite(infer=_infer, auxiliary=2, unrolls=True)
def birnn_op(
    x: Tensor,
    weights: Sequence[Tensor],
    lengths: Tensor | None,
    states: Sequence[Tensor],
    kind: str,
    saves: bool,
) -> list[Tensor]:
    """Return each direction's outputs and last states, and after those what each saves."""
    return _both(rnn.rnn_op, x, weights, lengths, states, kind, saves)


@birnn_op.gradient("x", "weights", "states", survives_edits=True)
def _(
    grad: list[Tensor],
    x: Tensor,
    weights: Sequence[Tensor],
    lengths: Tensor | None,
    states: Sequence[Tensor],
    out: list[Tensor],
    kind: str,
) -> list[Any]:
    found = birnn_grad_op(x, weights, lengths, states, out[-2:], grad, kind)
    forward, backward = (rnn.input_gradients(x, *own) for _, *own in _directions(weights, found))
    # This adds the gradients of x, and joins the lists.
    return [first + second for first, second in zip(forward, backward, strict=True)]


@composite(infer=_infer_grad, constants=["saved"], unrolls=True)
def birnn_grad_op(
    x: Tensor,
    weights: Sequence[Tensor],
    lengths: Tensor | None,
    states: Sequence[Tensor],
    saved: Sequence[Tensor],
    grads: Sequence[Tensor],
    kind: str,
) -> list[Tensor]:
    """Return the results of `rnn_grad_op` for each direction."""
    return _both_grads(rnn.rnn_grad_op, x, weights, lengths, states, saved, grads, kind)


def run_birnn(
    x: Tensor,
    states: Sequence[Tensor],
    weights: Sequence[Tensor],
    lengths: Tensor | None,
    kind: str,
) -> list[list[Tensor]]:
    """Return what `run_rnn` does for each direction. The cells have no projection."""
    results = birnn_op(x, weights, lengths, states, kind, is_grad_enabled())[:-2]
    return [own for _, own in _directions(results)]
