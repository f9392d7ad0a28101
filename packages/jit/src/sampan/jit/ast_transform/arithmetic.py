"""Forms of ``min``, ``max`` and the ``math`` module for symbolic numbers."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Iterator
from typing import Any

from sampan.core import DType, Tensor, ops
from sampan.jit.ast_transform.branches import if_else
from sampan.jit.ast_transform.effects import raise_if
from sampan.jit.tracer.proxy import Proxy
from sampan.jit.tracer.sym_number import (
    BOOL,
    FLOAT,
    SymNumber,
    as_tensor,
    is_number,
    select,
    sym_number,
)
from sampan.jit.tracer.tracer import constant_item


def _extreme(builtin: Callable[..., Any], beats: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    def better(best: Any, other: Any) -> Any:
        if not (is_number(best) and is_number(other)):
            return if_else(beats(other, best), lambda: other, lambda: best)
        chosen = select(beats(other, best), other, best)
        # As in max(n - 1, 0).
        if builtin is max and isinstance(chosen, SymNumber) and not isinstance(other, SymNumber):
            is_nonnegative = chosen.pytype.is_nonnegative or other >= 0
            chosen.pytype = chosen.pytype._replace(is_nonnegative=is_nonnegative)
        return chosen

    def overload(*args: Any, **kwargs: Any) -> Any:
        if len(args) == 1 and isinstance(args[0], Iterator):
            args = (list(args[0]),)
        items = args[0] if len(args) == 1 else args
        is_symbolic = isinstance(items, (list, tuple)) and any(isinstance(x, Proxy) for x in items)
        if not is_symbolic or kwargs.keys() - {"default"}:
            return builtin(*args, **kwargs)
        return functools.reduce(better, items)

    return overload


def _as_number(x: Any) -> Any:
    """Read a traced tensor as ``math`` reads any other: as a float."""
    x = constant_item(x)
    is_plain = isinstance(x, Proxy) and not isinstance(x, SymNumber)
    return sym_number(x.detach().reshape([]), FLOAT) if is_plain else x


def _rounding(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda x, /: function(_as_number(x))


def _real(function: Callable[..., Any], compute: Callable[..., Tensor]) -> Callable[..., Any]:
    def overload(*args: Any) -> Any:
        given = list(map(_as_number, args))
        if not any(isinstance(each, SymNumber) for each in given):
            return function(*given)
        # Python's own errors, for a wrong count or type.
        function(*(2.0 if isinstance(each, SymNumber) else each for each in given))
        inputs = [as_tensor(each, DType.FLOAT64) for each in given]
        result = compute(*inputs)
        if result.dtype is DType.BOOL:
            return sym_number(result, BOOL)
        are_finite = functools.reduce(operator.and_, map(ops.isfinite, inputs))
        error = OverflowError if function is math.exp else ValueError
        message = f"math.{function.__name__}: the result is not a finite number."
        raise_if(are_finite & ~ops.isfinite(result), error(message))
        return sym_number(result, FLOAT._replace(is_nonnegative=function in (math.sqrt, math.exp)))

    return overload


def _log(x: Tensor, base: Tensor | None = None) -> Tensor:
    return ops.log(x) if base is None else ops.log(x) / ops.log(base)


_SAME_NAMES = (
    *("sqrt", "exp", "log2", "log10", "log1p", "pow"),
    *("sin", "cos", "tan", "tanh", "asin", "acos", "atan", "atan2"),
    *("isfinite", "isinf", "isnan"),
)

ARITHMETIC: list[tuple[Callable[..., Any], Callable[..., Any]]] = [
    (min, _extreme(min, operator.lt)),
    (max, _extreme(max, operator.gt)),
    (math.ceil, _rounding(math.ceil)),
    (math.floor, _rounding(math.floor)),
    (math.fabs, _real(math.fabs, ops.abs)),
    (math.log, _real(math.log, _log)),
    *((getattr(math, n), _real(getattr(math, n), getattr(ops, n))) for n in _SAME_NAMES),
]
"""Each function, with its overload."""
