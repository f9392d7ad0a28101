"""The activations that have fused kernels. `sampan.nn.functional` composes the others."""

from __future__ import annotations

import math

import numpy as np

from sampan.core.dispatch.op import Array, Xp, composite, op
from sampan.core.dispatch.shape_inference import FLOATING, INEXACT, REAL, Spec, elementwise
from sampan.core.dispatch.traits import Trait
from sampan.core.ops.copy import upcast_half
from sampan.core.ops.inplace import in_place
from sampan.core.ops.logic import where
from sampan.core.ops.unary import erf, exp, square, tanh_grad_grad_op
from sampan.core.promotion import common_floating
from sampan.core.tensor import Tensor, method

__all__ = ["sigmoid"]

_floating = elementwise(FLOATING)


@method
@op(infer=elementwise(), promote=common_floating)
def sigmoid(xp: Xp, x: Array) -> Array:
    """Return ``1 / (1 + exp(-x))``.

    Args:
        x: A tensor.

    >>> paddle.nn.functional.sigmoid(paddle.to_tensor(0.0)).item()
    0.5
    """
    is_negative = x.real < 0
    small = xp.exp(xp.where(is_negative, x, -x))
    return xp.where(is_negative, small, 1) / (1 + small)


@sigmoid.gradient("x", arguments=["grad", "out"])
@composite(infer=elementwise(INEXACT))
def sigmoid_grad_op(dy: Tensor, y: Tensor) -> Tensor:
    return dy * y * (1 - y)


@sigmoid_grad_op.gradient("y", arguments=["grad", "dy", "y"])
@composite(infer=elementwise(INEXACT))
def sigmoid_grad_grad_op(a: Tensor, b: Tensor, y: Tensor) -> Tensor:
    return a * b * (1 - (y + y))


sigmoid_grad_op.gradient("dy", arguments=["grad", "y"])(sigmoid_grad_op)
sigmoid_grad_grad_op.gradient("a", arguments=["grad", "b", "y"])(sigmoid_grad_grad_op)
sigmoid_grad_grad_op.gradient("b", arguments=["grad", "a", "y"])(sigmoid_grad_grad_op)
sigmoid_grad_grad_op.gradient("y", arguments=["grad", "a", "b"])(tanh_grad_grad_op)


@op(infer=elementwise(REAL))
def relu(xp: Xp, x: Array) -> Array:
    """Return ``max(x, 0)``.

    Args:
        x: A tensor.

    >>> paddle.nn.functional.relu(paddle.to_tensor([-1.0, 2.0])).tolist()
    [0.0, 2.0]
    """
    return xp.maximum(x, 0)


@relu.gradient("x")
@composite(infer=_floating)
def relu_grad(grad: Tensor, out: Tensor) -> Tensor:
    """Return ``grad`` where `relu` gave a positive ``out``, and 0 elsewhere."""
    return where(out > 0, grad, 0)


def _require_numbers(**attributes: object) -> None:
    for name, value in attributes.items():
        if not isinstance(value, (int, float, np.integer, np.floating)):
            raise TypeError(f"{name} is {value!r}, but must be a real number.")


def _infer_leaky_relu(x: Spec, negative_slope: float) -> Spec:
    _require_numbers(negative_slope=negative_slope)
    return _floating(x)


@op(infer=_infer_leaky_relu, traits=Trait.ELEMENTWISE | Trait.ANY_LAYOUT)
def leaky_relu(xp: Xp, x: Array, negative_slope: float = 0.01) -> Array:
    """Return ``x``, multiplied by ``negative_slope`` where it is negative."""
    return xp.where(x < 0, x * negative_slope, x)


@leaky_relu.gradient("x")
@composite(infer=_floating)
def leaky_relu_grad_op(grad: Tensor, x: Tensor, negative_slope: float) -> Tensor:
    return where(x < 0, grad * negative_slope, grad)


def _infer_hardtanh(x: Spec, min: float, max: float) -> Spec:
    _require_numbers(min=min, max=max)
    if not min <= max:
        raise ValueError(f"min is {min} and max is {max}, but max must be at least min.")
    return _floating(x)


@op(infer=_infer_hardtanh, traits=Trait.ELEMENTWISE | Trait.ANY_LAYOUT)
def hardtanh(xp: Xp, x: Array, min: float = -1.0, max: float = 1.0) -> Array:
    """Limit ``x`` to ``[min, max]``. Unlike in `clip`, the bounds themselves pass no gradient."""
    return xp.clip(x, min, max)


@hardtanh.gradient("x")
@composite(infer=_floating)
def hardtanh_grad_op(grad: Tensor, x: Tensor, min: float, max: float) -> Tensor:
    return where((x > min) & (x < max), grad, 0)


@composite(infer=_floating)
def hardswish(x: Tensor) -> Tensor:
    """Return ``x * relu6(x + 3) / 6``."""
    return x * (hardtanh(x + 3, 0, 6) / 6)


@hardswish.gradient("x")
@composite(infer=_floating)
def hardswish_grad_op(grad: Tensor, x: Tensor) -> Tensor:
    return where(x <= -3, 0, where(x >= 3, grad, grad * (x / 3 + 0.5)))


@composite(infer=elementwise(INEXACT))
def silu(x: Tensor) -> Tensor:
    """Return ``x * sigmoid(x)``."""
    return x * sigmoid(x)


@silu.gradient("x")
@composite(infer=elementwise(INEXACT))
def silu_grad_op(grad: Tensor, x: Tensor) -> Tensor:
    gate = sigmoid(x)
    return grad * gate * (1 + x * (1 - gate))


# Hendrycks and Gimpel's tanh approximation of the normal distribution function, written as
# sigmoid(_LINEAR * x + _CUBIC * x**3).
_LINEAR = math.sqrt(8 / math.pi)
_CUBIC = 0.044715 * _LINEAR


def _normal_cdf(x: Tensor, approximate: bool) -> Tensor:
    if approximate:
        return sigmoid(x * (square(x) * _CUBIC + _LINEAR))
    return erf(x * math.sqrt(0.5)) * 0.5 + 0.5


@composite(infer=_floating, traits=Trait.ANY_LAYOUT)
def gelu_op(x: Tensor, approximate: bool) -> Tensor:
    wide = upcast_half(x)
    return wide * _normal_cdf(wide, approximate)


@gelu_op.gradient("x")
@composite(infer=_floating)
def gelu_grad_op(grad: Tensor, x: Tensor, approximate: bool) -> Tensor:
    # The slope is 0 or 1 beyond these bounds, where the powers of x could overflow.
    x = hardtanh(upcast_half(x), -40, 40)
    cdf = _normal_cdf(x, approximate)
    if approximate:
        density = cdf * (1 - cdf) * (square(x) * (3 * _CUBIC) + _LINEAR)
    else:
        density = exp(square(x) * -0.5) / math.sqrt(2 * math.pi)
    return grad * (cdf + x * density)


def gelu(x: Tensor, approximate: bool | str = False, name: str | None = None) -> Tensor:
    """Return ``x`` times the normal distribution function of ``x``.

    Args:
        x: A tensor.
        approximate: If true or "tanh", a tanh stands in for that function.

    >>> round(paddle.nn.functional.gelu(paddle.to_tensor(1.0)).item(), 3)
    0.841
    """
    if approximate not in (False, True, "none", "tanh"):
        raise ValueError(
            f'gelu: approximate is {approximate!r}, but must be a bool, "none" or "tanh".'
        )
    return gelu_op(x, approximate in (True, "tanh"))


sigmoid_ = in_place(sigmoid)
