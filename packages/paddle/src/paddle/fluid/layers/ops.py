"""Functions of each element."""

from __future__ import annotations

from paddle.fluid._adapting import ACTIVATIONS, layer, renamed
from sampan.core import Tensor, ops
from sampan.nn import functional as F

__all__ = [
    "abs",
    "acos",
    "asin",
    "atan",
    "ceil",
    "cos",
    "cumsum",
    "erf",
    "exp",
    "floor",
    "gelu",
    "hard_shrink",
    "logsigmoid",
    "reciprocal",
    "round",
    "rsqrt",
    "sigmoid",
    "sin",
    "softplus",
    "softshrink",
    "softsign",
    "sqrt",
    "square",
    "tanh",
    "tanh_shrink",
    "thresholded_relu",
]

abs = renamed(ops.abs, "abs")
acos = renamed(ops.acos, "acos")
asin = renamed(ops.asin, "asin")
atan = renamed(ops.atan, "atan")
ceil = renamed(ops.ceil, "ceil")
cos = renamed(ops.cos, "cos")
erf = renamed(ops.erf, "erf")
exp = renamed(ops.exp, "exp")
floor = renamed(ops.floor, "floor")
logsigmoid = renamed(F.log_sigmoid, "logsigmoid")
reciprocal = renamed(ops.reciprocal, "reciprocal")
rsqrt = renamed(ops.rsqrt, "rsqrt")
sigmoid = renamed(ops.sigmoid, "sigmoid")
sin = renamed(ops.sin, "sin")
softplus = renamed(F.softplus, "softplus")
softsign = renamed(F.softsign, "softsign")
sqrt = renamed(ops.sqrt, "sqrt")
square = renamed(ops.square, "square")
tanh = renamed(ops.tanh, "tanh")
tanh_shrink = renamed(F.tanhshrink, "tanh_shrink")


@layer()
def round(x: Tensor, name: str | None = None) -> Tensor:
    """Round to the nearest integer, and halves away from zero."""
    whole = ops.trunc(x)
    return whole + ops.trunc((x - whole) * 2)


@layer()
def gelu(x: Tensor, approximate: bool = False) -> Tensor:
    """Return ``x`` times the normal distribution function of ``x``."""
    return F.gelu(x, approximate)


@layer()
def softshrink(x: Tensor, alpha: float | None = None) -> Tensor:
    """Move each element towards zero by ``alpha``, 0.5 by default, stopping there."""
    return F.softshrink(x, 0.5 if alpha is None else alpha)


@layer()
def hard_shrink(x: Tensor, threshold: float | None = None) -> Tensor:
    """Zero the elements whose magnitude is at most ``threshold``, 0.5 by default."""
    return ops.where(x.abs() <= (0.5 if threshold is None else threshold), 0.0, x)


@layer()
def thresholded_relu(x: Tensor, threshold: float | None = None) -> Tensor:
    """Zero the elements that are at most ``threshold``, 1 by default."""
    return F.thresholded_relu(x, 1.0 if threshold is None else threshold)


@layer()
def cumsum(
    x: Tensor, axis: int | None = None, exclusive: bool | None = None, reverse: bool | None = None
) -> Tensor:
    """Return running sums along ``axis``, by default the last.

    They leave out the element itself if ``exclusive``, and start at the end if ``reverse``.
    """
    axis = -1 if axis is None else axis
    x = ops.flip(x, axis) if reverse else x
    if exclusive:
        padded = ops.concat([ops.zeros_like(ops.slice(x, [axis], [0], [1])), x], axis)
        x = ops.slice(padded, [axis], [0], [-1])
    sums = ops.cumsum(x, axis, x.dtype)
    return ops.flip(sums, axis) if reverse else sums


ACTIVATIONS.update({name: globals()[name] for name in __all__})
