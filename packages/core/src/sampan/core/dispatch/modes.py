"""Modes: the one way to intercept calls.

Graph building, tracing, auto-cast, the profiler and the NaN check are all subclasses of `Mode`.
A thread has at most one current mode, which may wrap another. Global modes lie beneath it, and see
each op that any thread computes.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, TypeVar

from sampan.kernels import _native

__all__ = [
    "GlobalMode",
    "Mode",
    "current_mode",
    "has_global_mode",
    "overridable",
    "override",
    "set_global_mode",
    "using_mode",
]

_P = ParamSpec("_P")
_Result = TypeVar("_Result")
_Function = TypeVar("_Function", bound=Callable[..., Any])


class Mode:
    """Receives each op call, and each call of a function that it overrides.

    The hooks below are all that a mode can take over besides ops. Each of the first group is the
    `overridable` function of its name, and a subclass marks its own form with `override`.
    """

    # sampan.core
    to_tensor: Callable[..., Any]
    memory_of: Callable[..., Any]
    generate_name: Callable[..., Any]
    new_state: Callable[..., Any]
    new_parameter: Callable[..., Any]
    initialize: Callable[..., Any]
    by_phase: Callable[..., Any]
    preparing: Callable[..., Any]
    read_host_scalar: Callable[..., Any]
    collect_while: Callable[..., Any]
    scan: Callable[..., Any]
    is_size_fixed: Callable[..., Any]
    pinned_size: Callable[..., Any]
    # sampan.autograd
    apply_py_layer: Callable[..., Any]
    compute_gradients: Callable[..., Any]
    recompute: Callable[..., Any]
    # sampan.optimizer
    gradient_pairs: Callable[..., Any]
    updating: Callable[..., Any]

    # These lie on hot paths, whose callers skip a hook that is None.
    proxy_for: Callable[..., Any] | None = None
    """Gives what answers for a real tensor's edits, values and gradient state, or None."""
    init_tensor: Callable[..., Any] | None = None
    """Takes a new Tensor and its constructor's arguments, and says whether it has filled it in."""
    convert_callee: Callable[..., Any] | None = None
    """Gives what a Layer calls in place of its ``forward`` or a hook."""

    inner: Mode | None = None
    """The mode that gets the op calls that this one passes on."""

    def __call__(self, op: Any, arguments: Sequence[Any], /) -> Any:
        """Pass an op call on. A subclass does its own work around this, or in its place."""
        with using_mode(self.inner):
            return op(*arguments)


def _hook_name(function: Callable[..., Any]) -> str:
    if function.__name__ not in Mode.__annotations__:
        raise TypeError(f"{function.__qualname__} is not one of the hooks that Mode lists.")
    return function.__name__


def overridable(function: Callable[_P, _Result]) -> Callable[_P, _Result]:
    """Make ``function`` the default of the hook of its name, and return what calls that hook."""
    name, get_mode = _hook_name(function), _native.get_mode
    setattr(Mode, name, staticmethod(function))

    @functools.wraps(function)
    def call(*args: _P.args, **kwargs: _P.kwargs) -> _Result:
        return getattr(get_mode(), name, function)(*args, **kwargs)

    return call


def override(method: _Function) -> _Function:
    """Mark a method as a hook, so that renaming either side alone fails at import."""
    _hook_name(method)
    return method


current_mode: Callable[[], Any] = _native.get_mode
"""Return this thread's mode, or None if its op calls compute at once."""


# Not a generator: one that Ctrl-C cut off would restore its mode whenever it was collected.
class using_mode:
    """Makes ``mode`` current inside the block. A plain function is a mode with no hooks."""

    def __init__(self, mode: Callable[..., Any] | None) -> None:
        self._mode = mode

    def __enter__(self) -> None:
        self._previous = _native.set_mode(self._mode)

    def __exit__(self, *_: object) -> None:
        _native.set_mode(self._previous)


class GlobalMode(Mode):
    """A mode that sees what any thread computes. `set_global_mode` installs one."""

    def __call__(self, op: Any, arguments: Sequence[Any], /) -> Any:
        """Hand an op call to the next global mode, or compute it."""
        inner = self.inner
        return op._compute_unchecked(*arguments) if inner is None else inner(op, arguments)


_global_modes: dict[str, GlobalMode] = {}


def set_global_mode(name: str, mode: GlobalMode | None) -> None:
    """Put ``mode`` around the other global modes, in place of any of this name. None removes it."""
    _global_modes.pop(name, None)
    if mode is not None:
        _global_modes[name] = mode
    outermost = None
    for each in _global_modes.values():
        each.inner, outermost = outermost, each
    _native.set_checker(outermost)


def has_global_mode() -> bool:
    """Return whether a global mode must see each op, so that no plan may run in their place."""
    return bool(_global_modes)
