"""Lets Paddle's functions take the other spellings of their arguments."""

from __future__ import annotations

import functools
import types
from collections.abc import Callable, Iterable
from typing import Any

from sampan.core.keywords import call_respelled

# These take a shape as a list, or as several sizes.
_SHAPED = ("empty", "ones", "rand", "randn", "zeros")


@functools.cache
def respelled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return ``function``, able to take aliases. An op can already."""
    if not isinstance(function, types.FunctionType):
        return function
    code = function.__code__
    if code.co_flags & 0x08:  # It has **kwargs, so any name may be its own.
        return function
    names = frozenset(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])

    def call(*args: Any, **kwargs: Any) -> Any:
        if kwargs and not names.issuperset(kwargs):
            return call_respelled(function, names, args, kwargs)
        return function(*args, **kwargs)

    def call_with_sizes(*args: Any, **kwargs: Any) -> Any:
        return (
            call(args, **kwargs)
            if len(args) > 1 and type(args[1]) is int
            else call(*args, **kwargs)
        )

    return functools.wraps(function)(call_with_sizes if function.__name__ in _SHAPED else call)


def respell(namespace: dict[str, Any], names: Iterable[str]) -> None:
    """Replace the functions ``names`` of a module with their `respelled` forms."""
    namespace.update({name: respelled(namespace[name]) for name in names})
