"""The arithmetic operators, and choosing by size."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from sampan.core._tensor import Tensor, method, operators
from sampan.core.dispatch import Array, Xp, composite, op
from sampan.core.dtypes import Kind, iinfo
from sampan.core.inference import FLOATING, NUMERIC, REAL, Spec, elementwise, require_fit
from sampan.core.ops.elementary import log, reciprocal, rsqrt, sqrt, square
from sampan.core.ops.inplace import in_place
from sampan.core.ops.logic import where
from sampan.core.ops.views import reshape
from sampan.core.promotion import common, common_floating

__all__ = [
    "add",
    "add_",
    "clip",
    "clip_",
    "divide",
    "divide_",
    "floor_divide",
    "floor_divide_",
    "floor_mod",
    "floor_mod_",
    "fmax",
    "fmin",
    "maximum",
    "minimum",
    "mod",
    "mod_",
    "multiply",
    "multiply_",
    "neg",
    "neg_",
    "pow",
    "pow_",
    "remainder",
    "remainder_",
    "subtract",
    "subtract_",
]


@method
@op(infer=elementwise(), promote=common)
def add(xp: Xp, x: Array, y: Array) -> Array:
    """Return ``x + y``."""
    return x + y


@add.gradient("x", "y")
def _(grad: Tensor) -> tuple[Tensor, Tensor]:
    return grad, grad


@method
@op(infer=elementwise(), promote=common)
def subtract(xp: Xp, x: Array, y: Array) -> Array:
    """Return ``x - y``."""
    return x ^ y if x.dtype == bool else x - y


@subtract.gradient("x")
def _(grad: Tensor) -> Tensor:
    return grad


@subtract.gradient("y")
def _(grad: Tensor) -> Tensor:
    return -grad


@method
@op(infer=elementwise(), promote=common)
def multiply(xp: Xp, x: Array, y: Array) -> Array:
    """Return ``x * y``."""
    return x * y


@multiply.gradient("x")
def _(grad: Tensor, y: Tensor) -> Tensor:
    return grad * y


@multiply.gradient("y")
def _(grad: Tensor, x: Tensor) -> Tensor:
    return grad * x


@method
@op(infer=elementwise(), promote=common_floating)
def divide(xp: Xp, x: Array, y: Array) -> Array:
    """Return ``x / y``, in floating point even for integers."""
    return x / y


@divide.gradient("x")
def _(grad: Tensor, y: Tensor) -> Tensor:
    return grad / y


@divide.gradient("y")
def _(grad: Tensor, x: Tensor, y: Tensor) -> Tensor:
    # Dividing twice, since y * y overflows or underflows long before the result does.
    return -grad * (x / y / y)


@method
@op(infer=elementwise(NUMERIC))
def neg(xp: Xp, x: Array) -> Array:
    """Return ``-x``."""
    return -x


@neg.gradient("x")
def _(grad: Tensor) -> Tensor:
    return -grad


def _infer_accumulate(total: Spec, addend: Spec) -> list[Spec]:
    require_fit(addend, total)
    return []


@op(infer=_infer_accumulate, mutates=["total"])
def accumulate(xp: Xp, total: Array, addend: Array) -> None:
    """Add ``addend`` into the memory of ``total``, which it does not overlap."""
    total[...] = total + addend


@op(infer=elementwise(NUMERIC), promote=common)
def _pow(xp: Xp, x: Array, y: Array) -> Array:
    if x.dtype.kind != "i":
        return x**y
    # A negative power of an integer is a fraction that truncates to 0, unless the base is 1 or -1.
    is_inverse = y < 0
    if (is_inverse & (x == 0)).any():
        raise ZeroDivisionError("the integer 0 cannot be raised to a negative power.")
    return xp.where(is_inverse & (x != 1) & (x != -1), 0, x ** xp.where(is_inverse, y & 1, y))


@_pow.gradient("x")
def _(grad: Tensor, x: Tensor, y: Tensor) -> Tensor:
    # x ** 0 is flat even at 0, where the formula gives 0 * inf.
    return grad * y * _pow(x, where((x == 0) & (y == 0), 0, y - 1))


@_pow.gradient("y", survives_edits=True)
def _(grad: Tensor, x: Tensor, out: Tensor) -> Tensor:
    return grad * out * log(where(x == 0, 1, x))


_SIMPLE_POWERS: dict[float, Callable[[Tensor], Tensor]] = {
    2: square,
    3: lambda x: square(x) * x,
    0.5: sqrt,
    -0.5: rsqrt,
    -1: reciprocal,
}


@method
def pow(x: Tensor, y: Tensor | complex, name: str | None = None) -> Tensor:
    """Return ``x ** y``."""
    is_floating = isinstance(x, Tensor) and x.dtype.is_floating_point
    if is_floating and isinstance(y, (int, float)) and y in _SIMPLE_POWERS:
        return _SIMPLE_POWERS[y](x)
    return _pow(x, y)


def _require_divisor(y: Array) -> None:
    if y.dtype.kind != "f" and not y.all():
        raise ZeroDivisionError("y holds a zero, and integer division by zero has no result.")


_real_number = elementwise([Kind.INTEGER, Kind.FLOATING])


@method
@op(infer=_real_number, promote=common, constants=["x", "y"])
def floor_divide(xp: Xp, x: Array, y: Array) -> Array:
    """Return ``x // y``, rounded towards minus infinity. No gradient flows through it."""
    _require_divisor(y)
    return x // y


@method
@op(infer=_real_number, promote=common)
def remainder(xp: Xp, x: Array, y: Array) -> Array:
    """Return ``x % y``, which has the sign of ``y``."""
    _require_divisor(y)
    return x % y


@remainder.gradient("x")
def _(grad: Tensor) -> Tensor:
    return grad


@remainder.gradient("y")
def _(grad: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return -grad * floor_divide(x, y)


@method
@op(infer=elementwise(REAL), promote=common)
def maximum(xp: Xp, x: Array, y: Array) -> Array:
    """Return the larger of ``x`` and ``y``, or NaN if either is. A tie shares the gradient."""
    return xp.maximum(x, y)


@method
@op(infer=elementwise(REAL), promote=common)
def minimum(xp: Xp, x: Array, y: Array) -> Array:
    """Return the smaller of ``x`` and ``y``, or NaN if either is. A tie shares the gradient."""
    return xp.minimum(x, y)


def _share_if_larger(grad: Tensor, a: Tensor, b: Tensor) -> Tensor:
    return where(a > b, grad, where(a == b, grad * 0.5, 0))


@maximum.gradient("x")
@minimum.gradient("y")
def _(grad: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return _share_if_larger(grad, x, y)


@maximum.gradient("y")
@minimum.gradient("x")
def _(grad: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return _share_if_larger(grad, y, x)


@method
def fmax(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Return the larger of ``x`` and ``y``, passing over NaN. A tie goes to ``x``."""
    return where((x >= y) | (y != y), x, y)


@method
def fmin(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Return the smaller of ``x`` and ``y``, passing over NaN. A tie goes to ``x``."""
    return where((x <= y) | (y != y), x, y)


@op(infer=elementwise(REAL), promote=common, constants=["min", "max"])
def _clip(xp: Xp, x: Array, min: Array, max: Array) -> Array:
    if (min > max).any():
        raise ValueError(f"min is {min} and max is {max}, but max must be at least min.")
    return xp.minimum(xp.maximum(x, min), max)


@composite(infer=elementwise(FLOATING), promote=common)
def _clip_grad(grad: Tensor, x: Tensor, min: Tensor, max: Tensor) -> Tensor:
    return where((x >= min) & (x <= max), grad, 0)


@_clip.gradient("x")
def _(grad: Tensor, x: Tensor, min: Tensor, max: Tensor) -> Tensor:
    return _clip_grad(grad, x, min, max)


def as_scalar(value: Any) -> Any:
    """Let a tensor of shape [1] act as a number does, on neither the shape nor the precision."""
    return reshape(value, []) if isinstance(value, Tensor) and value._shape == (1,) else value


@method
def clip(
    x: Tensor,
    min: Tensor | float | None = None,
    max: Tensor | float | None = None,
    name: str | None = None,
) -> Tensor:
    """Limit ``x`` to ``[min, max]``. NaN stays, and the bounds take no gradient."""
    if min is None or max is None:
        limits = iinfo(x.dtype) if x.dtype.kind is Kind.INTEGER else None
        min = (limits.min if limits else -math.inf) if min is None else min
        max = (limits.max if limits else math.inf) if max is None else max
    return _clip(x, as_scalar(min), as_scalar(max))


add_ = in_place(add)
clip_ = in_place(clip)
divide_ = in_place(divide)
floor_divide_ = in_place(floor_divide)
multiply_ = in_place(multiply)
neg_ = in_place(neg)
pow_ = in_place(pow)
remainder_ = in_place(remainder)
subtract_ = in_place(subtract)
mod = floor_mod = method(remainder, "mod", "floor_mod")
mod_ = floor_mod_ = method(remainder_, "mod_", "floor_mod_")

operators(add, "add")
operators(subtract, "sub")
operators(multiply, "mul")
operators(divide, "truediv")
operators(floor_divide, "floordiv")
operators(remainder, "mod")
operators(pow, "pow")
method(lambda x: x, "__pos__")
method(neg, "__neg__")
