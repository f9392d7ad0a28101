"""Intercepts calls: a mode takes over a function that is not an op, and observers see each op."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, TypeVar

from sampan.kernels import _native

__all__ = ["is_observed", "set_observer"]

_P = ParamSpec("_P")
_Result = TypeVar("_Result")


def overridable(function: Callable[_P, _Result]) -> Callable[_P, _Result]:
    """Let a mode stand in for ``function`` with a method of the same name."""
    name = function.__name__

    @functools.wraps(function)
    def call(*args: _P.args, **kwargs: _P.kwargs) -> _Result:
        return getattr(_native.get_mode(), name, function)(*args, **kwargs)

    return call


Compute = Callable[[Any, Sequence[Any]], Any]
Observer = Callable[[Compute, Any, Sequence[Any]], Any]

_observers: dict[str, Observer] = {}


def _compute(op: Any, arguments: Sequence[Any]) -> Any:
    return op._compute_unchecked(*arguments)


def set_observer(name: str, observer: Observer | None) -> None:
    """Set or remove ``observer(compute, op, arguments)``, which returns what ``compute`` does."""
    _observers.pop(name, None)
    if observer is not None:
        _observers[name] = observer
    chain: Compute = _compute
    for each in _observers.values():
        chain = functools.partial(each, chain)
    _native.set_checker(chain if _observers else None)


def is_observed() -> bool:
    """Return whether any observer is set."""
    return bool(_observers)
