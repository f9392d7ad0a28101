"""Activations, with Paddle 1.8's names and defaults."""

from __future__ import annotations

from paddle.fluid._adapting import ACTIVATIONS, layer, renamed
from sampan.core import Tensor, ops
from sampan.nn import functional as F
from sampan.nn.functional.activation import SELU_ALPHA, SELU_SCALE

__all__ = [
    "brelu",
    "elu",
    "hard_sigmoid",
    "hard_swish",
    "leaky_relu",
    "log",
    "log_softmax",
    "maxout",
    "mish",
    "relu",
    "relu6",
    "selu",
    "sign",
    "soft_relu",
    "softmax",
    "stanh",
    "swish",
]

log = renamed(ops.log, "log")
relu = renamed(F.relu, "relu")
sign = renamed(ops.sign, "sign")


@layer()
def softmax(
    input: Tensor, use_cudnn: bool = False, name: str | None = None, axis: int = -1
) -> Tensor:
    """Turn the scores along ``axis`` into probabilities. ``use_cudnn`` is a hint."""
    return F.softmax(input, axis)


@layer()
def log_softmax(
    input: Tensor, axis: int | None = None, dtype: str | None = None, name: str | None = None
) -> Tensor:
    """Return the logarithm of the softmax along ``axis``, by default the last."""
    return F.log_softmax(input, -1 if axis is None else axis, dtype)


@layer()
def leaky_relu(x: Tensor, alpha: float = 0.02, name: str | None = None) -> Tensor:
    """Multiply the negative elements by ``alpha``, or if that is above 1 the positive ones."""
    return F.leaky_relu(x, alpha) if alpha <= 1 else ops.maximum(x, x * alpha)


@layer()
def elu(x: Tensor, alpha: float = 1.0, name: str | None = None) -> Tensor:
    """Return ``x`` where it is positive, and ``alpha * (exp(x) - 1)`` elsewhere."""
    return F.elu(x, alpha)


@layer()
def selu(
    x: Tensor, scale: float | None = None, alpha: float | None = None, name: str | None = None
) -> Tensor:
    """Return ``scale * elu(x, alpha)``, by default with the self-normalising constants."""
    return F.selu(x, SELU_SCALE if scale is None else scale, SELU_ALPHA if alpha is None else alpha)


@layer()
def relu6(x: Tensor, threshold: float = 6.0, name: str | None = None) -> Tensor:
    """Limit ``x`` to ``[0, threshold]``."""
    return F.hardtanh(x, 0.0, threshold)


@layer()
def brelu(x: Tensor, t_min: float = 0.0, t_max: float = 24.0, name: str | None = None) -> Tensor:
    """Limit ``x`` to ``[t_min, t_max]``."""
    return F.hardtanh(x, t_min, t_max)


@layer()
def soft_relu(x: Tensor, threshold: float = 40.0, name: str | None = None) -> Tensor:
    """Return the softplus of ``x`` limited to ``[-threshold, threshold]``."""
    return F.softplus(F.hardtanh(x, -threshold, threshold))


@layer()
def stanh(
    x: Tensor, scale_a: float = 0.67, scale_b: float = 1.7159, name: str | None = None
) -> Tensor:
    """Return ``scale_b * tanh(scale_a * x)``."""
    return ops.stanh(x, scale_a, scale_b)


@layer()
def hard_sigmoid(
    x: Tensor, slope: float = 0.2, offset: float = 0.5, name: str | None = None
) -> Tensor:
    """Limit ``slope * x + offset`` to ``[0, 1]``."""
    return F.hardsigmoid(x, slope, offset)


@layer()
def swish(x: Tensor, beta: float = 1.0, name: str | None = None) -> Tensor:
    """Return ``x * sigmoid(beta * x)``."""
    return F.swish(x) if beta == 1 else x * F.sigmoid(x * beta)


@layer()
def hard_swish(
    x: Tensor,
    threshold: float = 6.0,
    scale: float = 6.0,
    offset: float = 3.0,
    name: str | None = None,
) -> Tensor:
    """Return ``x * relu6(x + offset, threshold) / scale``."""
    if (threshold, scale, offset) == (6, 6, 3):
        return F.hardswish(x)
    return x * F.hardtanh(x + offset, 0.0, threshold) / scale


@layer()
def mish(x: Tensor, threshold: float = 20, name: str | None = None) -> Tensor:
    """Return ``x * tanh(softplus(x))``. ``threshold`` is a hint: any ``x`` is computed stably."""
    return F.mish(x)


@layer()
def maxout(x: Tensor, groups: int, name: str | None = None, axis: int = 1) -> Tensor:
    """Return the largest of every ``groups`` neighbours along ``axis``."""
    return F.maxout(x, groups, axis)


ACTIVATIONS.update({name: globals()[name] for name in __all__})
