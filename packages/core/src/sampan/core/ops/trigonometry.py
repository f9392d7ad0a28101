"""Circular and hyperbolic functions and their inverses. `tanh` is among the activations."""

from __future__ import annotations

from sampan.core._tensor import Tensor, method
from sampan.core.dispatch import Array, Xp, op
from sampan.core.dtypes import DType
from sampan.core.inference import FLOATING, elementwise
from sampan.core.ops.elementary import rsqrt, square
from sampan.core.ops.inplace import in_place
from sampan.core.ops.logic import where
from sampan.core.promotion import Operand, common, common_floating

__all__ = [
    "acos",
    "acos_",
    "acosh",
    "acosh_",
    "asin",
    "asin_",
    "asinh",
    "asinh_",
    "atan",
    "atan2",
    "atan_",
    "atanh",
    "atanh_",
    "cos",
    "cos_",
    "cosh",
    "cosh_",
    "sin",
    "sin_",
    "sinh",
    "sinh_",
    "tan",
    "tan_",
]


@method
@op(infer=elementwise(), promote=common_floating)
def sin(xp: Xp, x: Array) -> Array:
    """Return the sine of ``x``."""
    return xp.sin(x)


@sin.gradient("x")
def _(grad: Tensor, x: Tensor) -> Tensor:
    return grad * cos(x)


@method
@op(infer=elementwise(), promote=common_floating)
def cos(xp: Xp, x: Array) -> Array:
    """Return the cosine of ``x``."""
    return xp.cos(x)


@cos.gradient("x")
def _(grad: Tensor, x: Tensor) -> Tensor:
    return -grad * sin(x)


@method
@op(infer=elementwise(), promote=common_floating)
def tan(xp: Xp, x: Array) -> Array:
    """Return the tangent of ``x``."""
    return xp.tan(x)


@tan.gradient("x", survives_edits=True)
def _(grad: Tensor, out: Tensor) -> Tensor:
    return grad * (square(out) + 1)


@method
@op(infer=elementwise(), promote=common_floating)
def asin(xp: Xp, x: Array) -> Array:
    """Return the inverse sine of ``x``."""
    return xp.arcsin(x)


@asin.gradient("x")
def _(grad: Tensor, x: Tensor) -> Tensor:
    return grad * rsqrt((1 - x) * (1 + x))


@method
@op(infer=elementwise(), promote=common_floating)
def acos(xp: Xp, x: Array) -> Array:
    """Return the inverse cosine of ``x``."""
    return xp.arccos(x)


@acos.gradient("x")
def _(grad: Tensor, x: Tensor) -> Tensor:
    return -grad * rsqrt((1 - x) * (1 + x))


@method
@op(infer=elementwise(), promote=common_floating)
def atan(xp: Xp, x: Array) -> Array:
    """Return the inverse tangent of ``x``."""
    return xp.arctan(x)


@atan.gradient("x")
def _(grad: Tensor, x: Tensor) -> Tensor:
    return grad / (square(x) + 1)


@method
@op(infer=elementwise(), promote=common_floating)
def sinh(xp: Xp, x: Array) -> Array:
    """Return the hyperbolic sine of ``x``."""
    return xp.sinh(x)


@sinh.gradient("x")
def _(grad: Tensor, x: Tensor) -> Tensor:
    return grad * cosh(x)


@method
@op(infer=elementwise(), promote=common_floating)
def cosh(xp: Xp, x: Array) -> Array:
    """Return the hyperbolic cosine of ``x``."""
    return xp.cosh(x)


@cosh.gradient("x")
def _(grad: Tensor, x: Tensor) -> Tensor:
    return grad * sinh(x)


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
@op(infer=elementwise(), promote=common_floating)
def atanh(xp: Xp, x: Array) -> Array:
    """Return the inverse hyperbolic tangent of ``x``."""
    return xp.arctanh(x)


@atanh.gradient("x")
def _(grad: Tensor, x: Tensor) -> Tensor:
    return grad / ((1 - x) * (1 + x))


def _promote_atan2(x: Operand, y: Operand) -> list[DType]:
    # Unlike its other functions, Paddle's atan2 takes integers to double precision.
    dtypes = common(x, y)
    return dtypes if dtypes[0].is_differentiable else [DType.FLOAT64] * 2


@method
@op(infer=elementwise(FLOATING), promote=_promote_atan2)
def atan2(xp: Xp, x: Array, y: Array) -> Array:
    """Return the inverse tangent of ``x / y``, in the quadrant that their signs give."""
    return xp.arctan2(x, y)


@atan2.gradient("x", "y")
def _(grad: Tensor, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    squared_radius = square(x) + square(y)
    scaled = grad / where(squared_radius == 0, 1, squared_radius)
    return scaled * y, -scaled * x


acos_ = in_place(acos)
acosh_ = in_place(acosh)
asin_ = in_place(asin)
asinh_ = in_place(asinh)
atan_ = in_place(atan)
atanh_ = in_place(atanh)
cos_ = in_place(cos)
cosh_ = in_place(cosh)
sin_ = in_place(sin)
sinh_ = in_place(sinh)
tan_ = in_place(tan)
