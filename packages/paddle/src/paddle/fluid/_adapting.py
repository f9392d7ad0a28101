"""What the adapters of `fluid` share: the switch to static mode, op types and parameters."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import Any, ParamSpec, TypeVar

from paddle import _modes
from paddle.static.nn._helper import Helper
from sampan import static
from sampan.core import Tensor, ops
from sampan.static._building import operator

__all__ = [
    "Helper",
    "activate",
    "at_least_1d",
    "builds",
    "layer",
    "need_program",
    "operator",
    "renamed",
    "stored",
]

_P = ParamSpec("_P")
_Result = TypeVar("_Result")


def need_program() -> None:
    """Switch to static mode, which Paddle 1.8 starts in, unless the script has picked a mode."""
    if not _modes.is_chosen:
        static.enable_static()


def _has_values(arguments: Iterable[Any]) -> bool:
    return any(
        _has_values(each)
        if isinstance(each, (list, tuple))
        else isinstance(each, Tensor) and not isinstance(each, static.Variable)
        for each in arguments
    )


def builds(function: Callable[_P, _Result]) -> Callable[_P, _Result]:
    """Call `need_program` first, unless an argument is a tensor with values to compute on."""

    @functools.wraps(function)
    def call(*args: _P.args, **kwargs: _P.kwargs) -> _Result:
        if not (_modes.is_chosen or _has_values([*args, *kwargs.values()])):
            need_program()
        return function(*args, **kwargs)

    return call


def layer(type: str | None = None) -> Callable[[Callable[_P, _Result]], Callable[_P, _Result]]:
    """Like `builds`, and show the call as one operator: ``type``, or else the function's name."""

    def decorate(function: Callable[_P, _Result]) -> Callable[_P, _Result]:
        shown = type or function.__name__

        @functools.wraps(function)
        def call(*args: _P.args, **kwargs: _P.kwargs) -> _Result:
            with operator(shown):
                return function(*args, **kwargs)

        return builds(call)

    return decorate


def renamed(function: Callable[[Tensor], Tensor], type: str) -> Callable[..., Tensor]:
    """Return the layer ``type``, which applies ``function`` to its input ``x``."""

    def apply(x: Tensor, name: str | None = None) -> Tensor:
        return function(x)

    apply.__name__, apply.__qualname__, apply.__doc__ = type, type, function.__doc__
    return layer()(apply)


def stored(result: Tensor, out: Tensor | None) -> Tensor:
    """Return ``result``, or ``out`` with the result in it."""
    return result if out is None else ops.assign(result, out)


def at_least_1d(x: Tensor) -> Tensor:
    """Give a 0-D result the shape [1], since Paddle 1.8 has no 0-D tensors."""
    return x if x.ndim else x.reshape([1])


def activate(x: Tensor, act: str | None) -> Tensor:
    """Apply the activation that ``act`` names, if any, with Paddle 1.8's default settings."""
    if act is None:
        return x
    from paddle.fluid import layers

    if act not in layers._activations.__all__ + layers.ops.__all__:
        raise ValueError(f"There is no activation named {act!r}.")
    result: Tensor = getattr(layers, act)(x)
    return result
