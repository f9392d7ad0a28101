"""Jacobians, Hessians and their products with vectors, eagerly or in a program."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from paddle import _lazy
from paddle._modes import in_dynamic_mode
from sampan import autograd
from sampan.autograd import jvp, vjp
from sampan.core import Tensor, enable_grad, ops
from sampan.core.arguments import as_list

__all__ = [
    "Hessian",
    "Jacobian",
    "disable_prim",
    "enable_prim",
    "forward_grad",
    "grad",
    "jvp",
    "prim_enabled",
    "vjp",
]

Tensors = Tensor | Sequence[Tensor]

_settings = {"prim": False}


def enable_prim() -> None:
    """Take a hint. It asks for gradient rules that can be differentiated, and all of them can."""
    _settings["prim"] = True


def disable_prim() -> None:
    """Undo `enable_prim`."""
    _settings["prim"] = False


def prim_enabled() -> bool:
    """Return whether `enable_prim` is in force."""
    return _settings["prim"]


def _gradients(ys: list[Any], xs: list[Any], seeds: Any = None) -> list[Tensor]:
    """Return gradients that can be differentiated, with zeros for an input that is not used."""
    if in_dynamic_mode():
        found = autograd.grad(ys, xs, seeds, create_graph=True, allow_unused=True)
    else:
        from sampan.static import gradients

        found = gradients(ys, xs, seeds)
    return [ops.zeros_like(x) if g is None else g for g, x in zip(found, xs, strict=True)]


def _tracked(x: Tensor) -> Tensor:
    copy = ops.clone(x)
    if copy.stop_gradient:
        copy.stop_gradient = False
    return copy


def grad(outputs: Tensors, inputs: Tensors, grad_outputs: Tensors | None = None) -> Any:
    """Return the gradient of ``outputs``, weighted by ``grad_outputs``, for each input."""
    found = _gradients(as_list(outputs), as_list(inputs), as_list(grad_outputs) or None)
    return found[0] if isinstance(inputs, Tensor) else found


def forward_grad(outputs: Tensors, inputs: Tensors, grad_inputs: Tensors | None = None) -> Any:
    """Return how each output changes as the inputs move by ``grad_inputs``, by default ones."""
    ys = as_list(outputs)
    # A backward pass is linear in its seeds, so its own gradient is the forward derivative.
    seeds = [_tracked(ops.zeros_like(y)) for y in ys]
    found = _gradients(_gradients(ys, as_list(inputs), seeds), seeds, as_list(grad_inputs) or None)
    return found[0] if isinstance(outputs, Tensor) else found


def _joined(tensors: Sequence[Tensor], is_batched: bool) -> Tensor:
    lead = [-1] if is_batched else []
    return ops.concat([x.reshape([*lead, math.prod(x.shape[len(lead) :])]) for x in tensors], -1)


class Jacobian:
    """The matrix of derivatives of ``func(*xs)``, with outputs and inputs flattened and joined.

    With ``is_batched`` there is one for each item of the first axis. Index it to get a tensor.
    """

    def __init__(self, func: Callable[..., Any], xs: Tensors, is_batched: bool = False) -> None:
        with enable_grad():
            inputs = list(map(_tracked, as_list(xs)))
            y = _joined(as_list(func(*inputs)), is_batched)
            rows = [_gradients([y[..., at]], inputs) for at in range(y.shape[-1])]
            self._matrix = ops.stack([_joined(row, is_batched) for row in rows], -2)

    @property
    def shape(self) -> tuple[int, ...]:
        """The sizes of any batch, of the outputs and of the inputs."""
        return tuple(self._matrix.shape)

    def __getitem__(self, indexes: Any) -> Tensor:
        return self._matrix[indexes]


class Hessian(Jacobian):
    """The second derivatives of a function that gives one number, or one for each of a batch."""

    def __init__(self, func: Callable[..., Any], xs: Tensors, is_batched: bool = False) -> None:
        def gradient(*inputs: Tensor) -> list[Tensor]:
            y = _joined(as_list(func(*inputs)), is_batched)
            if y.shape[-1] != 1:
                raise RuntimeError(f"Hessian: func gives {y.shape[-1]} numbers, but must give one.")
            return _gradients([y], list(inputs))

        super().__init__(gradient, xs, is_batched)


__getattr__, __dir__ = _lazy.attach(__name__)
