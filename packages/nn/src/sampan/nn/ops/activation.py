"""Activations that have fused kernels, besides those that core holds."""

from __future__ import annotations

from sampan.core import Tensor
from sampan.core.dispatch.op import composite
from sampan.core.dispatch.shape_inference import FLOATING, Spec, elementwise
from sampan.core.dispatch.traits import Trait
from sampan.core.ops.binary import logaddexp
from sampan.core.ops.logic import where
from sampan.core.ops.nn.activation import hardtanh, sigmoid
from sampan.core.ops.shape import sum_like
from sampan.core.ops.unary import exp, expm1, square, tanh
from sampan.core.promotion import common_floating

__all__: list[str] = []

_floating = elementwise(FLOATING)


@composite(infer=_floating, promote=common_floating, traits=Trait.ANY_LAYOUT)
def elu_op(x: Tensor, alpha: float, scale: float, input_scale: float) -> Tensor:
    is_positive = x > 0
    # The branch not taken must stay finite, or its zero gradient would turn into NaN.
    return where(is_positive, x, expm1(where(is_positive, 0, x) * input_scale) * alpha) * scale


@elu_op.gradient("x", survives_edits=True)
@composite(infer=_floating)
def elu_grad_op(grad: Tensor, x: Tensor, alpha: float, scale: float, input_scale: float) -> Tensor:
    slope = exp(where(x > 0, 0, x) * input_scale) * (alpha * input_scale)
    return grad * scale * where(x > 0, 1, slope)


@composite(infer=_floating, promote=common_floating)
def prelu_op(x: Tensor, slope: Tensor) -> Tensor:
    return where(x > 0, x, x * slope)


def _infer_prelu_grad(grad: Spec, x: Spec, slope: Spec) -> list[Spec]:
    return [_floating(grad, x, slope), slope]


@prelu_op.gradient("x", "slope", survives_edits=True)
@composite(infer=_infer_prelu_grad, promote=common_floating)
def prelu_grad_op(grad: Tensor, x: Tensor, slope: Tensor) -> list[Tensor]:
    is_positive = x > 0
    return [
        where(is_positive, grad, grad * slope),
        sum_like(where(is_positive, 0, grad * x), slope),
    ]


@composite(infer=_floating, promote=common_floating, traits=Trait.AUTOCAST_FLOAT32)
def softplus_op(x: Tensor, beta: float, threshold: float) -> Tensor:
    scaled = x * beta
    return where(scaled > threshold, x, logaddexp(scaled, 0) / beta)


@softplus_op.gradient("x", survives_edits=True)
@composite(infer=_floating)
def softplus_grad_op(grad: Tensor, x: Tensor, beta: float, threshold: float) -> Tensor:
    return where(x * beta > threshold, grad, grad * sigmoid(x * beta))


@composite(infer=_floating, promote=common_floating)
def mish_op(x: Tensor) -> Tensor:
    return x * tanh(logaddexp(x, 0))


@mish_op.gradient("x")
@composite(infer=_floating)
def mish_grad_op(grad: Tensor, x: Tensor) -> Tensor:
    gate = tanh(logaddexp(x, 0))
    return grad * (gate + x * sigmoid(x) * (1 - square(gate)))


@composite(infer=_floating, promote=common_floating, traits=Trait.ANY_LAYOUT)
def hardsigmoid_op(x: Tensor, slope: float, offset: float) -> Tensor:
    return hardtanh(x * slope + offset, 0.0, 1.0)


@hardsigmoid_op.gradient("x", survives_edits=True)
@composite(infer=_floating)
def hardsigmoid_grad_op(grad: Tensor, out: Tensor, slope: float) -> Tensor:
    return where((out > 0) & (out < 1), grad * slope, 0)


@composite(infer=_floating, promote=common_floating, traits=Trait.ANY_LAYOUT)
def softshrink_op(x: Tensor, threshold: float) -> Tensor:
    return x - hardtanh(x, -threshold, threshold)


@softshrink_op.gradient("x", survives_edits=True)
@composite(infer=_floating)
def softshrink_grad_op(grad: Tensor, x: Tensor, threshold: float) -> Tensor:
    return where(x.abs() > threshold, grad, 0)
