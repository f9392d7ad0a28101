"""Decides what happens to each function that traced code calls."""

from __future__ import annotations

import contextlib
import threading
import types
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, overload

from sampan.jit._errors import ConversionError, refuse
from sampan.jit._origins import is_library
from sampan.jit._tracing.patches import Patches
from sampan.jit._watching import Watch
from sampan.nn import Layer
from sampan.nn._hooks import call_with_hooks
from sampan.static.graph import Location

_Function = TypeVar("_Function", bound=Callable[..., Any])
_local = threading.local()


class Session:
    """One conversion, from the outermost call to its return."""

    def __init__(self, is_strict: bool) -> None:
        self.is_strict = is_strict
        self.watch = Watch()
        self.watches = [self.watch]
        self.caveats: list[ConversionError] = []

    @staticmethod
    def current() -> Session | None:
        """Return this thread's session, if it is converting."""
        return getattr(_local, "session", None)

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        """Convert the layers that this thread calls inside the block."""
        previous, _local.session = self.current(), self
        try:
            with _layer_patches.applied():
                yield
        finally:
            _local.session = previous

    def note(self, what: str, location: Location | None = None) -> None:
        """Report something that a graph does not repeat."""
        reason = f"{what}. That happens while tracing, and not in later calls."
        if self.is_strict:
            refuse(reason, location)
        self.caveats.append(ConversionError(reason, location))


def _call_layer(layer: Layer, /, *inputs: Any, **kwargs: Any) -> Any:
    return call_with_hooks(layer, call(layer.forward), inputs, kwargs)


# Sampan's containers call a user's layers, and are not converted themselves.
_layer_patches = Patches(Layer, lambda: {"__call__": _call_layer})


@overload
def not_to_static(func: _Function) -> _Function: ...
@overload
def not_to_static(func: None = None) -> Callable[[_Function], _Function]: ...
def not_to_static(func: Any = None) -> Any:
    """Have to_static trace ``func`` as it is, without converting its control flow."""
    if func is None:
        return not_to_static
    getattr(func, "__func__", func)._is_left_unconverted = True
    return func


def call(function: Any) -> Any:
    """Return what to call in place of ``function``."""
    session = Session.current()
    if session is None:
        return function
    if isinstance(function, types.MethodType):
        return types.MethodType(call(function.__func__), function.__self__)
    if isinstance(function, types.FunctionType) and not is_library(
        function.__globals__.get("__name__")
    ):
        for watch in session.watches:
            watch.enter(function)
    return function
