"""Softmax and its logarithm. Both subtract the largest value first, so that nothing overflows."""

from __future__ import annotations

from sampan.core.dispatch.op import Array, Xp, composite, op
from sampan.core.dispatch.shape_inference import FLOATING, Spec, require_kind, same_as_first
from sampan.core.dispatch.traits import Trait
from sampan.core.tensor import Tensor

__all__: list[str] = []

# Programs take logarithms of probabilities, and count on this floor of Paddle's to stay finite.
_MIN_EXPONENT = -64


def _infer(x: Spec, axis: int) -> Spec:
    require_kind(FLOATING, x=x)
    if not 0 <= axis < max(x.ndim, 1):
        raise ValueError(f"axis is {axis}, but must count from the front of shape {x.shape}.")
    return x


def max_along(xp: Xp, x: Array, axis: int) -> Array:
    """Return the maxima of an array along ``axis``, which stays as size 1 even if it was empty."""
    reduce = xp.max if x.size else xp.sum
    return reduce(x, axis if x.ndim else None, keepdims=True)


def _sum_along(xp: Xp, x: Array, axis: int) -> Array:
    # Off the last axis NumPy adds one by one, which single precision does not survive.
    return x.sum(axis if x.ndim else None, xp.float64, keepdims=True).astype(x.dtype)


@op(infer=_infer, traits=Trait.ALONG_AXIS | Trait.AUTOCAST_FLOAT32)
def softmax(xp: Xp, x: Array, axis: int) -> Array:
    """Return ``exp(x)`` scaled to sum to 1 along ``axis``, which counts from the front.

    Only minus infinity gets less than ``exp(-64)`` times the largest share.
    """
    powers = xp.exp(xp.maximum(x - max_along(xp, x, axis), _MIN_EXPONENT)) * (x != -xp.inf)
    return powers / _sum_along(xp, powers, axis)


@softmax.gradient("x", arguments=["grad", "out", "axis"])
@composite(infer=same_as_first)
def softmax_grad_op(dy: Tensor, y: Tensor, axis: int) -> Tensor:
    return y * (dy - (dy * y).sum(axis, keepdim=True))


@op(infer=_infer, traits=Trait.ALONG_AXIS | Trait.AUTOCAST_FLOAT32)
def log_softmax(xp: Xp, x: Array, axis: int) -> Array:
    """Return the logarithm of `softmax`, without its floor."""
    shifted = x - max_along(xp, x, axis)
    return shifted - xp.log(_sum_along(xp, xp.exp(shifted), axis))


@log_softmax.gradient("x", arguments=["grad", "out", "axis"])
@composite(infer=same_as_first)
def log_softmax_grad_op(dy: Tensor, y: Tensor, axis: int) -> Tensor:
    return dy - y.exp() * dy.sum(axis, keepdim=True)
