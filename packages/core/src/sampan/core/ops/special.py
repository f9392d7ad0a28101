"""Bessel functions, and the inverse of the error function."""

from __future__ import annotations

import math

from sampan.core._tensor import Tensor, method
from sampan.core.dispatch import Array, Xp, composite, op
from sampan.core.inference import FLOATING, elementwise
from sampan.core.ops.elementary import abs, erf, exp, log1p, sqrt, square
from sampan.core.ops.inplace import in_place
from sampan.core.ops.logic import where
from sampan.core.ops.rounding import sign
from sampan.core.promotion import common_floating

__all__ = ["erfinv", "erfinv_", "i0", "i0_", "i0e", "i1", "i1e"]

# Here the power series, of 60 terms, hands over to the asymptotic one, of 20.
_BESSEL_FAR = 25


@op(infer=elementwise(FLOATING), promote=common_floating)
def _bessel(xp: Xp, x: Array, order: int, scaled: bool) -> Array:
    size = xp.abs(x.astype("float64"))
    near, far = xp.minimum(size, _BESSEL_FAR), xp.maximum(size, _BESSEL_FAR)
    series = tail = 1.0
    for k in range(60, 0, -1):
        series = 1 + series * near * near / (4 * k * (k + order))
    for k in range(20, 0, -1):
        tail = 1 - tail * (4 * order**2 - (2 * k - 1) ** 2) / (8 * k * far)
    series = series * (near / 2) ** order / math.factorial(order) * xp.exp(-near)
    value = xp.where(size < _BESSEL_FAR, series, tail / xp.sqrt(2 * math.pi * far))
    value = value if scaled else xp.where(xp.isinf(size), size, value * xp.exp(size))
    return xp.copysign(value, x) if order % 2 else value


@_bessel.gradient("x")
def _(grad: Tensor, x: Tensor, out: Tensor, order: int, scaled: bool) -> Tensor:
    slope = (_bessel(x, order - 1 if order else 1, scaled) + _bessel(x, order + 1, scaled)) / 2
    return grad * (slope - sign(x) * out if scaled else slope)


@method
def i0(x: Tensor, name: str | None = None) -> Tensor:
    """Return the modified Bessel function of the first kind and order 0."""
    return _bessel(x, 0, False)


@method
def i0e(x: Tensor, name: str | None = None) -> Tensor:
    """Return ``i0(x) * exp(-abs(x))``, without overflow."""
    return _bessel(x, 0, True)


@method
def i1(x: Tensor, name: str | None = None) -> Tensor:
    """Return the modified Bessel function of the first kind and order 1."""
    return _bessel(x, 1, False)


@method
def i1e(x: Tensor, name: str | None = None) -> Tensor:
    """Return ``i1(x) * exp(-abs(x))``, without overflow."""
    return _bessel(x, 1, True)


@method
@composite(infer=elementwise(FLOATING), promote=common_floating)
def erfinv(x: Tensor) -> Tensor:
    """Return the inverse of the error function."""
    target = x.astype("float64")
    # Winitzki's approximation is good to 0.2%, and each step of Halley's method cubes the error.
    a, gap = 0.147, log1p(-square(target))
    middle = 2 / (math.pi * a) + gap / 2
    y = sign(target) * sqrt(abs(sqrt(square(middle) - gap / a) - middle))
    for _ in range(3):
        step = (erf(y) - target) * exp(square(y)) * (math.sqrt(math.pi) / 2)
        y = y - step / (1 + y * step)
    return where(abs(target) == 1, target * math.inf, y).astype(x.dtype)


@erfinv.gradient("x")
def _(grad: Tensor, out: Tensor) -> Tensor:
    return grad * exp(square(out)) * (math.sqrt(math.pi) / 2)


erfinv_ = in_place(erfinv)
i0_ = in_place(i0)
