"""Elementwise ops of two operands: arithmetic, minima and maxima, scaling and the rest."""

from __future__ import annotations

import builtins
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from sampan.core.arguments import as_axis, as_list, require_tensors
from sampan.core.dispatch.op import Array, Xp, composite, op
from sampan.core.dispatch.shape_inference import (
    FLOATING,
    NUMERIC,
    REAL,
    Spec,
    dims_match,
    elementwise,
    product,
    require_fit,
    shapes_match,
)
from sampan.core.dispatch.traits import Trait
from sampan.core.dtypes import DType, Kind, iinfo
from sampan.core.ops.complex import complex
from sampan.core.ops.copy import astype, clone
from sampan.core.ops.inplace import in_place, write_inplace
from sampan.core.ops.logic import where
from sampan.core.ops.nn.activation import relu, sigmoid
from sampan.core.ops.nn.softmax import softmax
from sampan.core.ops.shape import reshape
from sampan.core.ops.unary import (
    abs,
    cos,
    fused_gradient,
    log,
    neg,
    reciprocal,
    rsqrt,
    sign,
    sin,
    sqrt,
    square,
    tanh,
)
from sampan.core.promotion import Operand, common, common_floating
from sampan.core.tensor import Tensor, method, operators

__all__ = [
    "add",
    "add_",
    "add_n",
    "atan2",
    "clip",
    "clip_",
    "copysign",
    "copysign_",
    "divide",
    "divide_",
    "floor_divide",
    "floor_divide_",
    "floor_mod",
    "floor_mod_",
    "fmax",
    "fmin",
    "frexp",
    "gcd",
    "gcd_",
    "heaviside",
    "hypot",
    "hypot_",
    "increment",
    "lcm",
    "lcm_",
    "ldexp",
    "ldexp_",
    "lerp",
    "lerp_",
    "logaddexp",
    "maximum",
    "minimum",
    "mod",
    "mod_",
    "multiply",
    "multiply_",
    "nextafter",
    "polar",
    "pow",
    "pow_",
    "remainder",
    "remainder_",
    "scale",
    "scale_",
    "subtract",
    "subtract_",
]


@method
@op(infer=elementwise(), promote=common)
def add(xp: Xp, x: Array, y: Array) -> Array:
    """Return ``x + y``.

    Args:
        x, y: Tensors that broadcast together.

    >>> paddle.add(paddle.to_tensor([1, 2]), paddle.to_tensor([10])).tolist()
    [11, 12]
    """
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


subtract.gradient("y", arguments=["grad"])(neg)


@method
@op(infer=elementwise(), promote=common)
def multiply(xp: Xp, x: Array, y: Array) -> Array:
    """Return ``x * y``.

    Args:
        x, y: Tensors that broadcast together.

    >>> paddle.multiply(paddle.to_tensor([1, 2]), paddle.to_tensor([10])).tolist()
    [10, 20]
    """
    return x * y


multiply.gradient("x", arguments=["grad", "y"])(multiply)
multiply.gradient("y", arguments=["grad", "x"])(multiply)


@method
@op(infer=elementwise(), promote=common_floating)
def divide(xp: Xp, x: Array, y: Array) -> Array:
    """Return ``x / y``, in floating point even for integers."""
    return x / y


divide.gradient("x", arguments=["grad", "y"])(divide)


@divide.gradient("y")
@fused_gradient
def divide_grad_op(grad: Tensor, x: Tensor, y: Tensor) -> Tensor:
    # Dividing twice, since y * y overflows or underflows long before the result does.
    return -grad * (x / y / y)


def _infer_accumulate(total: Spec, addend: Spec) -> list[Spec]:
    require_fit(addend, total)
    return []


@op(infer=_infer_accumulate, mutates=["total"])
def accumulate(xp: Xp, total: Array, addend: Array) -> None:
    """Add ``addend`` into the memory of ``total``, which it does not overlap."""
    total[...] = total + addend


@op(infer=elementwise(NUMERIC), promote=common, traits=Trait.AUTOCAST_FLOAT32)
def pow_op(xp: Xp, x: Array, y: Array) -> Array:
    if x.dtype.kind != "i":
        return x**y
    # A negative power of an integer is a fraction that truncates to 0, unless the base is 1 or -1.
    is_inverse = y < 0
    if (is_inverse & (x == 0)).any():
        raise ZeroDivisionError("the integer 0 cannot be raised to a negative power.")
    return xp.where(is_inverse & (x != 1) & (x != -1), 0, x ** xp.where(is_inverse, y & 1, y))


@pow_op.gradient("x")
@fused_gradient
def pow_grad_op(grad: Tensor, x: Tensor, y: Tensor) -> Tensor:
    # x ** 0 is flat even at 0, where the formula gives 0 * inf.
    return grad * y * pow_op(x, where((x == 0) & (y == 0), 0, y - 1))


@pow_op.gradient("y", survives_edits=True)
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
def pow(x: Tensor, y: Tensor | builtins.complex, name: str | None = None) -> Tensor:
    """Return ``x ** y``.

    Args:
        x, y: The base and the exponent, which broadcast. ``y`` may be a number.

    >>> paddle.to_tensor([2.0, 3.0]).pow(2).tolist()
    [4.0, 9.0]
    """
    is_floating = isinstance(x, Tensor) and x.dtype.is_floating_point
    if is_floating and isinstance(y, (int, float)) and y in _SIMPLE_POWERS:
        return _SIMPLE_POWERS[y](x)
    return pow_op(x, y)


def _require_divisor(y: Array) -> None:
    if y.dtype.kind != "f" and not y.all():
        raise ZeroDivisionError("y holds a zero, and integer division by zero has no result.")


_real_number = elementwise([Kind.INTEGER, Kind.FLOATING])


@method
@op(infer=_real_number, promote=common, constants=["x", "y"])
def floor_divide(xp: Xp, x: Array, y: Array) -> Array:
    """Return ``x // y``, rounded toward minus infinity. No gradient flows through it."""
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
    """Return the larger of ``x`` and ``y``, or NaN if either is. A tie shares the gradient.

    Args:
        x, y: Tensors that broadcast together.

    >>> paddle.maximum(paddle.to_tensor([1, 5]), paddle.to_tensor([3])).tolist()
    [3, 5]
    """
    return xp.maximum(x, y)


@method
@op(infer=elementwise(REAL), promote=common)
def minimum(xp: Xp, x: Array, y: Array) -> Array:
    """Return the smaller of ``x`` and ``y``, or NaN if either is. A tie shares the gradient.

    Args:
        x, y: Tensors that broadcast together.

    >>> paddle.minimum(paddle.to_tensor([1, 5]), paddle.to_tensor([3])).tolist()
    [1, 3]
    """
    return xp.minimum(x, y)


@maximum.gradient("x")
@minimum.gradient("y")
@fused_gradient
def maximum_grad_op(grad: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return where(x > y, grad, where(x == y, grad * 0.5, 0))


@maximum.gradient("y")
@minimum.gradient("x")
def _(grad: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return maximum_grad_op(grad, y, x)


@method
def fmax(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Return the larger of ``x`` and ``y``, passing over NaN. A tie goes to ``x``."""
    return where((x >= y) | (y != y), x, y)


@method
def fmin(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Return the smaller of ``x`` and ``y``, passing over NaN. A tie goes to ``x``."""
    return where((x <= y) | (y != y), x, y)


@op(infer=elementwise(REAL), promote=common, constants=["min", "max"], traits=Trait.ANY_LAYOUT)
def clip_op(xp: Xp, x: Array, min: Array, max: Array) -> Array:
    if (min > max).any():
        raise ValueError(f"min is {min} and max is {max}, but max must be at least min.")
    return xp.minimum(xp.maximum(x, min), max)


@clip_op.gradient("x")
@composite(infer=elementwise(FLOATING), promote=common)
def clip_grad_op(grad: Tensor, x: Tensor, min: Tensor, max: Tensor) -> Tensor:
    return where((x >= min) & (x <= max), grad, 0)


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
    """Limit ``x`` to ``[min, max]``. NaN stays, and the bounds take no gradient.

    Args:
        x: A tensor.
        min, max: Numbers or tensors. None leaves that side open.

    >>> paddle.to_tensor([-2, 1, 5]).clip(0, 3).tolist()
    [0, 1, 3]
    """
    if min is None or max is None:
        limits = iinfo(x.dtype) if x.dtype.kind is Kind.INTEGER else None
        min = (limits.min if limits else -math.inf) if min is None else min
        max = (limits.max if limits else math.inf) if max is None else max
    return clip_op(x, as_scalar(min), as_scalar(max))


@op(infer=elementwise(), promote=common, constants=["scale", "bias"])
def scale_op(xp: Xp, x: Array, scale: Array, bias: Array) -> Array:
    return x * scale + bias


scale_op.gradient("x", arguments=["grad", "scale"])(multiply)


_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": relu,
    "sigmoid": sigmoid,
    "softmax": lambda x: softmax(x, as_axis("scale", -1, x.ndim)),
    "tanh": tanh,
}


@method
def scale(
    x: Tensor,
    scale: Tensor | float = 1.0,
    bias: float = 0.0,
    bias_after_scale: bool = True,
    act: str | None = None,
    name: str | None = None,
) -> Tensor:
    """Return ``x * scale + bias`` or ``(x + bias) * scale`` in the dtype of ``x``.

    ``act`` names an activation to apply to that. ``scale`` takes no gradient.
    """
    factors = [as_scalar(scale), bias]
    if not x.dtype.is_differentiable:
        # Large integers survive only if the arithmetic stays in integers, or else in float64.
        factors = [int(n) if isinstance(n, float) and n.is_integer() else n for n in factors]
    is_exact = x.dtype.is_differentiable or all(isinstance(n, int) for n in factors)
    wide = x if is_exact else astype(x, DType.FLOAT64)
    result = (
        scale_op(wide, *factors) if bias_after_scale else scale_op(wide + factors[1], factors[0], 0)
    )
    result = astype(result, x.dtype)
    if act is None:
        return result
    if act not in _ACTIVATIONS:
        raise ValueError(f"scale: act is {act!r}, but must be one of {', '.join(_ACTIVATIONS)}.")
    return _ACTIVATIONS[act](result)


def add_n(inputs: Tensor | Sequence[Tensor], name: str | None = None) -> Tensor:
    """Return the sum of tensors of one shape, in which ``[]`` and ``[1]`` count as one."""
    tensors = as_list(inputs)
    if not tensors or not all(isinstance(each, Tensor) for each in tensors):
        raise TypeError(f"add_n: inputs is {inputs!r}, but must be one or more tensors.")
    first: Tensor = tensors[0]
    rest = tensors[1:]
    for each in rest:
        if not shapes_match(first._shape or (1,), each._shape or (1,)):
            raise ValueError(f"add_n: the shapes {first.shape} and {each.shape} must be equal.")
    return functools.reduce(add, rest, first) if rest else clone(first)


@method
def increment(x: Tensor, value: float = 1.0, name: str | None = None) -> Tensor:
    """Add ``value`` in place to a tensor of one element, and return it."""
    if not dims_match(product(x.shape), 1):
        raise ValueError(f"increment: x has shape {x.shape}, but must have one element.")
    return write_inplace("increment", x, scale(x, 1, value))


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
def nextafter_op(xp: Xp, x: Array, y: Array) -> Array:
    return xp.nextafter(x, y)


@method
def nextafter(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Return the number next to ``x`` in the direction of ``y``."""
    if x.dtype.is_half:
        raise TypeError(f"nextafter: x is {x.dtype.label}, but must be float32 or float64.")
    return nextafter_op(x, y)


@op(infer=elementwise(FLOATING), constants=["x"])
def exponent_op(xp: Xp, x: Array) -> Array:
    return xp.frexp(x)[1]


@composite(infer=elementwise(FLOATING), promote=common_floating)
def ldexp_op(x: Tensor, power: Tensor) -> Tensor:
    # In two halves, since the power alone may overflow where the result does not.
    half = (power / 2).floor()
    return x * 2.0**half * 2.0 ** (power - half)


@method
def ldexp(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Return ``x * 2 ** y``."""
    if x.dtype.is_floating_point:
        return ldexp_op(x, y.astype(x.dtype))
    result: Tensor = ldexp_op.body(x, y.astype(DType.FLOAT32))
    return result


@method
def frexp(x: Tensor, name: str | None = None) -> tuple[Tensor, Tensor]:
    """Return the mantissa, of magnitude in [0.5, 1), and the exponent that `ldexp` takes."""
    exponent = exponent_op(x)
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


def _promote_atan2(x: Operand, y: Operand) -> list[DType]:
    # Unlike its other functions, Paddle's atan2 takes integers to double precision.
    dtypes = common(x, y)
    return dtypes if dtypes[0].is_differentiable else [DType.FLOAT64] * 2


@method
@op(infer=elementwise(FLOATING), promote=_promote_atan2)
def atan2(xp: Xp, x: Array, y: Array) -> Array:
    """Return the inverse tangent of ``x / y``, in the quadrant that their signs give."""
    return xp.arctan2(x, y)


@atan2.gradient("x")
@fused_gradient
def atan2_grad_op(grad: Tensor, x: Tensor, y: Tensor) -> Tensor:
    squared_radius = square(x) + square(y)
    return grad / where(squared_radius == 0, 1, squared_radius) * y


@atan2.gradient("y")
def _(grad: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return atan2_grad_op(-grad, y, x)


@method
def polar(abs: Tensor, angle: Tensor, name: str | None = None) -> Tensor:
    """Return the complex numbers with these magnitudes and angles."""
    return complex(abs * cos(angle), abs * sin(angle))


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
    require_tensors("heaviside", x=x, y=y)
    return where(x == 0, y, where(x > 0, x.sign(), 0).astype(x.dtype))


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


@composite(infer=elementwise(FLOATING), promote=common_floating, constants=["weight"])
def lerp_op(x: Tensor, y: Tensor, weight: Tensor) -> Tensor:
    return x + (y - x) * weight


@lerp_op.gradient("x")
def _(grad: Tensor, weight: Tensor) -> Tensor:
    return grad * (1 - weight)


@lerp_op.gradient("y")
def _(grad: Tensor, weight: Tensor) -> Tensor:
    return grad * weight


@method
def lerp(x: Tensor, y: Tensor, weight: Tensor | float, name: str | None = None) -> Tensor:
    """Return the point a fraction ``weight`` of the way from ``x`` to ``y``.

    As in Paddle, ``weight`` gets no gradient.
    """
    weight = weight.detach() if isinstance(weight, Tensor) else weight
    is_plain = isinstance(weight, float) or getattr(weight, "dtype", None) is x.dtype
    if is_plain and x.dtype.is_floating_point and x.dtype is getattr(y, "dtype", None):
        return lerp_op(x, y, weight)
    return x + (y - x) * weight


add_ = in_place(add)
clip_ = in_place(clip)
copysign_ = in_place(copysign)
divide_ = in_place(divide)
floor_divide_ = in_place(floor_divide)
gcd_ = in_place(gcd)
hypot_ = in_place(hypot)
lcm_ = in_place(lcm)
ldexp_ = in_place(ldexp)
lerp_ = in_place(lerp)
multiply_ = in_place(multiply)
pow_ = in_place(pow)
remainder_ = in_place(remainder)
scale_ = in_place(scale)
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
