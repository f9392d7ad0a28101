"""Special functions that NumPy lacks: Bessel, gamma and the inverse error function."""

from __future__ import annotations

import functools
import math

import numpy as np

from sampan.core.arguments import as_int
from sampan.core.dispatch.op import Array, Xp, composite, op
from sampan.core.dispatch.shape_inference import FLOATING, elementwise
from sampan.core.ops.creation import arange
from sampan.core.ops.inplace import in_place
from sampan.core.ops.logic import where
from sampan.core.ops.unary import abs, erf, exp, log, log1p, sign, sqrt, square
from sampan.core.promotion import common_floating
from sampan.core.tensor import Tensor, method

__all__ = [
    "digamma",
    "digamma_",
    "erfinv",
    "erfinv_",
    "gammainc",
    "gammainc_",
    "gammaincc",
    "gammaincc_",
    "gammaln",
    "gammaln_",
    "i0",
    "i0_",
    "i0e",
    "i1",
    "i1e",
    "lgamma",
    "lgamma_",
    "multigammaln",
    "multigammaln_",
    "polygamma",
    "polygamma_",
]

# Here the power series, of 60 terms, hands over to the asymptotic one, of 20.
_BESSEL_FAR = 25


@op(infer=elementwise(FLOATING), promote=common_floating)
def bessel_op(xp: Xp, x: Array, order: int, scaled: bool) -> Array:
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


@bessel_op.gradient("x")
def _(grad: Tensor, x: Tensor, out: Tensor, order: int, scaled: bool) -> Tensor:
    slope = (bessel_op(x, order - 1 if order else 1, scaled) + bessel_op(x, order + 1, scaled)) / 2
    return grad * (slope - sign(x) * out if scaled else slope)


@method
def i0(x: Tensor, name: str | None = None) -> Tensor:
    """Return the modified Bessel function of the first kind and order 0."""
    return bessel_op(x, 0, False)


@method
def i0e(x: Tensor, name: str | None = None) -> Tensor:
    """Return ``i0(x) * exp(-abs(x))``, without overflow."""
    return bessel_op(x, 0, True)


@method
def i1(x: Tensor, name: str | None = None) -> Tensor:
    """Return the modified Bessel function of the first kind and order 1."""
    return bessel_op(x, 1, False)


@method
def i1e(x: Tensor, name: str | None = None) -> Tensor:
    """Return ``i1(x) * exp(-abs(x))``, without overflow."""
    return bessel_op(x, 1, True)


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


# B2 to B14. From _LARGE on, series in them are exact to double precision.
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6)
_LARGE = 16


def _log_gamma(xp: Xp, x: Array) -> Array:
    """Take Stirling's series at ``x + _LARGE``, and reflect what is left of a half."""
    right = xp.where(x < 0.5, 1 - x, x)
    z = right + _LARGE
    tail = sum(b / (2 * k * (2 * k - 1)) * z ** (1 - 2 * k) for k, b in enumerate(_BERNOULLI, 1))
    steps = sum(xp.log(right + k) for k in range(_LARGE))
    value = (z - 0.5) * xp.log(z) - z + math.log(2 * math.pi) / 2 + tail - steps
    value = xp.where((right == 1) | (right == 2), 0, value)
    reflected = math.log(math.pi) - xp.log(xp.abs(xp.sin(math.pi * (x - xp.round(x))))) - value
    return xp.where(xp.isinf(x), math.inf, xp.where(x < 0.5, reflected, value))


@op(infer=elementwise(FLOATING), promote=common_floating)
def lgamma(xp: Xp, x: Array) -> Array:
    """Return the logarithm of the magnitude of the gamma function."""
    return _log_gamma(xp, x.astype("float64"))


@lgamma.gradient("x")
def _(grad: Tensor, x: Tensor) -> Tensor:
    return grad * polygamma_op(x, 0)


def _cotangent_derivative(cotangent: Array, n: int) -> Array:
    """Return the n-th derivative of ``pi * cot(pi * x)``, a polynomial in the cotangent."""
    polynomial = np.polynomial.Polynomial([0, math.pi])
    for _ in range(n):
        polynomial = polynomial.deriv() * np.polynomial.Polynomial([-math.pi, 0, -math.pi])
    return functools.reduce(lambda total, c: total * cotangent + c, polynomial.coef[::-1].tolist())


@op(infer=elementwise(FLOATING), promote=common_floating)
def polygamma_op(xp: Xp, x: Array, n: int) -> Array:
    x = x.astype("float64")
    right = xp.where(x < 0, 1 - x, x)
    z, factorial = right + (_LARGE + n), float(math.factorial(n))
    total = (factorial / n * z**-n if n else -xp.log(z)) + factorial / 2 * z ** -(n + 1)
    for k, b in enumerate(_BERNOULLI, 1):
        total += b * (math.factorial(2 * k + n - 1) / math.factorial(2 * k)) * z ** -(2 * k + n)
    total += factorial * sum((right + k) ** -(n + 1) for k in range(_LARGE + n))
    cotangent = 1 / xp.tan(math.pi * (x - xp.round(x)))
    reflected = -total - _cotangent_derivative(cotangent, n)
    at_pole = math.inf if n % 2 else math.nan
    reflected = xp.where(x == xp.round(x), at_pole, reflected)
    return xp.where(x < 0, reflected, total if n % 2 else -total)


@polygamma_op.gradient("x")
def _(grad: Tensor, x: Tensor, n: int) -> Tensor:
    return grad * polygamma_op(x, n + 1)


@method
def polygamma(x: Tensor, n: int, name: str | None = None) -> Tensor:
    """Return the ``n``-th derivative of `digamma`."""
    # Past this, n! overflows.
    if not 0 <= as_int("polygamma", "n", n) <= 170:
        raise ValueError(f"polygamma: n is {n}, but must be in [0, 170].")
    return polygamma_op(x, int(n))


@method
def digamma(x: Tensor, name: str | None = None) -> Tensor:
    """Return the derivative of `lgamma`."""
    return polygamma_op(x, 0)


@method
def multigammaln(x: Tensor, p: int, name: str | None = None) -> Tensor:
    """Return the logarithm of the gamma function of dimension ``p``."""
    if as_int("multigammaln", "p", p) < 1:
        raise ValueError(f"multigammaln: p is {p}, but must be at least 1.")
    terms = lgamma(x.unsqueeze(-1) - arange(p).astype((x / 2).dtype) / 2)
    return terms.sum(-1) + p * (p - 1) / 4 * math.log(math.pi)


def _incomplete(xp: Xp, a: Array, y: Array) -> tuple[Array, Array]:
    """Return where the lower tail is the smaller, and the smaller tail."""
    is_lower = y < a + 1
    near, far = xp.where(is_lower, y, 0), xp.where(is_lower | xp.isinf(y), a + 2, y)
    # Both expansions need a number of terms that grows as the root of ``a``.
    largest = min(float(xp.where(xp.isfinite(a), a, 0).max()), 1e8) if a.size else 0
    series, fraction = 1.0, 0.0
    for k in range(120 + 10 * int(math.sqrt(largest)), 0, -1):
        series = 1 + series * near / (a + k)
        fraction = k * (a - k) / (far + (2 * k + 1) - a + fraction)
    weight = xp.where(xp.isinf(y), 0, xp.exp(a * xp.log(y) - y - _log_gamma(xp, a)))
    return is_lower, weight * xp.where(is_lower, series / a, 1 / (far + 1 - a + fraction))


@op(infer=elementwise(FLOATING), promote=common_floating, constants=["x"])
def incomplete_gamma_op(xp: Xp, x: Array, y: Array, lower: bool) -> Array:
    if (x < 0).any() or (y < 0).any():
        raise ValueError(f"x reaches {x.min()} and y {y.min()}, but both must be at least 0.")
    x, y = xp.broadcast_arrays(x.astype("float64"), y.astype("float64"))
    if (is_beyond := (x > 1e8) & (xp.abs(y - x) < 0.01 * x)).any():
        raise ValueError(f"x is {x[is_beyond][0]}, but where y is near it, the limit is 1e8.")
    is_lower, tail = _incomplete(xp, x, y)
    return xp.where(x == 0, float(lower), xp.where(is_lower == lower, tail, 1 - tail))


@incomplete_gamma_op.gradient("y")
def _(grad: Tensor, x: Tensor, y: Tensor, lower: bool) -> Tensor:
    density = exp((x - 1) * log(y) - y - lgamma(x))
    return grad * (density if lower else -density)


@method
def gammainc(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Return the regularized lower incomplete gamma function of ``x`` at ``y``.

    Only ``y`` has a gradient.
    """
    return incomplete_gamma_op(x, y, True)


@method
def gammaincc(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Return ``1 - gammainc(x, y)``, accurate where that is small."""
    return incomplete_gamma_op(x, y, False)


digamma_ = in_place(digamma)
erfinv_ = in_place(erfinv)
gammainc_ = in_place(gammainc)
gammaincc_ = in_place(gammaincc)
i0_ = in_place(i0)
multigammaln_ = in_place(multigammaln)
polygamma_ = in_place(polygamma)
gammaln = method(lgamma, "lgamma", "gammaln")
lgamma_ = gammaln_ = method(in_place(lgamma), "gammaln_")
