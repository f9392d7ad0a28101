"""Signs, exponents, neighbours and divisors of numbers, and short formulas on them."""

from __future__ import annotations

import math
from typing import Any

from sampan.core._tensor import Tensor, method
from sampan.core.dispatch import Array, Xp, op
from sampan.core.dtypes import DType, Kind
from sampan.core.inference import FLOATING, REAL, elementwise
from sampan.core.ops.activations import tanh
from sampan.core.ops.complex_numbers import complex, imag
from sampan.core.ops.elementary import abs, square
from sampan.core.ops.inplace import in_place
from sampan.core.ops.logic import where
from sampan.core.ops.rounding import sign
from sampan.core.ops.trigonometry import cos, sin
from sampan.core.promotion import common, common_floating

__all__ = [
    "copysign",
    "copysign_",
    "deg2rad",
    "frexp",
    "gcd",
    "gcd_",
    "heaviside",
    "hypot",
    "hypot_",
    "isneginf",
    "isposinf",
    "isreal",
    "lcm",
    "lcm_",
    "ldexp",
    "ldexp_",
    "nextafter",
    "polar",
    "rad2deg",
    "signbit",
    "sinc",
    "sinc_",
    "stanh",
]


@method
@op(infer=elementwise(REAL, DType.BOOL))
def signbit(xp: Xp, x: Array) -> Array:
    """Return whether ``x`` is negative, as -0.0 is."""
    return xp.signbit(x) if x.dtype.kind == "f" else x < 0


@method
@op(infer=elementwise(REAL), promote=common, constants=["y"])
def copysign(xp: Xp, x: Array, y: Array) -> Array:
    """Return the magnitude of ``x`` with the sign of ``y``."""
    if x.dtype.kind == "i":
        return xp.where((x < 0) == (y < 0), x, -x)
    return xp.copysign(x, y)


@copysign.gradient("x")
def _(grad: Tensor, x: Tensor, out: Tensor) -> Tensor:
    return grad * sign(x) * sign(out)


@op(infer=elementwise(FLOATING), promote=common_floating, constants=["x", "y"])
def _nextafter(xp: Xp, x: Array, y: Array) -> Array:
    return xp.nextafter(x, y)


@method
def nextafter(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Return the number next to ``x`` in the direction of ``y``."""
    if x.dtype.is_half:
        raise TypeError(f"nextafter: x is {x.dtype.label}, but must be float32 or float64.")
    return _nextafter(x, y)


@op(infer=elementwise(FLOATING), constants=["x"])
def _exponent(xp: Xp, x: Array) -> Array:
    return xp.frexp(x)[1]


@method
def ldexp(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Return ``x * 2 ** y``."""
    # In two halves, since the power alone may overflow where the result does not.
    power = y.astype(x.dtype if x.dtype.is_floating_point else DType.FLOAT32)
    half = (power / 2).floor()
    return x * 2.0**half * 2.0 ** (power - half)


@method
def frexp(x: Tensor, name: str | None = None) -> tuple[Tensor, Tensor]:
    """Return the mantissa, of magnitude in [0.5, 1), and the exponent that `ldexp` takes."""
    exponent = _exponent(x)
    return ldexp(x, -exponent), exponent


@method
@op(infer=elementwise(FLOATING), promote=common_floating)
def hypot(xp: Xp, x: Array, y: Array) -> Array:
    """Return ``sqrt(x * x + y * y)`` without overflow."""
    return xp.hypot(x, y)


@hypot.gradient("x", "y")
def _(grad: Tensor, x: Tensor, y: Tensor, out: Tensor) -> tuple[Tensor, Tensor]:
    length = where(out == 0, 1, out)
    return grad * (x / length), grad * (y / length)


@method
@op(infer=elementwise([Kind.INTEGER]), promote=common)
def gcd(xp: Xp, x: Array, y: Array) -> Array:
    """Return the greatest common divisor."""
    return xp.gcd(x, y)


@method
def lcm(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Return the least common multiple."""
    return abs(x // gcd(x, y).clip(min=1) * y)


@method
def heaviside(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Return 0 where ``x`` is negative, 1 where it is positive, and ``y`` where it is 0."""
    return where(x == 0, y, (x > 0).astype(x.dtype))


@method
def sinc(x: Tensor, name: str | None = None) -> Tensor:
    """Return ``sin(pi * x) / (pi * x)``, which is 1 at 0."""
    # Here two terms of the series are exact, and the quotient's derivatives cancel.
    is_small = abs(x) < 1e-4
    angle = where(is_small, 1, x) * math.pi
    return where(is_small, 1 - square(x * math.pi) / 6, sin(angle) / angle)


@method
def deg2rad(x: Tensor, name: str | None = None) -> Tensor:
    """Convert degrees to radians."""
    return x * (math.pi / 180)


@method
def rad2deg(x: Tensor, name: str | None = None) -> Tensor:
    """Convert radians to degrees."""
    return x * (180 / math.pi)


@method
def stanh(
    x: Tensor, scale_a: float = 0.67, scale_b: float = 1.7159, name: str | None = None
) -> Tensor:
    """Return ``scale_b * tanh(scale_a * x)``."""
    return tanh(x * scale_a) * scale_b


@method
def polar(abs: Tensor, angle: Tensor, name: str | None = None) -> Tensor:
    """Return the complex numbers with these magnitudes and angles."""
    return complex(abs * cos(angle), abs * sin(angle))


@method
def isposinf(x: Tensor, name: str | None = None) -> Tensor:
    """Return whether ``x`` is positive infinity."""
    return x.isinf() & (x > 0)


@method
def isneginf(x: Tensor, name: str | None = None) -> Tensor:
    """Return whether ``x`` is negative infinity."""
    return x.isinf() & (x < 0)


@method
def isreal(x: Tensor, name: str | None = None) -> Any:
    """Return whether the imaginary part of ``x`` is 0."""
    return imag(x) == 0


copysign_ = in_place(copysign)
gcd_ = in_place(gcd)
hypot_ = in_place(hypot)
lcm_ = in_place(lcm)
ldexp_ = in_place(ldexp)
sinc_ = in_place(sinc)
