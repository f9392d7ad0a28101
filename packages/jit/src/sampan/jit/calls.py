"""Decides what happens to each function that traced code calls."""

from __future__ import annotations

import functools
import random
import types
import weakref
from collections.abc import Callable
from typing import Any, TypeVar, overload

import numpy as np

from sampan.jit.ast_transform import branches, comparisons, effects, loops, merging
from sampan.jit.ast_transform.rewriting import rewritten_code
from sampan.jit.ast_transform.substitutes import SUBSTITUTES
from sampan.jit.ast_transform.syntax import RUNTIME
from sampan.jit.guards.changes import Cells
from sampan.jit.origins import is_ignored, is_library
from sampan.jit.session import Session
from sampan.static.ir.builder import current_builder

_Function = TypeVar("_Function", bound=Callable[..., Any])

# By file too, since equal code objects may come from different ones.
_rewritten: weakref.WeakKeyDictionary[types.CodeType, dict[str, types.CodeType | None]]
_rewritten = weakref.WeakKeyDictionary()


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


def _with(function: types.FunctionType, code: types.CodeType, /, **variables: Any) -> Any:
    """Return a function like this one, with other code or other free variables."""
    cells = Cells(function).cells | {name: types.CellType(x) for name, x in variables.items()}
    closure = tuple(cells[name] for name in code.co_freevars)
    new = types.FunctionType(code, function.__globals__, None, function.__defaults__, closure)
    new.__kwdefaults__, new.__qualname__ = function.__kwdefaults__, function.__qualname__
    return new


def _converted(function: types.FunctionType, session: Session) -> Any:
    code, module = function.__code__, function.__globals__.get("__name__")
    if is_library(module):
        # A decorator such as no_grad hides a user's function.
        wrapped = getattr(function, "__wrapped__", None)
        inner = {name: call(f) for name, f in Cells(function).items() if wrapped and f is wrapped}
        return _with(function, code, **inner) if inner else function
    # A closure of converted code is converted, and its variables may be those of this very call.
    is_closure = RUNTIME in code.co_freevars
    for watcher in session.watchers:
        if not is_closure or watcher.has_seen(function):
            watcher.enter(function)
    if is_closure or is_ignored(module) or hasattr(function, "_is_left_unconverted"):
        return function
    known = _rewritten.setdefault(code, {})
    if code.co_filename not in known:
        known[code.co_filename] = rewritten_code(function)
    new = known[code.co_filename]
    if new is None:
        return function
    session.rewritten.add(code)
    return _with(function, new, **{RUNTIME: _runtime})


def _varies(function: Any) -> bool:
    """Return whether it gives a random number or the time."""
    owner = getattr(function, "__self__", None)
    generators = (random.Random, np.random.RandomState, np.random.Generator)
    return isinstance(owner, generators) or getattr(function, "__module__", None) == "time"


def call(function: Any) -> Any:
    """Return what to call in place of ``function``."""
    session = Session.current()
    if session is None or not session.rewrites or current_builder() is None:
        return function
    if id(function) in SUBSTITUTES:
        return SUBSTITUTES[id(function)]
    if _varies(function):
        session.note(f"the function calls {function.__name__}, which is Python code")
    if type(function) is types.FunctionType:
        return _converted(function, session)
    if isinstance(function, types.MethodType):
        return types.MethodType(call(function.__func__), function.__self__)
    if isinstance(function, functools.partial):
        return functools.partial(call(function.func), *function.args, **function.keywords)
    if callable(function) and isinstance(type(function).__call__, types.FunctionType):
        return types.MethodType(call(type(function).__call__), function)
    return function


_runtime = types.SimpleNamespace(
    both=branches.both,
    call=call,
    catching=effects.catching,
    choose=branches.choose,
    complaining=effects.complaining,
    either=branches.either,
    equal=comparisons.equal,
    is_in=comparisons.is_in,
    is_same=comparisons.is_same,
    matched=comparisons.matched,
    not_equal=comparisons.not_equal,
    iterate=loops.iterate,
    negate=branches.negate,
    raising=effects.raising,
    read=merging.read,
    repeat=loops.repeat,
    result=merging.result,
    truth_of=branches.truth_of,
)
