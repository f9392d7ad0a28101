"""Where Paddle 1.8's operators differ from today's: indexing, and the arithmetic of integers."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any

from sampan.core import Tensor, ops
from sampan.core.dtypes import Kind
from sampan.core.tensor import method
from sampan.static import Variable

__all__ = ["divide", "floor_divide", "install", "remainder"]

Binary = Callable[[Any, Any], Any]


def _is_integer(x: Any) -> bool:
    return x.dtype.kind is Kind.INTEGER if isinstance(x, Tensor) else type(x) is int


def _truncated(x: Any, y: Any) -> Tensor:
    floor: Tensor = ops.floor_divide(x, y)
    is_below: Tensor = (floor < 0) & (floor * y != x)
    return floor + is_below.astype(floor.dtype)


def divide(x: Any, y: Any) -> Tensor:
    """Divide, and round a quotient of integers towards zero."""
    return _truncated(x, y) if _is_integer(x) and _is_integer(y) else ops.divide(x, y)


def floor_divide(x: Any, y: Any) -> Tensor:
    """Round the quotient down, or that of integers towards zero."""
    return _truncated(x, y) if _is_integer(x) and _is_integer(y) else ops.floor_divide(x, y)


def remainder(x: Any, y: Any) -> Tensor:
    """Return what `floor_divide` leaves."""
    result: Tensor = (
        x - _truncated(x, y) * y if _is_integer(x) and _is_integer(y) else ops.remainder(x, y)
    )
    return result


def _is_from_script() -> bool:
    """Whether a script used the operator. The layers that it calls count on today's rules."""
    package = sys._getframe(2).f_globals.get("__name__", "").partition(".")[0]
    return package not in ("sampan", "paddle")


def _one_index(item: Any) -> Any:
    return (
        item.reshape([])
        if isinstance(item, Tensor) and _is_integer(item) and item.shape == [1]
        else item
    )


def _indexing(modern: Binary, applies: Callable[[], bool]) -> Binary:
    def index(x: Tensor, key: Any) -> Any:
        if isinstance(key, (Tensor, tuple)) and applies() and _is_from_script():
            key = tuple(map(_one_index, key)) if type(key) is tuple else _one_index(key)
        result = modern(x, key)
        return (
            result if result.ndim or not (applies() and _is_from_script()) else result.reshape([1])
        )

    return index


def _on_integers(modern: Binary, old: Binary, applies: Callable[[], bool]) -> Binary:
    def compute(x: Tensor, y: Any) -> Any:
        if x.dtype.kind is Kind.INTEGER and applies() and _is_from_script():
            y = int(y) if isinstance(y, float) and y.is_integer() else y
            if _is_integer(y):
                return old(x, y)
        return modern(x, y)

    return compute


@functools.cache
def install(applies: Callable[[], bool]) -> None:
    """From now on, follow 1.8's rules in a script's own code while ``applies`` says so."""
    method(_indexing(Tensor.__getitem__, applies), "__getitem__")
    for name, old in {"truediv": divide, "floordiv": floor_divide, "mod": remainder}.items():
        for special, rule in ((f"__{name}__", old), (f"__r{name}__", lambda x, y, f=old: f(y, x))):
            method(_on_integers(getattr(Tensor, special), rule, applies), special)
    # A counter that gains 1.0 keeps its dtype. Eager tensors are spared the cost of asking.
    for special in ("__add__", "__radd__", "__sub__", "__rsub__", "__mul__", "__rmul__"):
        modern = getattr(Variable, special)
        setattr(Variable, special, _on_integers(modern, modern, applies))
