"""Lets a mode take over a function that is not an op."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from sampan.kernels import _native

_P = ParamSpec("_P")
_Result = TypeVar("_Result")


def overridable(function: Callable[_P, _Result]) -> Callable[_P, _Result]:
    """Let a mode stand in for ``function`` with a method of the same name."""
    name = function.__name__

    @functools.wraps(function)
    def call(*args: _P.args, **kwargs: _P.kwargs) -> _Result:
        return getattr(_native.get_mode(), name, function)(*args, **kwargs)

    return call
