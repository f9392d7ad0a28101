"""Decides what happens to each function that traced code calls."""

from __future__ import annotations

import functools
import random
import types
import weakref
from collections.abc import Callable
from typing import Any, TypeVar, overload

import numpy as np

from sampan.jit.ast_transform import branches, comparisons, effects, loops, phi
from sampan.jit.ast_transform.py_builtins import OVERLOADS
from sampan.jit.ast_transform.syntax import RUNTIME
from sampan.jit.ast_transform.transformer import rewritten_code, rewritten_source
from sampan.jit.context import TracingContext
from sampan.jit.guards.snapshots import ClosureCells
from sampan.jit.logging import converted_code
from sampan.jit.trace_rules import is_ignored, is_library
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


def _with_code(function: types.FunctionType, code: types.CodeType, /, **variables: Any) -> Any:
    """Return a function like this one, with other code or other free variables."""
    cells = ClosureCells(function).cells | {
        name: types.CellType(x) for name, x in variables.items()
    }
    closure = tuple(cells[name] for name in code.co_freevars)
    new = types.FunctionType(code, function.__globals__, None, function.__defaults__, closure)
    new.__kwdefaults__, new.__qualname__ = function.__kwdefaults__, function.__qualname__
    return new


def _converted(function: types.FunctionType, context: TracingContext) -> Any:
    code, module = function.__code__, function.__globals__.get("__name__")
    if is_library(module):
        # A decorator such as no_grad hides a user's function.
        wrapped = getattr(function, "__wrapped__", None)
        inner = {
            name: convert_call(f)
            for name, f in ClosureCells(function).items()
            if wrapped and f is wrapped
        }
        return _with_code(function, code, **inner) if inner else function
    # A closure of converted code is converted, and its variables may be those of this very call.
    is_closure = RUNTIME in code.co_freevars
    for tracker in context.trackers:
        if not is_closure or tracker.has_seen(function):
            tracker.enter(function)
    if is_closure or is_ignored(module) or hasattr(function, "_is_left_unconverted"):
        return function
    known = _rewritten.setdefault(code, {})
    if code.co_filename not in known:
        known[code.co_filename] = rewritten_code(function)
        if converted_code.is_shown and (text := rewritten_source(function)):
            converted_code.report(f"{function.__qualname__} is converted to\n{text}")
    new = known[code.co_filename]
    if new is None:
        return function
    context.rewritten.add(code)
    return _with_code(function, new, **{RUNTIME: _runtime})


def _is_nondeterministic(function: Any) -> bool:
    """Return whether it gives a random number or the time."""
    owner = getattr(function, "__self__", None)
    generators = (random.Random, np.random.RandomState, np.random.Generator)
    return isinstance(owner, generators) or getattr(function, "__module__", None) == "time"


def convert_call(function: Any) -> Any:
    """Return what to call in place of ``function``."""
    context = TracingContext.current()
    if context is None or not context.rewrites or current_builder() is None:
        return function
    if id(function) in OVERLOADS:
        return OVERLOADS[id(function)]
    if _is_nondeterministic(function):
        context.note(f"the function calls {function.__name__}, which is Python code")
    if type(function) is types.FunctionType:
        return _converted(function, context)
    if isinstance(function, types.MethodType):
        return types.MethodType(convert_call(function.__func__), function.__self__)
    if isinstance(function, functools.partial):
        return functools.partial(convert_call(function.func), *function.args, **function.keywords)
    if callable(function) and isinstance(type(function).__call__, types.FunctionType):
        return types.MethodType(convert_call(type(function).__call__), function)
    return function


_runtime = types.SimpleNamespace(
    and_=branches.and_,
    call=convert_call,
    in_try=effects.in_try,
    if_else=branches.if_else,
    in_raise=effects.in_raise,
    or_=branches.or_,
    equal=comparisons.equal,
    is_in=comparisons.is_in,
    is_same=comparisons.is_same,
    match_subject=comparisons.match_subject,
    not_equal=comparisons.not_equal,
    for_stmt=loops.for_stmt,
    not_=branches.not_,
    mark_raised=effects.mark_raised,
    read=phi.read,
    while_stmt=loops.while_stmt,
    result=phi.result,
    as_condition=branches.as_condition,
)
