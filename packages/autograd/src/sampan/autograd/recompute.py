"""Runs a function again during the backward pass, instead of keeping its activations."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from sampan.autograd.engine import backward
from sampan.autograd.py_layer import PyLayer, PyLayerContext, replace_tensors, tensors_in
from sampan.core import Tensor, enable_grad, get_rng_state, ops, set_rng_state
from sampan.core.dispatch.modes import overridable, using_mode
from sampan.kernels import _native


@contextlib.contextmanager
def _with_rng_state(state: Any) -> Iterator[None]:
    current = get_rng_state()
    set_rng_state(state or current)
    try:
        yield
    finally:
        set_rng_state(current)


class _Recompute(PyLayer):
    @staticmethod
    def forward(ctx: Any, call: Callable[..., Any], rng: Any, _: Tensor, *inputs: Tensor) -> Any:
        ctx.save_for_backward(*inputs)
        ctx.set_materialize_grads(False)
        ctx.call, ctx.rng, ctx.mode = call, rng, _native.get_mode()
        return call(*inputs)

    @staticmethod
    def backward(ctx: PyLayerContext, *grads: Any) -> Any:
        state = vars(ctx)
        inputs = [x.detach().requires_grad_(not x.stop_gradient) for x in ctx.saved_tensor()]
        with enable_grad(), using_mode(state["mode"]), _with_rng_state(state["rng"]):
            outputs = tensors_in([state["call"](*inputs)])
        pairs = [(y, grad) for y, grad in zip(outputs, grads, strict=True) if grad is not None]
        if pairs:
            backward(*zip(*pairs, strict=True))
        return None, *(x.grad for x in inputs)


@overridable
def recompute(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Return ``function(*args, **kwargs)``, keeping only its inputs for the backward pass.

    Parameters inside get their gradients from `backward`, not `grad`.

    Args:
        function: A layer or a function, which runs again in the backward pass.
        *args, **kwargs: Its arguments, but for two. With ``preserve_rng_state=False`` the second
            run draws new random numbers, and ``use_reentrant`` is a hint.

    >>> x = paddle.to_tensor(3.0, stop_gradient=False)
    >>> paddle.distributed.fleet.utils.recompute(paddle.square, x).backward()
    >>> x.grad.item()
    6.0
    """
    kwargs.pop("use_reentrant", None)
    rng = get_rng_state() if kwargs.pop("preserve_rng_state", True) else None
    arguments = [args, list(kwargs.values())]

    def call(*inputs: Tensor) -> Any:
        positional, named = replace_tensors(arguments, iter(inputs))
        return function(*positional, **dict(zip(kwargs, named, strict=True)))

    # The function may have parameters, so it is recorded even if no input needs a gradient.
    anchor = ops.zeros([]).requires_grad_()
    return _Recompute.apply(call, rng, anchor, *tensors_in(arguments))
