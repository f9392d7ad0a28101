"""Resizes a channels-first tensor.

Each axis is resized by itself: an output element is a weighted sum of a few inputs, its taps. The
alignment says where in the input element ``i`` of the output falls, given the ratio of the sizes:

- "corners": at ``i * ratio``, with the ratio that makes the first and the last elements coincide.
- "centers": at ``(i + 0.5) * ratio - 0.5``, so that the outer edges coincide.
- "origin": at ``i * ratio``, so that the first elements coincide.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from sampan.core.dispatch.op import Array, Xp, composite, op
from sampan.core.dispatch.shape_inference import (
    FLOATING,
    REAL,
    Spec,
    any_below,
    require_kind,
    shapes_match,
)
from sampan.core.ops.fused.nhwc import NHWC_FORMS, channels_last
from sampan.core.ops.nn.window import to_channels_first, to_channels_last
from sampan.core.symbolic import Dim, Expr, derive
from sampan.core.tensor import Tensor

__all__: list[str] = []

Sizes = tuple[int, ...]
Scales = tuple[float, ...]

_TAPS = {"nearest": 1, "linear": 2, "cubic": 4}
_ALIGNMENTS = ("corners", "centers", "origin")
# The slope of Keys' cubic kernel at distance 1, as OpenCV chooses it.
_SLOPE = -0.75


def alignment_of(mode: str, align_corners: bool, align_mode: int) -> str:
    """Return the alignment that Paddle's two settings stand for."""
    if align_corners:
        return "corners"
    return "centers" if mode == "cubic" or (mode == "linear" and align_mode == 0) else "origin"


def _scaled(size: Dim, scale: float) -> Any:
    if isinstance(size, Expr):
        return derive(_scaled, size, scale)
    # Paddle multiplies in single precision, which decides the size when the product is whole.
    return int(np.float32(size) * np.float32(scale))


def _infer(x: Spec, sizes: Sizes, scales: Scales, mode: str, alignment: str) -> Spec:
    if mode not in _TAPS or alignment not in _ALIGNMENTS:
        raise ValueError(f"there is no {mode!r} interpolation with {alignment!r} alignment.")
    require_kind(REAL if mode == "nearest" else FLOATING, x=x)
    if not 3 <= x.ndim <= 5 or {len(each) for each in (sizes, scales) if each} != {x.ndim - 2}:
        raise ValueError(
            f"x has shape {x.shape}, but must have a batch axis, a channel axis and one to three "
            f"more, with a size or a scale for each of those. Got {list(sizes or scales)}."
        )
    if not all(0 < scale < math.inf for scale in scales):
        raise ValueError(f"the scales are {list(scales)}, but must be greater than 0.")
    spatial = list(sizes or map(_scaled, x.shape[2:], scales))
    if 0 in x.shape[2:] or 0 in spatial or any_below(sizes, 1):
        raise ValueError(
            f"the spatial sizes {x.shape[2:]} would become {spatial}, but all must be greater "
            "than 0."
        )
    return Spec([*x.shape[:2], *spatial], x.dtype)


def _cubic_weight(xp: Xp, distance: Array) -> Array:
    near = ((_SLOPE + 2) * distance - (_SLOPE + 3)) * distance * distance + 1
    far = _SLOPE * (((distance - 5) * distance + 8) * distance - 4)
    return xp.where(distance <= 1, near, far)


def _ratio(old: Sizes, new: Sizes, axis: int, scales: Scales, alignment: str, real: Any) -> Any:
    # As in Paddle, an image that shrinks to one row or column keeps its first.
    if new[axis] == 1 and (alignment == "corners" or len(new) == 4):
        return real(0)
    if alignment == "corners":
        return real(old[axis] - 1) / real(new[axis] - 1)
    if scales and old != new:
        return real(1) / real(scales[axis - 2])
    return real(old[axis]) / real(new[axis])


def _taps(
    xp: Xp, old: Sizes, new: Sizes, axis: int, scales: Scales, mode: str, alignment: str, dtype: Any
) -> list[tuple[Array, Array]]:
    """Return each tap's input positions and weights along ``axis``, between two shapes."""
    # Which neighbor is the nearest hangs on the rounding, so that is always single precision.
    real = np.float64 if dtype == np.float64 and mode != "nearest" else np.float32
    size, count, ratio = old[axis], new[axis], _ratio(old, new, axis, scales, alignment, real)
    steps = xp.arange(count, dtype=real)
    places = (steps + real(0.5)) * ratio - real(0.5) if alignment == "centers" else steps * ratio
    if mode == "nearest" and alignment != "origin":
        places = places + real(0.5)
    below = xp.floor(places)
    taps = []
    for offset in range(-(mode == "cubic"), _TAPS[mode] - (mode == "cubic")):
        distance = xp.abs(places - below - offset)
        weight = _cubic_weight(xp, distance) if mode == "cubic" else 1 - distance
        taps.append(((below.astype(xp.int64) + offset).clip(0, size - 1), weight))
    return taps


@op(infer=_infer)
def interpolate(xp: Xp, x: Array, sizes: Sizes, scales: Scales, mode: str, alignment: str) -> Array:
    """Resize to ``sizes``, or if that is empty by ``scales``, which if given set the ratios.

    ``mode`` is "nearest", "linear" or "cubic".
    """
    old, new = x.shape, (*x.shape[:2], *(sizes or map(_scaled, x.shape[2:], scales)))
    for axis in range(2, x.ndim):
        taps = _taps(xp, old, new, axis, scales, mode, alignment, x.dtype)
        if mode == "nearest":
            x = x.take(taps[0][0], axis)
        else:
            along = (-1,) + (1,) * (x.ndim - axis - 1)
            x = sum(x.take(places, axis) * weights.reshape(along) for places, weights in taps)
    return x


@interpolate.gradient("x")
def _(
    grad: Tensor, like_x: Tensor, sizes: Sizes, scales: Scales, mode: str, alignment: str
) -> Tensor:
    return interpolate_grad_op(grad, like_x, sizes, scales, mode, alignment)


def _infer_grad(dy: Spec, like: Spec, sizes: Sizes, scales: Scales, *settings: str) -> Spec:
    result = _infer(Spec(like.shape, dy.dtype), sizes, scales, *settings)
    if not shapes_match(dy.shape, result.shape):
        raise ValueError(f"dy has shape {dy.shape}, but the result has shape {result.shape}.")
    return Spec(like.shape, dy.dtype)


@op(infer=_infer_grad, constants=["like"])
def interpolate_grad_op(
    xp: Xp, dy: Array, like: Array, sizes: Sizes, scales: Scales, mode: str, alignment: str
) -> Array:
    old, new = like.shape, dy.shape
    for axis in range(2, dy.ndim):
        rows = xp.moveaxis(dy, axis, 0)
        total = xp.zeros((old[axis], *rows.shape[1:]), dy.dtype)
        for places, weights in _taps(xp, old, new, axis, scales, mode, alignment, dy.dtype):
            shares = rows if mode == "nearest" else rows * weights.reshape(-1, *[1] * (dy.ndim - 1))
            # The places never decrease, so each input's shares are one run.
            targets, starts = xp.unique(places, return_index=True)
            total[targets] += xp.add.reduceat(shares, starts)
        dy = xp.moveaxis(total, 0, axis)
    return dy


@interpolate_grad_op.gradient("dy")
def _(grad: Tensor, sizes: Sizes, scales: Scales, mode: str, alignment: str) -> Tensor:
    return interpolate(grad, sizes, scales, mode, alignment)


@composite(infer=channels_last(_infer))
def interpolate_last(x: Tensor, sizes: Sizes, scales: Scales, mode: str, alignment: str) -> Tensor:
    """Do `interpolate` with the channels last."""
    return to_channels_last(interpolate(to_channels_first(x), sizes, scales, mode, alignment))


NHWC_FORMS[interpolate] = interpolate_last
