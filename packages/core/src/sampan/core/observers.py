"""Functions that see every op that any thread computes. While there is one, plans run op by op."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from sampan.kernels import _native

__all__ = ["is_observed", "set_observer"]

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
