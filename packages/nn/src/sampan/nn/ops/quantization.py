"""The two primitives of symmetric linear quantization.

``scale`` is the magnitude that maps to the largest integer, ``2 ** (bits - 1) - 1``. It has one
element, or one for each index along ``axis``. The gradient is the straight-through estimator: that
of `dequantize` after `quantize` is the identity, even where values are clipped.
"""

from __future__ import annotations

from sampan.core.dispatch.op import Array, Xp, op
from sampan.core.dispatch.shape_inference import (
    FLOATING,
    REAL,
    Spec,
    dims_match,
    product,
    require_kind,
)
from sampan.core.ops.copy import astype
from sampan.core.ops.logic import where
from sampan.core.tensor import Tensor

__all__ = ["dequantize", "max_level", "quantize"]

# A float32 holds every integer of this many bits.
_MAX_BITS = 24


def max_level(bits: int) -> int:
    """Return the largest signed integer of ``bits`` bits."""
    return (1 << bits - 1) - 1


def _check(x: Spec, scale: Spec, axis: int | None, bits: int) -> None:
    require_kind(FLOATING, scale=scale)
    if not 2 <= bits <= _MAX_BITS:
        raise ValueError(f"bits is {bits}, but must be from 2 to {_MAX_BITS}.")
    if axis is not None and not 0 <= axis < x.ndim:
        raise ValueError(f"axis is {axis}, but x has shape {x.shape}.")
    count = 1 if axis is None else x.shape[axis]
    if not dims_match(product(scale.shape), count):
        raise ValueError(
            f"scale has shape {scale.shape}, but axis {axis} of x, {x.shape}, needs {count}."
        )


def _scale_shape(rank: int, axis: int | None) -> list[int]:
    return [-1 if at == axis else 1 for at in range(rank)]


def _step(like: Tensor, scale: Tensor, axis: int | None, bits: int) -> Tensor:
    """Return the gap between levels. A zero scale counts as 1, so that zero weights still learn."""
    step = where(scale > 0, scale, 1.0) / max_level(bits)
    return astype(step.reshape(_scale_shape(like.ndim, axis)), like.dtype)


def _infer_quantize(x: Spec, scale: Spec, axis: int | None, bits: int, ties_to_even: bool) -> Spec:
    require_kind(FLOATING, x=x)
    _check(x, scale, axis, bits)
    return x


@op(infer=_infer_quantize, constants=["scale"])
def quantize(
    xp: Xp, x: Array, scale: Array, axis: int | None, bits: int, ties_to_even: bool
) -> Array:
    """Return the nearest level of each element, as a whole number in the dtype of ``x``.

    With ``ties_to_even`` the levels are all the integers of ``bits`` bits. Otherwise halves go
    away from zero, and the most negative integer is not used.
    """
    high, scale = max_level(bits), scale.reshape(_scale_shape(x.ndim, axis)).astype(x.dtype)
    levels = x * (high * (1 / xp.where(scale > 1e-30, scale, 1e-6)))
    if ties_to_even:
        return xp.clip(xp.rint(levels), -high - 1, high)
    levels = xp.clip(levels, -high, high)
    whole = xp.trunc(levels)
    return whole + xp.trunc(2 * (levels - whole))


@quantize.gradient("x")
def _(grad: Tensor, scale: Tensor, axis: int | None, bits: int) -> Tensor:
    return grad / _step(grad, scale, axis, bits)


def _infer_dequantize(x: Spec, scale: Spec, axis: int | None, bits: int) -> Spec:
    require_kind(REAL, x=x)
    _check(x, scale, axis, bits)
    return Spec(x.shape, x.dtype if x.dtype.is_floating_point else scale.dtype)


@op(infer=_infer_dequantize, constants=["scale"])
def dequantize(xp: Xp, x: Array, scale: Array, axis: int | None, bits: int) -> Array:
    """Return the values that the levels ``x`` stand for. Integers take the dtype of ``scale``."""
    return x * (scale.reshape(_scale_shape(x.ndim, axis)) / max_level(bits))


@dequantize.gradient("x")
def _(grad: Tensor, scale: Tensor, axis: int | None, bits: int) -> Tensor:
    return grad * _step(grad, scale, axis, bits)
