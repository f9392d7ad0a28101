"""Elementwise ops of one operand: signs, rounding, exponentials, roots and trigonometry."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

import numpy as np

from sampan.core.arguments import as_int
from sampan.core.dispatch.op import Array, Xp, composite, op
from sampan.core.dispatch.shape_inference import (
    FLOATING,
    INEXACT,
    NUMERIC,
    REAL,
    Spec,
    broadcast_shapes,
    elementwise,
    require_kind,
    same_as_first,
)
from sampan.core.dispatch.traits import Trait
from sampan.core.dtypes import DType, finfo
from sampan.core.ops.complex import conj, imag
from sampan.core.ops.copy import clone
from sampan.core.ops.creation import zeros_like
from sampan.core.ops.inplace import in_place
from sampan.core.ops.logic import isnan, where
from sampan.core.promotion import common, common_floating
from sampan.core.tensor import Tensor, method

__all__ = [
    "abs",
    "abs_",
    "acos",
    "acos_",
    "acosh",
    "acosh_",
    "angle",
    "asin",
    "asin_",
    "asinh",
    "asinh_",
    "atan",
    "atan_",
    "atanh",
    "atanh_",
    "ceil",
    "ceil_",
    "cos",
    "cos_",
    "cosh",
    "cosh_",
    "deg2rad",
    "erf",
    "erf_",
    "exp",
    "exp_",
    "expm1",
    "expm1_",
    "floor",
    "floor_",
    "frac",
    "frac_",
    "log",
    "log1p",
    "log1p_",
    "log2",
    "log2_",
    "log10",
    "log10_",
    "log_",
    "logit",
    "logit_",
    "nan_to_num",
    "nan_to_num_",
    "neg",
    "neg_",
    "rad2deg",
    "reciprocal",
    "reciprocal_",
    "round",
    "round_",
    "rsqrt",
    "rsqrt_",
    "sign",
    "signbit",
    "sin",
    "sin_",
    "sinc",
    "sinc_",
    "sinh",
    "sinh_",
    "sqrt",
    "sqrt_",
    "square",
    "square_",
    "stanh",
    "tan",
    "tan_",
    "tanh",
    "tanh_",
    "trunc",
    "trunc_",
]

fused_gradient = composite(infer=elementwise(), promote=common)
"""Makes an elementwise gradient rule an op of its own, which has a kernel."""


@method
@op(infer=elementwise(NUMERIC))
def neg(xp: Xp, x: Array) -> Array:
    """Return ``-x``."""
    return -x


neg.gradient("x", arguments=["grad"])(neg)


@method
@op(infer=lambda x: Spec(x.shape, x.dtype.real), traits=Trait.ELEMENTWISE)
def abs(xp: Xp, x: Array) -> Array:
    """Return the magnitude of ``x``.

    Args:
        x: A real or complex tensor.

    >>> paddle.abs(paddle.to_tensor([-1, 2])).tolist()
    [1, 2]
    """
    return xp.abs(x)


@abs.gradient("x")
@composite(
    infer=lambda grad, x: Spec(broadcast_shapes(grad.shape, x.shape), x.dtype),
    traits=Trait.ELEMENTWISE,
)
def abs_grad_op(grad: Tensor, x: Tensor) -> Tensor:
    return grad * (conj(sign(x)) if x.dtype.is_complex else sign(x))


@method
@op(infer=elementwise(REAL, DType.BOOL))
def signbit(xp: Xp, x: Array) -> Array:
    """Return whether ``x`` is negative, as -0.0 is."""
    return xp.signbit(x) if x.dtype.kind == "f" else x < 0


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


@method
@op(infer=elementwise(REAL))
def floor(xp: Xp, x: Array) -> Array:
    """Return the largest whole number that is at most ``x``."""
    return xp.floor(x) if x.dtype.kind == "f" else x


@method
@op(infer=elementwise(REAL))
def ceil(xp: Xp, x: Array) -> Array:
    """Return the smallest whole number that is at least ``x``."""
    return xp.ceil(x) if x.dtype.kind == "f" else x


@method
@op(infer=elementwise(REAL))
def trunc(xp: Xp, input: Array) -> Array:
    """Return ``input`` rounded toward zero."""
    return xp.trunc(input) if input.dtype.kind == "f" else input


def _infer_round(x: Spec, decimals: int) -> Spec:
    require_kind(NUMERIC, x=x)
    as_int("round", "decimals", decimals)
    return x


@method
@op(infer=_infer_round, traits=Trait.ELEMENTWISE)
def round(xp: Xp, x: Array, decimals: int = 0) -> Array:
    """Round ``x`` to ``decimals`` places, with halves going to the even neighbor."""
    rounded = xp.round(x, decimals)
    # The power of ten overflows only when every digit is kept, or none.
    return xp.where(
        xp.isfinite(rounded), rounded, x if decimals >= 0 else xp.where(xp.isfinite(x), 0, x)
    )


@method
@op(infer=same_as_first, traits=Trait.ELEMENTWISE)
def sign(xp: Xp, x: Array) -> Array:
    """Return ``x / abs(x)``, and 0 for 0."""
    if x.dtype.kind == "c":
        return x / xp.where(x == 0, 1, xp.abs(x))
    return x if x.dtype == bool else xp.sign(x)


@floor.gradient("x")
@ceil.gradient("x")
@trunc.gradient("input")
@round.gradient("x")
def _(grad: Tensor) -> Tensor:
    return zeros_like(grad)


@sign.gradient("x", survives_edits=True)
def _(grad: Tensor, x: Tensor) -> Tensor:
    if not x.dtype.is_complex:
        return zeros_like(grad)
    # Only a change of angle moves the result, along the unit circle.
    is_zero = x == 0
    return where(is_zero, 0, imag(grad * sign(x)) * 1j / where(is_zero, 1, x))


@composite(infer=elementwise(REAL))
def frac_op(x: Tensor) -> Tensor:
    return x - trunc(x)


@frac_op.gradient("x")
def _(grad: Tensor) -> Tensor:
    return grad


@method
def frac(x: Tensor, name: str | None = None) -> Tensor:
    """Return the fractional part of ``x``, with its sign."""
    return frac_op(x)


@method
@op(infer=elementwise(), promote=common_floating, traits=Trait.AUTOCAST_FLOAT32)
def exp(xp: Xp, x: Array) -> Array:
    """Return ``e`` to the power ``x``.

    Args:
        x: A tensor.

    >>> round(paddle.exp(paddle.to_tensor(1.0)).item(), 3)
    2.718
    """
    return xp.exp(x)


@exp.gradient("x")
def _(grad: Tensor, out: Tensor) -> Tensor:
    return grad * out


@method
@op(infer=elementwise(), promote=common_floating, traits=Trait.AUTOCAST_FLOAT32)
def expm1(xp: Xp, x: Array) -> Array:
    """Return ``exp(x) - 1``, accurate near 0."""
    return xp.expm1(x)


@expm1.gradient("x", survives_edits=True)
def _(grad: Tensor, x: Tensor) -> Tensor:
    return grad * exp(x)


@method
@op(infer=elementwise(), promote=common_floating, traits=Trait.AUTOCAST_FLOAT32)
def log(xp: Xp, x: Array) -> Array:
    """Return the natural logarithm of ``x``.

    Args:
        x: A tensor. Zero gives minus infinity, and a negative element NaN.

    >>> round(paddle.log(paddle.to_tensor(2.0)).item(), 3)
    0.693
    """
    return xp.log(x)


@log.gradient("x")
def _(grad: Tensor, x: Tensor) -> Tensor:
    return grad / x


@method
@op(infer=elementwise(), promote=common_floating, traits=Trait.AUTOCAST_FLOAT32)
def log2(xp: Xp, x: Array) -> Array:
    """Return the base-2 logarithm of ``x``."""
    return xp.log2(x)


@log2.gradient("x")
def _(grad: Tensor, x: Tensor) -> Tensor:
    return grad / (x * math.log(2))


@method
@op(infer=elementwise(), promote=common_floating, traits=Trait.AUTOCAST_FLOAT32)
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
@fused_gradient
def log1p_grad_op(grad: Tensor, x: Tensor) -> Tensor:
    return grad / (x + 1)


@method
@op(infer=elementwise(), promote=common_floating)
def sqrt(xp: Xp, x: Array) -> Array:
    """Return the square root of ``x``.

    Args:
        x: A tensor. A negative element gives NaN.

    >>> paddle.sqrt(paddle.to_tensor([4.0, 9.0])).tolist()
    [2.0, 3.0]
    """
    return xp.sqrt(x)


@sqrt.gradient("x")
@fused_gradient
def sqrt_grad_op(grad: Tensor, out: Tensor) -> Tensor:
    return grad / (out + out)


@method
@op(infer=elementwise(), promote=common_floating, traits=Trait.AUTOCAST_FLOAT32)
def rsqrt(xp: Xp, x: Array) -> Array:
    """Return ``1 / sqrt(x)``."""
    return 1 / xp.sqrt(x)


@rsqrt.gradient("x")
@fused_gradient
def rsqrt_grad_op(grad: Tensor, out: Tensor) -> Tensor:
    return grad * out * out * out * -0.5


@method
@op(infer=elementwise(), traits=Trait.AUTOCAST_FLOAT32)
def square(xp: Xp, x: Array) -> Array:
    """Return ``x * x``."""
    return x * x


@square.gradient("x")
@fused_gradient
def square_grad_op(grad: Tensor, x: Tensor) -> Tensor:
    return grad * (x + x)


@method
@op(infer=elementwise(), promote=common_floating, traits=Trait.AUTOCAST_FLOAT32)
def reciprocal(xp: Xp, x: Array) -> Array:
    """Return ``1 / x``."""
    return 1 / x


@reciprocal.gradient("x")
@fused_gradient
def reciprocal_grad_op(grad: Tensor, out: Tensor) -> Tensor:
    return -grad * out * out


@method
@op(infer=elementwise(), promote=common_floating)
def sin(xp: Xp, x: Array) -> Array:
    """Return the sine of ``x``.

    Args:
        x: Angles in radians.

    >>> round(paddle.sin(paddle.to_tensor(1.0)).item(), 3)
    0.841
    """
    return xp.sin(x)


@sin.gradient("x")
@fused_gradient
def sin_grad_op(grad: Tensor, x: Tensor) -> Tensor:
    return grad * cos(x)


@method
@op(infer=elementwise(), promote=common_floating)
def cos(xp: Xp, x: Array) -> Array:
    """Return the cosine of ``x``.

    Args:
        x: Angles in radians.

    >>> round(paddle.cos(paddle.to_tensor(1.0)).item(), 3)
    0.54
    """
    return xp.cos(x)


@cos.gradient("x")
@fused_gradient
def cos_grad_op(grad: Tensor, x: Tensor) -> Tensor:
    return -grad * sin(x)


@method
@op(infer=elementwise(), promote=common_floating, traits=Trait.AUTOCAST_FLOAT32)
def tan(xp: Xp, x: Array) -> Array:
    """Return the tangent of ``x``."""
    return xp.tan(x)


@tan.gradient("x", survives_edits=True)
@fused_gradient
def tan_grad_op(grad: Tensor, out: Tensor) -> Tensor:
    return grad * (square(out) + 1)


@method
def sinc(x: Tensor, name: str | None = None) -> Tensor:
    """Return ``sin(pi * x) / (pi * x)``, which is 1 at 0."""
    # Here two terms of the series are exact, and the quotient's derivatives cancel.
    is_small = abs(x) < 1e-4
    angle = where(is_small, 1, x) * math.pi
    return where(is_small, 1 - square(x * math.pi) / 6, sin(angle) / angle)


@method
@op(infer=elementwise(), promote=common_floating, traits=Trait.AUTOCAST_FLOAT32)
def asin(xp: Xp, x: Array) -> Array:
    """Return the inverse sine of ``x``."""
    return xp.arcsin(x)


@asin.gradient("x")
@fused_gradient
def asin_grad_op(grad: Tensor, x: Tensor) -> Tensor:
    return grad * rsqrt((1 - x) * (1 + x))


@method
@op(infer=elementwise(), promote=common_floating, traits=Trait.AUTOCAST_FLOAT32)
def acos(xp: Xp, x: Array) -> Array:
    """Return the inverse cosine of ``x``."""
    return xp.arccos(x)


@acos.gradient("x")
def _(grad: Tensor, x: Tensor) -> Tensor:
    return asin_grad_op(-grad, x)


@method
@op(infer=elementwise(), promote=common_floating)
def atan(xp: Xp, x: Array) -> Array:
    """Return the inverse tangent of ``x``."""
    return xp.arctan(x)


@atan.gradient("x")
@fused_gradient
def atan_grad_op(grad: Tensor, x: Tensor) -> Tensor:
    return grad / (square(x) + 1)


@method
@op(infer=elementwise(), promote=common_floating, traits=Trait.AUTOCAST_FLOAT32)
def sinh(xp: Xp, x: Array) -> Array:
    """Return the hyperbolic sine of ``x``."""
    return xp.sinh(x)


@sinh.gradient("x")
def _(grad: Tensor, x: Tensor) -> Tensor:
    return grad * cosh(x)


@method
@op(infer=elementwise(), promote=common_floating, traits=Trait.AUTOCAST_FLOAT32)
def cosh(xp: Xp, x: Array) -> Array:
    """Return the hyperbolic cosine of ``x``."""
    return xp.cosh(x)


@cosh.gradient("x")
def _(grad: Tensor, x: Tensor) -> Tensor:
    return grad * sinh(x)


@method
@op(infer=elementwise(), promote=common_floating)
def tanh(xp: Xp, x: Array) -> Array:
    """Return the hyperbolic tangent of ``x``.

    Args:
        x: A tensor.

    >>> round(paddle.tanh(paddle.to_tensor(1.0)).item(), 3)
    0.762
    """
    return xp.tanh(x)


@tanh.gradient("x", arguments=["grad", "out"])
@composite(infer=elementwise(INEXACT))
def tanh_grad_op(dy: Tensor, y: Tensor) -> Tensor:
    return dy * (1 - square(y))


@tanh_grad_op.gradient("y", arguments=["grad", "dy", "y"])
@composite(infer=elementwise(INEXACT))
def tanh_grad_grad_op(a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    return a * b * c * -2


# Networks that solve differential equations take three orders or more, each of single kernels.
tanh_grad_op.gradient("dy", arguments=["grad", "y"])(tanh_grad_op)
tanh_grad_grad_op.gradient("a", arguments=["grad", "b", "c"])(tanh_grad_grad_op)
tanh_grad_grad_op.gradient("b", arguments=["grad", "a", "c"])(tanh_grad_grad_op)
tanh_grad_grad_op.gradient("c", arguments=["grad", "a", "b"])(tanh_grad_grad_op)


@method
def stanh(
    x: Tensor, scale_a: float = 0.67, scale_b: float = 1.7159, name: str | None = None
) -> Tensor:
    """Return ``scale_b * tanh(scale_a * x)``."""
    return tanh(x * scale_a) * scale_b


@method
@op(infer=elementwise(), promote=common_floating)
def asinh(xp: Xp, x: Array) -> Array:
    """Return the inverse hyperbolic sine of ``x``."""
    return xp.arcsinh(x)


@asinh.gradient("x")
def _(grad: Tensor, x: Tensor) -> Tensor:
    return grad * rsqrt(square(x) + 1)


@method
@op(infer=elementwise(), promote=common_floating)
def acosh(xp: Xp, x: Array) -> Array:
    """Return the inverse hyperbolic cosine of ``x``."""
    return xp.arccosh(x)


@acosh.gradient("x")
def _(grad: Tensor, x: Tensor) -> Tensor:
    # One root of the product would take the wrong branch left of the imaginary axis.
    return grad * rsqrt(x - 1) * rsqrt(x + 1)


@method
@op(infer=elementwise(), promote=common_floating, traits=Trait.AUTOCAST_FLOAT32)
def atanh(xp: Xp, x: Array) -> Array:
    """Return the inverse hyperbolic tangent of ``x``."""
    return xp.arctanh(x)


@atanh.gradient("x")
def _(grad: Tensor, x: Tensor) -> Tensor:
    return grad / ((1 - x) * (1 + x))


@method
def deg2rad(x: Tensor, name: str | None = None) -> Tensor:
    """Convert degrees to radians."""
    return x * (math.pi / 180)


@method
def rad2deg(x: Tensor, name: str | None = None) -> Tensor:
    """Convert radians to degrees."""
    return x * (180 / math.pi)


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
@fused_gradient
def erf_grad_op(grad: Tensor, x: Tensor) -> Tensor:
    return grad * exp(-square(x)) * (2 / math.sqrt(math.pi))


@method
def logit(x: Tensor, eps: float | None = None, name: str | None = None) -> Tensor:
    """Return ``log(x / (1 - x))``, first clipping ``x`` to ``[eps, 1 - eps]`` if that is given."""
    if eps:
        if not 0 < eps <= 0.5:
            raise ValueError(f"logit: eps is {eps}, but must be between 0 and 0.5.")
        x = x.clip(eps, 1 - eps)
    return log(x / (1 - x))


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
acos_ = in_place(acos)
acosh_ = in_place(acosh)
asin_ = in_place(asin)
asinh_ = in_place(asinh)
atan_ = in_place(atan)
atanh_ = in_place(atanh)
ceil_ = in_place(ceil)
cos_ = in_place(cos)
cosh_ = in_place(cosh)
erf_ = in_place(erf)
exp_ = in_place(exp)
expm1_ = in_place(expm1)
floor_ = in_place(floor)
frac_ = in_place(frac)
log10_ = in_place(log10)
log1p_ = in_place(log1p)
log2_ = in_place(log2)
log_ = in_place(log)
logit_ = in_place(logit)
nan_to_num_ = in_place(nan_to_num)
neg_ = in_place(neg)
reciprocal_ = in_place(reciprocal)
round_ = in_place(round)
rsqrt_ = in_place(rsqrt)
sin_ = in_place(sin)
sinc_ = in_place(sinc)
sinh_ = in_place(sinh)
sqrt_ = in_place(sqrt)
square_ = in_place(square)
tan_ = in_place(tan)
tanh_ = in_place(tanh)
trunc_ = in_place(trunc)

method(abs, "__abs__")
method(neg, "__neg__")
