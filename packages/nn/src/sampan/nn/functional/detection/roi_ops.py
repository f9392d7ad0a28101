"""The ops behind RoIAlign, RoIPool and PSRoIPool. A box is ``[left, top, right, bottom]``."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

from sampan.core.dispatch.op import Array, Xp, op
from sampan.core.dispatch.shape_inference import (
    FLOATING,
    Spec,
    any_below,
    is_divisible,
    require_kind,
    shapes_match,
)
from sampan.core.dtypes import DType
from sampan.core.tensor import Tensor
from sampan.nn.ops.segment import checked_lengths, count_sequences

__all__: list[str] = []

Size = tuple[int, ...]


def _infer(x: Spec, boxes: Spec, offsets: Spec, size: Size, *_: Any) -> Spec:
    require_kind(FLOATING, x=x, boxes=boxes)
    images = count_sequences(offsets, boxes)
    if not (shapes_match(x.shape, [images, -1, -1, -1]) and shapes_match(boxes.shape, [-1, 4])):
        raise ValueError(
            f"x has shape {x.shape} and boxes has shape {boxes.shape}, but they must be "
            f"[{images}, channels, height, width] and [count, 4]."
        )
    if len(size) != 2 or any_below(size, 1):
        raise ValueError(f"the output's size is {list(size)}, but must be two positive numbers.")
    return Spec([boxes.shape[0], x.shape[1], *size], x.dtype)


def _each_box(xp: Xp, boxes: Array, offsets: Array, scale: float) -> Iterator[tuple[int, Any]]:
    if not (abs(boxes * scale) < 1 << 20).all():
        raise ValueError("the boxes must be finite, and within a million pixels.")
    lengths = checked_lengths(xp, offsets, len(boxes))
    return zip(
        xp.arange(len(lengths)).repeat(lengths).tolist(), (boxes * scale).tolist(), strict=True
    )


def _bin_weights(
    xp: Xp, start: float, side: float, bins: int, samples: int, pixels: int
) -> tuple[slice, Array]:
    """Return the pixels of one axis that a box touches, and each bin's weight for each of them."""
    count = samples if samples > 0 else math.ceil(side / bins)
    if count <= 0:
        return slice(0, 0), xp.zeros((bins, 0))
    places = start + (xp.arange(bins * count) + 0.5) * side / (bins * count)
    is_inside, places = (places >= -1) & (places <= pixels), places.clip(0, pixels - 1)
    touched = slice(int(places.min()), min(int(places.max()) + 2, pixels))
    weights = (1 - abs(places[:, None] - xp.arange(touched.start, touched.stop))).clip(0)
    return touched, (weights * is_inside[:, None]).reshape(bins, count, -1).mean(1)


def _samplers(
    xp: Xp,
    x: Array,
    boxes: Array,
    offsets: Array,
    size: Size,
    scale: float,
    samples: int,
    aligned: bool,
) -> Iterator[tuple[Any, Array, Array]]:
    """Yield each box's part of the images, and the matrices that pool its rows and its columns."""
    for image, box in _each_box(xp, boxes, offsets, scale):
        (rows, row_weights), (columns, column_weights) = (
            _bin_weights(
                xp, a - aligned / 2, b - a if aligned else max(b - a, 1), n, samples, pixels
            )
            for a, b, n, pixels in zip(box[1::-1], box[:1:-1], size, x.shape[2:], strict=True)
        )
        yield (
            (image, slice(None), rows, columns),
            row_weights.astype(x.dtype),
            column_weights.astype(x.dtype),
        )


@op(infer=_infer, constants=["boxes"])
def roi_align(
    xp: Xp,
    x: Array,
    boxes: Array,
    offsets: Array,
    size: Size,
    scale: float,
    samples: int,
    aligned: bool,
) -> Array:
    """Average ``samples`` squared bilinear samples in each bin, or about one for each pixel.

    ``offsets`` divide the boxes among the images.
    """
    pooled = xp.zeros((len(boxes), x.shape[1], *size), x.dtype)
    found = _samplers(xp, x, boxes, offsets, size, scale, samples, aligned)
    for at, (part, row_weights, column_weights) in enumerate(found):
        pooled[at] = row_weights @ x[part] @ column_weights.T
    return pooled


@op(infer=lambda grad, like, *_: Spec(like.shape, grad.dtype), constants=["like", "boxes"])
def roi_align_grad_op(
    xp: Xp,
    dy: Array,
    like: Array,
    boxes: Array,
    offsets: Array,
    scale: float,
    samples: int,
    aligned: bool,
) -> Array:
    dx = xp.zeros(like.shape, dy.dtype)
    found = _samplers(xp, dx, boxes, offsets, dy.shape[2:], scale, samples, aligned)
    for at, (part, row_weights, column_weights) in enumerate(found):
        dx[part] += row_weights.T @ dy[at] @ column_weights
    return dx


@roi_align.gradient("x")
def _(
    grad: Tensor,
    like_x: Tensor,
    boxes: Tensor,
    offsets: Tensor,
    scale: float,
    samples: int,
    aligned: bool,
) -> Tensor:
    return roi_align_grad_op(grad, like_x, boxes, offsets, scale, samples, aligned)


@roi_align_grad_op.gradient("dy")
def _(
    grad: Tensor,
    like_dy: Tensor,
    boxes: Tensor,
    offsets: Tensor,
    scale: float,
    samples: int,
    aligned: bool,
) -> Tensor:
    return roi_align(grad, boxes, offsets, like_dy._shape[2:], scale, samples, aligned)


@op(infer=lambda *given: Spec(_infer(*given).shape, DType.INT64), constants=["x", "boxes"])
def roi_argmax(xp: Xp, x: Array, boxes: Array, offsets: Array, size: Size, scale: float) -> Array:
    """Return where in ``x``, flattened, each bin of whole pixels peaks, or -1 if it is empty."""
    found, places = xp.full((len(boxes), x.shape[1], *size), -1), xp.arange(x.size).reshape(x.shape)
    for at, (image, box) in enumerate(_each_box(xp, boxes, offsets, scale)):
        left, top, right, bottom = (int(math.copysign(abs(n) + 0.5, n)) for n in box)
        rows, columns = (
            [slice(max(a + i * side // n, 0), max(a - (i + 1) * -side // n, 0)) for i in range(n)]
            for a, b, n in ((top, bottom, size[0]), (left, right, size[1]))
            for side in [max(b - a + 1, 1)]
        )
        for i, j in xp.ndindex(*size):
            if (part := x[image, :, rows[i], columns[j]]).size:
                best = part.reshape(len(part), -1).argmax(1)
                own = places[image, :, rows[i], columns[j]].reshape(len(part), -1)
                found[at, :, i, j] = own[xp.arange(len(part)), best]
    return found


def _infer_position_sensitive(x: Spec, boxes: Spec, offsets: Spec, size: Size, *_: Any) -> Spec:
    count, channels = _infer(x, boxes, offsets, size).shape[:2]
    if not is_divisible(channels, bins := math.prod(size)):
        raise ValueError(f"x has {channels} channels, which the {bins} bins must share equally.")
    return Spec([count, channels // bins, *size], x.dtype)


def _bin_means(
    xp: Xp, x: Array, boxes: Array, offsets: Array, size: Size, scale: float
) -> Iterator[tuple[Any, Array]]:
    """Yield each box's part of the images, and its bins' weights, ``[*size, rows, columns]``."""
    corners = xp.trunc(boxes + xp.copysign(0.5, boxes)).astype(x.dtype)
    corners[:, 2:] += 1
    for image, box in _each_box(xp, corners, offsets, scale):
        parts, weights = [], []
        for a, b, bins, pixels in zip(box[1::-1], box[:1:-1], size, x.shape[2:], strict=True):
            # An edge can fall on a pixel's, so it is rounded in the tensor's precision.
            start, stop = xp.asarray([a, b], x.dtype)
            step = xp.maximum(stop - start, 0.1) / bins
            edges = (xp.arange(bins + 1, dtype=x.dtype) * step + start).clip(0, pixels)[:, None]
            parts.append(slice(int(edges[0, 0]), math.ceil(float(edges[-1, 0]))))
            places = xp.arange(parts[-1].start, parts[-1].stop)
            is_in = (places >= xp.floor(edges[:-1])) & (places < xp.ceil(edges[1:]))
            weights.append((is_in / is_in.sum(1, keepdims=True).clip(1)).astype(x.dtype))
        yield (image, slice(None), *parts), weights[0][:, None, :, None] * weights[1][:, None]


@op(infer=_infer_position_sensitive, constants=["boxes"])
def psroi_pool(xp: Xp, x: Array, boxes: Array, offsets: Array, size: Size, scale: float) -> Array:
    """Average the whole pixels of each bin. The channels of ``x`` are ``[results, *size]``."""
    pooled = xp.zeros((len(boxes), x.shape[1] // math.prod(size), *size), x.dtype)
    for at, (part, weights) in enumerate(_bin_means(xp, x, boxes, offsets, size, scale)):
        own = x[part].reshape(pooled.shape[1], *weights.shape)
        pooled[at] = xp.einsum("cijhw,ijhw->cij", own, weights)
    return pooled


@op(infer=lambda grad, like, *_: Spec(like.shape, grad.dtype), constants=["like", "boxes"])
def psroi_pool_grad_op(
    xp: Xp, dy: Array, like: Array, boxes: Array, offsets: Array, scale: float
) -> Array:
    dx = xp.zeros(like.shape, dy.dtype)
    for at, (part, weights) in enumerate(_bin_means(xp, dx, boxes, offsets, dy.shape[2:], scale)):
        dx[part] += (dy[at, ..., None, None] * weights).reshape(dx[part].shape)
    return dx


@psroi_pool.gradient("x")
def _(grad: Tensor, like_x: Tensor, boxes: Tensor, offsets: Tensor, scale: float) -> Tensor:
    return psroi_pool_grad_op(grad, like_x, boxes, offsets, scale)


@psroi_pool_grad_op.gradient("dy")
def _(grad: Tensor, like_dy: Tensor, boxes: Tensor, offsets: Tensor, scale: float) -> Tensor:
    return psroi_pool(grad, boxes, offsets, like_dy._shape[2:], scale)
