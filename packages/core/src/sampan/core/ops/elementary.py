"""Exponentials, logarithms, roots and other functions of each element."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

import numpy as np

from sampan.core._tensor import Tensor, method
from sampan.core.dispatch import Array, Xp, op
from sampan.core.dtypes import finfo
from sampan.core.inference import FLOATING, REAL, Spec, elementwise, require_kind
from sampan.core.ops.complex_numbers import conj
from sampan.core.ops.copying import clone
from sampan.core.ops.creation import zeros_like
from sampan.core.ops.inplace import in_place
from sampan.core.ops.logic import isnan, where
from sampan.core.ops.rounding import sign
from sampan.core.promotion import common_floating

__all__ = [
    "abs",
    "abs_",
    "angle",
    "erf",
    "erf_",
    "exp",
    "exp_",
    "expm1",
    "expm1_",
    "lerp",
    "lerp_",
    "log",
    "log1p",
    "log1p_",
    "log2",
    "log2_",
    "log10",
    "log10_",
    "log_",
    "logaddexp",
    "logit",
    "logit_",
    "nan_to_num",
    "nan_to_num_",
    "reciprocal",
    "reciprocal_",
    "rsqrt",
    "rsqrt_",
    "sqrt",
    "sqrt_",
    "square",
    "square_",
]


@method
@op(infer=elementwise(), promote=common_floating)
def exp(xp: Xp, x: Array) -> Array:
    """Return ``e`` to the power ``x``."""
    return xp.exp(x)


@exp.gradient("x")
def _(grad: Tensor, out: Tensor) -> Tensor:
    return grad * out


@method
@op(infer=elementwise(), promote=common_floating)
def expm1(xp: Xp, x: Array) -> Array:
    """Return ``exp(x) - 1``, accurate near 0."""
    return xp.expm1(x)


@expm1.gradient("x", survives_edits=True)
def _(grad: Tensor, x: Tensor) -> Tensor:
    return grad * exp(x)


@method
@op(infer=elementwise(), promote=common_floating)
def log(xp: Xp, x: Array) -> Array:
    """Return the natural logarithm of ``x``."""
    return xp.log(x)


@log.gradient("x")
def _(grad: Tensor, x: Tensor) -> Tensor:
    return grad / x


@method
@op(infer=elementwise(), promote=common_floating)
def log2(xp: Xp, x: Array) -> Array:
    """Return the base-2 logarithm of ``x``."""
    return xp.log2(x)


@log2.gradient("x")
def _(grad: Tensor, x: Tensor) -> Tensor:
    return grad / (x * math.log(2))


@method
@op(infer=elementwise(), promote=common_floating)
def log10(xp: Xp, x: Array) -> Array:
    """Return the base-10 logarithm of ``x``."""
    return xp.log10(x)


@log10.gradient("x")
def _(grad: Tensor, x: Tensor) -> Tensor:
    return grad / x / math.log(10)


@method
@op(infer=elementwise(), promote=common_floating)
def log1p(xp: Xp, x: Array) -> Array:
    """Return ``log(1 + x)``, accurate near 0."""
    return xp.log1p(x)


@log1p.gradient("x")
def _(grad: Tensor, x: Tensor) -> Tensor:
    return grad / (x + 1)


@method
@op(infer=elementwise(), promote=common_floating)
def sqrt(xp: Xp, x: Array) -> Array:
    """Return the square root of ``x``."""
    return xp.sqrt(x)


@sqrt.gradient("x")
def _(grad: Tensor, out: Tensor) -> Tensor:
    return grad / (out + out)


@method
@op(infer=elementwise(), promote=common_floating)
def rsqrt(xp: Xp, x: Array) -> Array:
    """Return ``1 / sqrt(x)``."""
    return 1 / xp.sqrt(x)


@rsqrt.gradient("x")
def _(grad: Tensor, out: Tensor) -> Tensor:
    return grad * out * out * out * -0.5


@method
@op(infer=elementwise())
def square(xp: Xp, x: Array) -> Array:
    """Return ``x * x``."""
    return x * x


@square.gradient("x")
def _(grad: Tensor, x: Tensor) -> Tensor:
    return grad * (x + x)


@method
@op(infer=elementwise(), promote=common_floating)
def reciprocal(xp: Xp, x: Array) -> Array:
    """Return ``1 / x``."""
    return 1 / x


@reciprocal.gradient("x")
def _(grad: Tensor, out: Tensor) -> Tensor:
    return -grad * out * out


@method
@op(infer=lambda x: Spec(x.shape, x.dtype.real))
def abs(xp: Xp, x: Array) -> Array:
    """Return the magnitude of ``x``."""
    return xp.abs(x)


@abs.gradient("x")
def _(grad: Tensor, x: Tensor) -> Tensor:
    return grad * (conj(sign(x)) if x.dtype.is_complex else sign(x))


@method
@op(infer=lambda x: Spec(x.shape, x.dtype.real), promote=common_floating)
def angle(xp: Xp, x: Array) -> Array:
    """Return the angle of ``x`` from the positive real axis, in radians."""
    return xp.angle(x if x.dtype.kind == "c" else x + 0.0)


@angle.gradient("x")
def _(grad: Tensor, x: Tensor) -> Tensor:
    if not x.dtype.is_complex:
        return zeros_like(grad)
    is_zero = x == 0
    return where(is_zero, 0, grad * -1j / where(is_zero, 1, x))


# erf is its Taylor series below this range, and 1 to double precision above it.
_ERF_LOW, _ERF_HIGH = 0.5, 6.0


@functools.cache
def _scaled_erfc() -> tuple[float, float, list[float]]:
    """Fit ``exp(x**2) * erfc(x)`` by a polynomial in ``offset + slope / (2 + x)``."""
    exact = np.vectorize(lambda t: math.exp((1 / t - 2) ** 2) * math.erfc(1 / t - 2))
    fit = np.polynomial.Chebyshev.interpolate(exact, 16, [1 / (2 + _ERF_HIGH), 1 / (2 + _ERF_LOW)])
    offset, slope = fit.mapparms()
    return float(offset), float(slope), np.polynomial.chebyshev.cheb2poly(fit.coef).tolist()


def _polynomial(x: Array, coefficients: Sequence[float]) -> Array:
    return functools.reduce(lambda total, each: total * x + each, reversed(coefficients))


@method
@op(infer=elementwise(FLOATING), promote=common_floating)
def erf(xp: Xp, x: Array) -> Array:
    """Return the error function of ``x``."""
    # NumPy has no erf.
    a = xp.minimum(xp.abs(x), _ERF_HIGH)
    series = [2 / math.sqrt(math.pi) / math.factorial(n) / (2 * n + 1) for n in range(12)]
    offset, slope, fit = _scaled_erfc()
    far = 1 - xp.exp(-a * a) * _polynomial(offset + slope / (2 + a), fit)
    return xp.copysign(xp.where(a < _ERF_LOW, a * _polynomial(-a * a, series), far), x)


@erf.gradient("x")
def _(grad: Tensor, x: Tensor) -> Tensor:
    return grad * exp(-square(x)) * (2 / math.sqrt(math.pi))


@method
@op(infer=elementwise(FLOATING), promote=common_floating)
def logaddexp(xp: Xp, x: Array, y: Array) -> Array:
    """Return ``log(exp(x) + exp(y))`` without overflow."""
    return xp.logaddexp(x, y)


@logaddexp.gradient("x")
def _(grad: Tensor, x: Tensor, y: Tensor) -> Tensor:
    # Equal to exp(x) / (exp(x) + exp(y)), which overflows float32 from about x = 89.
    return grad * (x - y).sigmoid()


@logaddexp.gradient("y")
def _(grad: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return grad * (y - x).sigmoid()


@method
def logit(x: Tensor, eps: float | None = None, name: str | None = None) -> Tensor:
    """Return ``log(x / (1 - x))``, first clipping ``x`` to ``[eps, 1 - eps]`` if that is given."""
    if eps:
        if not 0 < eps <= 0.5:
            raise ValueError(f"logit: eps is {eps}, but must be between 0 and 0.5.")
        x = x.clip(eps, 1 - eps)
    return log(x / (1 - x))


@method
def lerp(x: Tensor, y: Tensor, weight: Tensor | float, name: str | None = None) -> Tensor:
    """Return the point a fraction ``weight`` of the way from ``x`` to ``y``.

    As in Paddle, ``weight`` gets no gradient.
    """
    return x + (y - x) * (weight.detach() if isinstance(weight, Tensor) else weight)


@method
def nan_to_num(
    x: Tensor,
    nan: float = 0.0,
    posinf: float | None = None,
    neginf: float | None = None,
    name: str | None = None,
) -> Tensor:
    """Replace NaN and the infinities, the latter by default with the dtype's extremes."""
    if not x.dtype.is_floating_point:
        require_kind(REAL, x=Spec(x.shape, x.dtype))
        return clone(x)
    largest = finfo(x.dtype).max
    x = where(x == math.inf, largest if posinf is None else posinf, x)
    x = where(x == -math.inf, -largest if neginf is None else neginf, x)
    return where(isnan(x), nan, x)


abs_ = in_place(abs)
exp_ = in_place(exp)
expm1_ = in_place(expm1)
log_ = in_place(log)
log10_ = in_place(log10)
log1p_ = in_place(log1p)
log2_ = in_place(log2)
reciprocal_ = in_place(reciprocal)
rsqrt_ = in_place(rsqrt)
sqrt_ = in_place(sqrt)
square_ = in_place(square)
lerp_ = in_place(lerp)
logit_ = in_place(logit)
nan_to_num_ = in_place(nan_to_num)
erf_ = in_place(erf)

method(abs, "__abs__")
