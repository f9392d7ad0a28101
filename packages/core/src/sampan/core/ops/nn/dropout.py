"""Dropout as a pure function of a key.

Whether an element is kept depends only on the key and on its row-major position, so the gradient
recomputes the mask, and threads need no shared state.
"""

from __future__ import annotations

from collections.abc import Sequence

from sampan.core.dispatch.op import Array, Xp, composite, op
from sampan.core.dispatch.shape_inference import FLOATING, Spec, require_kind, shapes_match
from sampan.core.dtypes import DType
from sampan.core.ops.random import random_bits
from sampan.core.tensor import Tensor

__all__: list[str] = []


def _infer_dropout(x: Spec, key: Spec, p: float, scale: float) -> Spec:
    require_kind(FLOATING, x=x)
    if not shapes_match(key.shape, [2]) or key.dtype is not DType.INT64:
        raise ValueError(f"key is {key}, but must be two int64 values.")
    if not 0 <= p <= 1:
        raise ValueError(f"p is {p}, but must be in the range [0, 1].")
    return x


@op(infer=_infer_dropout)
def dropout(xp: Xp, x: Array, key: Array, p: float, scale: float) -> Array:
    """Zero each element with probability ``p``, and multiply the others by ``scale``."""
    kept = random_bits(xp, key, x.size) >> 8 >= int(p * 2**24)
    return xp.where(kept.reshape(x.shape), x * scale, 0)


@dropout.gradient("x")
def _(grad: Tensor, key: Tensor, p: float, scale: float) -> Tensor:
    return dropout(grad, key, p, scale)


@composite(infer=lambda x, p, upscales: x)
def idle_dropout(x: Tensor, p: float, upscales: bool) -> Tensor:
    """Return the expected value of dropout, which ``upscales`` what it keeps or does not."""
    return x if upscales else x * (1 - p)


@composite(infer=lambda x, lower, upper: x)
def idle_rrelu(x: Tensor, lower: float, upper: float) -> Tensor:
    """Return the expected value of RReLU, whose slopes lie between ``lower`` and ``upper``."""
    result: Tensor = (x < 0).where(x * ((lower + upper) / 2), x)
    return result


def _only(shape: Sequence[int], axes: Sequence[int]) -> list[int]:
    return [size if axis in axes else 1 for axis, size in enumerate(shape)]


@op(infer=lambda like, axes: Spec(_only(like.shape, axes), like.dtype), constants=["like"])
def ones_along(xp: Xp, like: Array, axes: tuple[int, ...]) -> Array:
    """Return ones with the sizes of ``like`` along ``axes``, and size 1 along the others."""
    return xp.ones(_only(like.shape, axes), like.dtype)
