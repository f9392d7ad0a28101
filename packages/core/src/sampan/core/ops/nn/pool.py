"""Maxima and averages over windows of the axes that follow the batch and the channels.

Every op takes the same five attributes for its windows. With ``adaptive``, ``size`` is the output's
and not the window's, UNKNOWN keeps a size, and the other three are unused. A window that holds only
padding has the maximum -inf at the index -1, and the average zero.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from sampan.core.dispatch.op import Array, Xp, composite, op
from sampan.core.dispatch.shape_inference import (
    FLOATING,
    Spec,
    any_below,
    product,
    require_kind,
    shapes_match,
)
from sampan.core.dtypes import DType
from sampan.core.ops.nn.window import Padding, padding_pairs, require_indexable, window_counts
from sampan.core.ops.shape import given_or_kept
from sampan.core.symbolic import certainly, greatest, least
from sampan.core.tensor import Tensor

__all__: list[str] = []

Sizes = tuple[int, ...]


class Windows(NamedTuple):
    """The attributes that place the windows."""

    size: Sizes
    stride: Sizes
    padding: Padding
    ceil_mode: bool
    adaptive: bool

    def counts(self, sizes: Sequence[int]) -> list[int]:
        """Return how many windows there are along spatial axes of ``sizes``."""
        if self.adaptive:
            return list(map(given_or_kept, self.size, sizes))
        # As in Paddle, a first window may overhang the input by less than a stride.
        ceilings = window_counts(sizes, self.size, self.stride, self.padding, ceil_mode=True)
        pairs = padding_pairs(sizes, self.size, self.stride, self.padding)
        return [
            ceiling
            if self.ceil_mode
            else greatest((size + sum(pair) - span) // step + 1, least(ceiling, 1))
            for ceiling, size, pair, span, step in zip(
                ceilings, sizes, pairs, self.size, self.stride, strict=True
            )
        ]

    def axes(self, xp: Xp, sizes: Sequence[int]) -> list[_Axis]:
        """Return the windows along each spatial axis."""
        axes = []
        for axis, (size, count) in enumerate(zip(sizes, self.counts(sizes), strict=True)):
            numbers = xp.arange(count)
            if self.adaptive:
                begin, end = numbers * size // count, -(-(numbers + 1) * size // count)
            else:
                before, _ = padding_pairs(sizes, self.size, self.stride, self.padding)[axis]
                begin = numbers * self.stride[axis] - before
                end = xp.minimum(begin + self.size[axis], size + before)
            first, last = begin.clip(0, size), end.clip(0, size)
            taps = first[:, None] + xp.arange(max(int((last - first).max()), 1))
            axes.append(_Axis(taps.clip(0, size - 1), taps < last[:, None], end - begin))
        return axes


class _Axis(NamedTuple):
    taps: Array
    """A row of positions for each window."""
    is_inside: Array
    """Which of those the window holds, since windows at the edges are shorter."""
    padded_lengths: Array

    def divisors(self, exclusive: bool) -> Array:
        return (self.is_inside.sum(-1) if exclusive else self.padded_lengths).clip(1, None)


def _infer_pool(x: Spec, *attributes: Any) -> Spec:
    windows = Windows(*attributes[:5])
    require_kind(FLOATING, x=x)
    if x.ndim != len(windows.size) + 2:
        raise ValueError(
            f"x has shape {x.shape}, but must have {len(windows.size) + 2} dimensions: the batch, "
            f"the channels and {len(windows.size)} to pool."
        )
    if not windows.adaptive and any_below([*windows.size, *windows.stride], 1):
        raise ValueError(f"size {windows.size} and stride {windows.stride} must be positive.")
    if any_below(windows.padding or [], 0):
        raise ValueError(f"padding is {windows.padding}, but must not be negative.")
    require_indexable(size=windows.size, stride=windows.stride, padding=windows.padding)
    counts = windows.counts(x.shape[2:])
    if windows.adaptive and 0 in x.shape[2:] and certainly(product([*x.shape[:2], *counts]) > 0):
        raise ValueError(f"x has shape {x.shape}, with no elements to pool into {counts}.")
    return Spec([*x.shape[:2], *counts], x.dtype)


def _pooled_shape(x: Array, windows: Windows) -> list[int]:
    return [*x.shape[:2], *windows.counts(x.shape[2:])]


# The bodies pool one axis at a time, from the last. Each turn moves its result to the front of the
# spatial axes, so they end up in their first order.


def _maxima(xp: Xp, x: Array, windows: Windows) -> tuple[Array, Array]:
    shape = _pooled_shape(x, windows)
    if x.size == 0 or 0 in shape:
        return xp.full(shape, -xp.inf), xp.full(shape, -1)
    positions = xp.broadcast_to(xp.arange(math.prod(x.shape[2:])).reshape(x.shape[2:]), x.shape)
    for axis in reversed(windows.axes(xp, x.shape[2:])):
        values = xp.where(axis.is_inside, x[..., axis.taps], -xp.inf)
        places = xp.where(axis.is_inside, positions[..., axis.taps], -1)
        best = values.argmax(-1)[..., None]
        x, positions = (
            xp.moveaxis(xp.take_along_axis(each, best, -1)[..., 0], -1, 2)
            for each in (values, places)
        )
    return x, positions


@op(infer=_infer_pool)
def max_pool(
    xp: Xp, x: Array, size: Sizes, stride: Sizes, padding: Padding, ceil_mode: bool, adaptive: bool
) -> Array:
    """Return each window's maximum, which is NaN if any of its elements is."""
    return _maxima(xp, x, Windows(size, stride, padding, ceil_mode, adaptive))[0]


def _infer_pool_grad(pooled: Spec, like: Spec, *attributes: Any) -> Spec:
    if not shapes_match(pooled.shape, shape := _infer_pool(like, *attributes).shape):
        raise ValueError(f"the gradient has shape {pooled.shape}, but must have shape {shape}.")
    return Spec(like.shape, pooled.dtype)


@max_pool.gradient("x")
@composite(infer=_infer_pool_grad, constants=["x"])
def max_pool_grad_op(
    grad: Tensor,
    x: Tensor,
    size: Sizes,
    stride: Sizes,
    padding: Padding,
    ceil_mode: bool,
    adaptive: bool,
) -> Tensor:
    # Finding the maxima again spares inference the indices, and training the memory for them.
    return unpool(grad, argmax_pool(x, size, stride, padding, ceil_mode, adaptive), x)


def _infer_argmax_pool(x: Spec, *attributes: Any) -> Spec:
    if certainly(product(x.shape[2:]) >= 2**31):
        raise ValueError(f"x has shape {x.shape}, whose positions do not fit in int32.")
    return Spec(_infer_pool(x, *attributes).shape, DType.INT32)


@op(infer=_infer_argmax_pool, constants=["x"])
def argmax_pool(
    xp: Xp, x: Array, size: Sizes, stride: Sizes, padding: Padding, ceil_mode: bool, adaptive: bool
) -> Array:
    """Return where each window's first maximum is, among its channel's elements in a row."""
    return _maxima(xp, x, Windows(size, stride, padding, ceil_mode, adaptive))[1]


def _infer_pick(x: Spec, indices: Spec) -> Spec:
    if indices.dtype is not DType.INT32:
        raise TypeError(f"indices has dtype {indices.dtype.label}, but must be int32.")
    if min(x.ndim, indices.ndim) < 2 or not shapes_match(x.shape[:2], indices.shape[:2]):
        raise ValueError(
            f"the shapes {x.shape} and {indices.shape} must begin with one batch and channels."
        )
    return Spec(indices.shape, x.dtype)


def _infer_unpool(values: Spec, indices: Spec, like: Spec) -> Spec:
    if not shapes_match(values.shape, _infer_pick(like, indices).shape):
        raise ValueError(f"values has shape {values.shape}, but indices has {indices.shape}.")
    return Spec(like.shape, values.dtype)


def _flat_indices(xp: Xp, indices: Array, shape: Sequence[int]) -> Array:
    """Return indices into the whole of an array of ``shape``, keeping -1 as it is."""
    size = math.prod(shape[2:])
    if indices.size and not (indices.min() >= -1 and indices.max() < size):
        raise IndexError(f"an index is out of range for channels of {size} elements.")
    channels = xp.arange(shape[0] * shape[1]).reshape(*shape[:2], *[1] * (indices.ndim - 2))
    return xp.where(indices < 0, -1, indices + channels * size)


@op(infer=_infer_unpool, constants=["like"])
def unpool(xp: Xp, values: Array, indices: Array, like: Array) -> Array:
    """Return zeros shaped as ``like``, with ``values`` added at the indices of `argmax_pool`."""
    # A spare last element takes the index -1.
    sums = xp.zeros(like.size + 1, values.dtype)
    xp.add.at(sums, _flat_indices(xp, indices, like.shape), values)
    return sums[:-1].reshape(like.shape)


@unpool.gradient("values")
def _(grad: Tensor, indices: Tensor) -> Tensor:
    return pick_pooled_op(grad, indices)


@op(infer=_infer_pick)
def pick_pooled_op(xp: Xp, x: Array, indices: Array) -> Array:
    return xp.append(x, 0)[_flat_indices(xp, indices, x.shape)]


@pick_pooled_op.gradient("x")
def _(grad: Tensor, indices: Tensor, like_x: Tensor) -> Tensor:
    return unpool(grad, indices, like_x)


@op(infer=_infer_pool)
def avg_pool(
    xp: Xp,
    x: Array,
    size: Sizes,
    stride: Sizes,
    padding: Padding,
    ceil_mode: bool,
    adaptive: bool,
    exclusive: bool,
    divisor: float | None,
) -> Array:
    """Return each window's sum over ``divisor``, or else over its number of elements.

    That number includes the padding unless ``exclusive``, and never what overhangs the padding.
    As in Paddle, the padding that counts at the end of an axis is as long as that at its start.
    """
    windows = Windows(size, stride, padding, ceil_mode, adaptive)
    if 0 in (shape := _pooled_shape(x, windows)) or x.size == 0:
        return xp.zeros(shape)
    for axis in reversed(windows.axes(xp, x.shape[2:])):
        sums = xp.where(axis.is_inside, x[..., axis.taps], 0).sum(-1, xp.float64)
        x = xp.moveaxis(sums if divisor else sums / axis.divisors(exclusive), -1, 2)
    return x / (divisor or 1)


@op(infer=_infer_pool_grad, constants=["like"])
def avg_pool_grad_op(
    xp: Xp,
    pooled: Array,
    like: Array,
    size: Sizes,
    stride: Sizes,
    padding: Padding,
    ceil_mode: bool,
    adaptive: bool,
    exclusive: bool,
    divisor: float | None,
) -> Array:
    if pooled.size == 0 or like.size == 0:
        return xp.zeros(like.shape)
    axes = Windows(size, stride, padding, ceil_mode, adaptive).axes(xp, like.shape[2:])
    for axis, length in zip(reversed(axes), reversed(like.shape), strict=False):
        shares = pooled if divisor else pooled / axis.divisors(exclusive)
        spread = xp.zeros((*pooled.shape[:-1], length))
        xp.add.at(spread, (..., axis.taps), xp.where(axis.is_inside, shares[..., None], 0))
        pooled = xp.moveaxis(spread, -1, 2)
    return pooled / (divisor or 1)


@avg_pool.gradient("x")
def _(
    grad: Tensor,
    like_x: Tensor,
    size: Sizes,
    stride: Sizes,
    padding: Padding,
    ceil_mode: bool,
    adaptive: bool,
    exclusive: bool,
    divisor: float | None,
) -> Tensor:
    windows = size, stride, padding, ceil_mode, adaptive
    return avg_pool_grad_op(grad, like_x, *windows, exclusive, divisor)


@avg_pool_grad_op.gradient("pooled")
def _(
    grad: Tensor,
    size: Sizes,
    stride: Sizes,
    padding: Padding,
    ceil_mode: bool,
    adaptive: bool,
    exclusive: bool,
    divisor: float | None,
) -> Tensor:
    return avg_pool(grad, size, stride, padding, ceil_mode, adaptive, exclusive, divisor)
