"""Activations: elementwise, gated and randomized ones, and softmax."""

from __future__ import annotations

import math

from sampan.core import Tensor, ops
from sampan.core.arguments import as_axis, as_int, as_number, require_tensors
from sampan.core.dispatch.shape_inference import UNKNOWN, dims_match
from sampan.core.dtypes import DTypeLike
from sampan.core.ops.concat_split import split
from sampan.core.ops.copy import row_major
from sampan.core.ops.inplace import in_place
from sampan.core.ops.logic import where
from sampan.core.ops.nn import activation
from sampan.core.ops.nn import softmax as primitives
from sampan.core.ops.nn.activation import gelu, hardswish, hardtanh, leaky_relu, relu, sigmoid
from sampan.core.ops.nn.dropout import idle_rrelu
from sampan.core.ops.reduction import max
from sampan.core.ops.shape import moveaxis, reshape
from sampan.core.ops.sizes import positions
from sampan.core.ops.unary import abs, tanh, tanh_
from sampan.core.state import by_phase, idle
from sampan.nn.ops.activation import (
    elu_op,
    hardsigmoid_op,
    mish_op,
    prelu_op,
    softplus_op,
    softshrink_op,
)

__all__ = [
    "celu",
    "elu",
    "elu_",
    "gelu",
    "glu",
    "gumbel_softmax",
    "hardshrink",
    "hardsigmoid",
    "hardswish",
    "hardtanh",
    "hardtanh_",
    "leaky_relu",
    "leaky_relu_",
    "log_sigmoid",
    "log_softmax",
    "maxout",
    "mish",
    "prelu",
    "relu",
    "relu6",
    "relu_",
    "rrelu",
    "selu",
    "sigmoid",
    "silu",
    "softmax",
    "softplus",
    "softshrink",
    "softsign",
    "swish",
    "tanh",
    "tanh_",
    "tanhshrink",
    "thresholded_relu",
    "thresholded_relu_",
]

_CHANNELS_FIRST = ("NC", "NCL", "NCHW", "NCDHW")
_CHANNELS_LAST = ("NLC", "NHWC", "NDHWC")


def _floats(op: str, **numbers: float) -> list[float]:
    return [float(as_number(op, name, value)) for name, value in numbers.items()]


def relu6(x: Tensor, name: str | None = None) -> Tensor:
    """Limit ``x`` to ``[0, 6]``."""
    return hardtanh(x, 0.0, 6.0)


def prelu(x: Tensor, weight: Tensor, data_format: str = "NCHW", name: str | None = None) -> Tensor:
    """Multiply the negative elements by ``weight``: one slope, or one for each channel."""
    if data_format not in _CHANNELS_FIRST + _CHANNELS_LAST:
        formats = ", ".join(_CHANNELS_FIRST + _CHANNELS_LAST)
        raise ValueError(f"prelu: data_format is {data_format!r}, but must be one of {formats}.")
    shape = []
    if weight.shape not in ([], [1]):
        axis = 1 if data_format in _CHANNELS_FIRST else x.ndim - 1
        if x.ndim < 2 or weight.ndim > 1 or not dims_match(x.shape[axis], weight.shape[0]):
            raise ValueError(
                f"prelu: weight has shape {weight.shape}, but must hold one slope, or one for each "
                f"channel of x, which has shape {x.shape} in {data_format}."
            )
        shape = [-1] + [1] * (x.ndim - 1 - axis)
    return prelu_op(x, reshape(weight, shape))


def elu(x: Tensor, alpha: float = 1.0, name: str | None = None) -> Tensor:
    """Return ``x`` where it is positive, and ``alpha * (exp(x) - 1)`` elsewhere."""
    return elu_op(x, *_floats("elu", alpha=alpha), 1.0, 1.0)


def celu(x: Tensor, alpha: float = 1.0, name: str | None = None) -> Tensor:
    """Return ``x`` where it is positive, and ``alpha * (exp(x / alpha) - 1)`` elsewhere."""
    if alpha == 0:
        raise ZeroDivisionError("celu: alpha is 0, but x is divided by it.")
    (width,) = _floats("celu", alpha=alpha)
    return elu_op(x, width, 1.0, 1 / width)


# The fixed point of Klambauer and others, "Self-Normalizing Neural Networks".
SELU_SCALE, SELU_ALPHA = 1.0507009873554805, 1.6732632423543772


def selu(
    x: Tensor, scale: float = SELU_SCALE, alpha: float = SELU_ALPHA, name: str | None = None
) -> Tensor:
    """Return ``scale * elu(x, alpha)``."""
    if scale <= 1 or alpha < 0:
        raise ValueError(
            f"selu: scale is {scale} and alpha is {alpha}, but scale must be greater than 1 and "
            "alpha at least 0."
        )
    return elu_op(x, *_floats("selu", alpha=alpha, scale=scale), 1.0)


def silu(x: Tensor, inplace: bool = False, name: str | None = None) -> Tensor:
    """Return ``x * sigmoid(x)``, which ``inplace`` stores in ``x``."""
    return _silu_(x) if inplace else activation.silu(x)


def swish(x: Tensor, name: str | None = None) -> Tensor:
    """Return ``x * sigmoid(x)``."""
    return activation.silu(x)


def softplus(x: Tensor, beta: float = 1, threshold: float = 20, name: str | None = None) -> Tensor:
    """Return ``log(1 + exp(beta * x)) / beta``, or ``x`` where ``beta * x > threshold``."""
    return softplus_op(x, *_floats("softplus", beta=beta, threshold=threshold))


def mish(x: Tensor, name: str | None = None) -> Tensor:
    """Return ``x * tanh(softplus(x))``."""
    return mish_op(x)


def log_sigmoid(x: Tensor, name: str | None = None) -> Tensor:
    """Return ``log(sigmoid(x))``, exact even where the sigmoid underflows."""
    return softplus_op(x, -1.0, math.inf)


def softsign(x: Tensor, name: str | None = None) -> Tensor:
    """Return ``x / (1 + abs(x))``."""
    return x / (abs(x) + 1)


def hardsigmoid(
    x: Tensor, slope: float = 0.1666667, offset: float = 0.5, name: str | None = None
) -> Tensor:
    """Limit ``slope * x + offset`` to ``[0, 1]``."""
    return hardsigmoid_op(x, *_floats("hardsigmoid", slope=slope, offset=offset))


def hardshrink(x: Tensor, threshold: float = 0.5, name: str | None = None) -> Tensor:
    """Zero the elements whose magnitude is below ``threshold``."""
    return where(abs(x) < threshold, 0, x)


def softshrink(x: Tensor, threshold: float = 0.5, name: str | None = None) -> Tensor:
    """Move each element towards zero by ``threshold``, stopping there."""
    if threshold < 0:
        raise ValueError(f"softshrink: threshold is {threshold}, but must be at least 0.")
    return softshrink_op(x, float(threshold))


def tanhshrink(x: Tensor, name: str | None = None) -> Tensor:
    """Return ``x - tanh(x)``."""
    return x - tanh(x)


def thresholded_relu(
    x: Tensor, threshold: float = 1.0, value: float = 0.0, name: str | None = None
) -> Tensor:
    """Replace the elements that are at most ``threshold`` with ``value``."""
    return where(x <= threshold, value, x)


def glu(x: Tensor, axis: int = -1, name: str | None = None) -> Tensor:
    """Return the first half of ``x`` along ``axis``, times the sigmoid of the second half."""
    axis = as_axis("glu", axis, x.ndim)
    if x.ndim == 0 or (x.shape[axis] != UNKNOWN and x.shape[axis] % 2):
        raise ValueError(
            f"glu: x has shape {x.shape}, but its size along axis {axis} must be even."
        )
    values, gates = split(x, 2, axis)
    return values * sigmoid(gates)


def maxout(x: Tensor, groups: int, axis: int = 1, name: str | None = None) -> Tensor:
    """Return the largest of every ``groups`` neighbors along ``axis``."""
    axis, groups = as_axis("maxout", axis, x.ndim), as_int("maxout", "groups", groups)
    if x.ndim == 0 or groups < 1 or (x.shape[axis] != UNKNOWN and x.shape[axis] % groups):
        raise ValueError(
            f"maxout: groups is {groups}, but must be positive and divide the size along axis "
            f"{axis} of x, which has shape {x.shape}."
        )
    grouped = reshape(moveaxis(x, axis, -1), [0] * (x.ndim - 1) + [-1, groups])
    return row_major(moveaxis(max(grouped, -1), -1, axis))


_silu_ = in_place(activation.silu)
elu_ = in_place(elu)
hardtanh_ = in_place(hardtanh)
leaky_relu_ = in_place(leaky_relu)
relu_ = in_place(relu)
thresholded_relu_ = in_place(thresholded_relu)


def softmax(
    x: Tensor, axis: int = -1, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """Return ``exp(x)`` scaled to sum to 1 along ``axis``, after converting ``x`` to ``dtype``.

    Only minus infinity gets less than ``exp(-64)`` times the largest share, so the logarithm of the
    result is finite for finite scores.

    Args:
        x: The scores.
        axis: The axis of the classes.
        dtype: By default that of ``x``.

    >>> paddle.nn.functional.softmax(paddle.to_tensor([3.0, 3.0])).tolist()
    [0.5, 0.5]
    """
    require_tensors("softmax", x=x)
    scores = x if dtype is None else x.astype(dtype)
    return primitives.softmax(scores, as_axis("softmax", axis, x.ndim))


def log_softmax(
    x: Tensor, axis: int = -1, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """Return the logarithm of `softmax`, exact even where that stops at its floor.

    Args:
        x: The scores.
        axis: The axis of the classes.
        dtype: The dtype that ``x`` is converted to first.

    >>> paddle.nn.functional.log_softmax(paddle.to_tensor([0.0, -100.0])).tolist()
    [0.0, -100.0]
    """
    require_tensors("log_softmax", x=x)
    scores = x if dtype is None else x.astype(dtype)
    return primitives.log_softmax(scores, as_axis("log_softmax", axis, x.ndim))


def rrelu(
    x: Tensor,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = True,
    name: str | None = None,
) -> Tensor:
    """Scale negative elements by random slopes in training, and otherwise by their mean."""
    if not 0 <= lower <= upper <= 1:
        raise ValueError(f"rrelu: lower is {lower} and upper is {upper}, not a range in [0, 1].")

    def drawn() -> Tensor:
        return ops.where(x < 0, x * (lower + (upper - lower) * ops.rand_like(x)), x)

    def expected() -> Tensor:
        return idle(idle_rrelu, x, lower, upper)

    return by_phase("rrelu", drawn, expected) if training else expected()


def gumbel_softmax(
    x: Tensor, temperature: float = 1.0, hard: bool = False, axis: int = -1, name: str | None = None
) -> Tensor:
    """Draw a soft class from logits. A ``hard`` draw is one-hot, with the soft one's gradient."""
    if not temperature > 0:
        raise ValueError(f"gumbel_softmax: temperature is {temperature}, but must be positive.")
    noise = -(-ops.rand_like(x, dtype="float64").clip(min=1e-300).log()).log()
    soft = softmax((x + noise.astype(x.dtype)) / temperature, axis)
    if not hard:
        return soft
    is_drawn = soft.argmax(axis, True) == positions(soft, as_axis("gumbel_softmax", axis, x.ndim))
    return is_drawn.astype(x.dtype) + (soft - soft.detach())
