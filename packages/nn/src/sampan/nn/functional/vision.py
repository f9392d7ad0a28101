"""Resizes, samples and rearranges the pixels of images."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import TypeAlias

from sampan.core import Tensor, ops
from sampan.core.arguments import IntsLike, as_int, as_ints, as_number, require_choice, require_rank
from sampan.core.dispatch.shape_inference import UNKNOWN
from sampan.core.ops.copy import unaliased
from sampan.core.ops.indexing import put_at
from sampan.core.ops.nn.pool import avg_pool
from sampan.core.ops.nn.window import (
    to_channels_first,
    to_channels_last,
    window_counts,
    window_spans,
)
from sampan.core.ops.pad import pad_axes
from sampan.core.ops.sizes import scaled_size, size_of
from sampan.nn.functional.arguments import as_per_axis, is_channels_last
from sampan.nn.ops import grid_sample as grids
from sampan.nn.ops import interpolate as interpolation

__all__ = [
    "affine_grid",
    "channel_shuffle",
    "fold",
    "grid_sample",
    "interpolate",
    "pixel_shuffle",
    "pixel_unshuffle",
    "temporal_shift",
    "unfold",
    "upsample",
]

ScaleLike: TypeAlias = "float | Tensor | Sequence[float | Tensor]"

# Each of Paddle's modes, with the op's mode and the ranks that it takes.
_MODES = {
    "nearest": ("nearest", (3, 4, 5)),
    "linear": ("linear", (3,)),
    "bilinear": ("linear", (4,)),
    "trilinear": ("linear", (5,)),
    "bicubic": ("cubic", (4,)),
    "area": ("area", (3, 4, 5)),
}


def _as_scales(scale_factor: ScaleLike, rank: int) -> tuple[float, ...]:
    given = scale_factor.tolist() if hasattr(scale_factor, "tolist") else scale_factor
    listed = given if isinstance(given, (list, tuple)) else [given]
    scales = [float(as_number("interpolate", "scale_factor", each)) for each in listed]
    return tuple(scales * rank if len(scales) == 1 else scales)


def interpolate(
    x: Tensor,
    size: IntsLike | None = None,
    scale_factor: ScaleLike | None = None,
    mode: str = "nearest",
    align_corners: bool = False,
    align_mode: int = 0,
    data_format: str | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
    name: str | None = None,
) -> Tensor:
    """Resize the one to three spatial axes of ``x`` to ``size``, or by ``scale_factor``.

    Args:
        x: A batch of sequences, images or volumes.
        size: The new spatial sizes.
        scale_factor: In place of ``size``, one factor or one for each axis.
        mode: "nearest", "linear", "bilinear", "trilinear", "bicubic" or "area".
        align_corners: Whether the centers of the outer elements of input and output coincide, or
            else their outer edges.
        align_mode: For the linear modes, 1 only makes the first elements coincide.
        data_format: Such as "NHWC". By default the channels come first.
        recompute_scale_factor: Whether to take the ratios from the rounded sizes.
        antialias: True is not offered.

    >>> paddle.nn.functional.interpolate(paddle.to_tensor([[[[1.0, 2.0]]]]), size=[1, 4]).tolist()
    [[[[1.0, 1.0, 2.0, 2.0]]]]
    """
    mode = mode.lower()
    require_choice("interpolate", "mode", mode, _MODES)
    method, ranks = _MODES[mode]
    require_rank(f"interpolate in mode {mode!r}", x, ranks)
    if (size is None) == (scale_factor is None):
        raise ValueError("interpolate: exactly one of size and scale_factor must be given.")
    if align_mode not in (0, 1):
        raise ValueError(f"interpolate: align_mode is {align_mode!r}, but must be 0 or 1.")
    if align_corners and method == "nearest":
        raise ValueError(f"interpolate: align_corners cannot be set in mode {mode!r}.")
    if antialias:
        raise NotImplementedError("interpolate: antialias is not offered.")
    rank = x.ndim - 2
    is_last = is_channels_last("interpolate", data_format.upper(), rank) if data_format else False
    x = to_channels_first(x) if is_last else x

    scales = () if scale_factor is None else _as_scales(scale_factor, rank)
    if len(scales) == rank and (recompute_scale_factor or method == "area"):
        size = [scaled_size(x, axis, scale) for axis, scale in enumerate(scales, 2)]
        scales = ()
    sizes = () if size is None else as_ints("interpolate", "size", size)
    sizes *= rank if isinstance(size, int) else 1
    if method == "area" and len(sizes) == rank:
        resized = avg_pool(x, sizes, (), (), False, True, True, None)
    else:
        alignment = interpolation.alignment_of(method, align_corners, align_mode)
        resized = interpolation.interpolate(x, sizes, scales, method, alignment)
    return to_channels_last(resized) if is_last else resized


def upsample(
    x: Tensor,
    size: IntsLike | None = None,
    scale_factor: ScaleLike | None = None,
    mode: str = "nearest",
    align_corners: bool = False,
    align_mode: int = 0,
    data_format: str | None = None,
    name: str | None = None,
) -> Tensor:
    """Resize ``x`` as `interpolate` does."""
    return interpolate(x, size, scale_factor, mode, align_corners, align_mode, data_format)


def grid_sample(
    x: Tensor,
    grid: Tensor,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool = True,
    name: str | None = None,
) -> Tensor:
    """Return ``x`` at the places in ``grid``, whose last axis is (x, y) or (x, y, z) in [-1, 1].

    ``mode`` is "bilinear" or "nearest". Outside ``x`` there are "zeros", its "border", or its
    "reflection".
    """
    return grids.grid_sample(x, grid, mode, padding_mode, align_corners)


def affine_grid(
    theta: Tensor, out_shape: IntsLike, align_corners: bool = True, name: str | None = None
) -> Tensor:
    """Return the grids with which `grid_sample` applies the affine maps ``theta``."""
    if not isinstance(out_shape, (Tensor, list, tuple)):
        raise TypeError(f"affine_grid: out_shape is {out_shape!r}, but must list sizes.")
    return grids.affine_grid(theta, list(out_shape)[2:], align_corners)


def _to_nchw(op: str, x: Tensor, data_format: str) -> Tensor:
    require_rank(op, x, [4])
    return to_channels_first(x) if is_channels_last(op, data_format, 2) else x


def _from_nchw(y: Tensor, x: Tensor, data_format: str) -> Tensor:
    return unaliased(y if data_format == "NCHW" else to_channels_last(y), x)


def _factor(op: str, name: str, value: int, x: Tensor, axes: list[int], power: int = 1) -> int:
    factor = as_int(op, name, value)
    if factor < 1 or any(x.shape[at] != UNKNOWN and x.shape[at] % factor**power for at in axes):
        raise ValueError(
            f"{op}: {name} is {factor}, but {'its square' if power > 1 else 'it'} must be positive "
            f"and divide the sizes {[x.shape[at] for at in axes]}."
        )
    return factor


def pixel_shuffle(
    x: Tensor, upscale_factor: int, data_format: str = "NCHW", name: str | None = None
) -> Tensor:
    """Spread each group of ``upscale_factor ** 2`` channels over a square of pixels."""
    x = _to_nchw("pixel_shuffle", x, data_format)
    r = _factor("pixel_shuffle", "upscale_factor", upscale_factor, x, [1], 2)
    y = ops.unflatten(x, 1, [-1, r, r]).transpose([0, 1, 4, 2, 5, 3])
    return _from_nchw(y.flatten(4).flatten(2, 3), x, data_format)


def pixel_unshuffle(
    x: Tensor, downscale_factor: int, data_format: str = "NCHW", name: str | None = None
) -> Tensor:
    """Undo `pixel_shuffle`."""
    x = _to_nchw("pixel_unshuffle", x, data_format)
    r = _factor("pixel_unshuffle", "downscale_factor", downscale_factor, x, [2, 3])
    y = ops.unflatten(ops.unflatten(x, 3, [-1, r]), 2, [-1, r])
    return _from_nchw(y.transpose([0, 1, 3, 5, 2, 4]).flatten(1, 3), x, data_format)


def channel_shuffle(
    x: Tensor, groups: int, data_format: str = "NCHW", name: str | None = None
) -> Tensor:
    """Interleave the channels of ``groups`` equal groups."""
    x = _to_nchw("channel_shuffle", x, data_format)
    count = _factor("channel_shuffle", "groups", groups, x, [1])
    return _from_nchw(ops.unflatten(x, 1, [count, -1]).swapaxes(1, 2).flatten(1, 2), x, data_format)


def temporal_shift(
    x: Tensor,
    seg_num: int,
    shift_ratio: float = 0.25,
    name: str | None = None,
    data_format: str = "NCHW",
) -> Tensor:
    """In clips of ``seg_num`` frames, delay a share of the channels by one, and advance another."""
    x = _to_nchw("temporal_shift", x, data_format)
    clips = ops.unflatten(x, 0, [-1, _factor("temporal_shift", "seg_num", seg_num, x, [0])])
    first, second = (scaled_size(x, 1, shift_ratio * n) for n in (1, 2))
    padded = pad_axes(clips, [(0, 0), (1, 1), (0, 0), (0, 0), (0, 0)])
    parts = padded[:, :-2, :first], padded[:, 2:, first:second], clips[:, :, second:]
    return _from_nchw(ops.concat(parts, 2).flatten(0, 1), x, data_format)


def _pads(op: str, paddings: IntsLike) -> list[tuple[int, int]]:
    amounts = as_ints(op, "paddings", paddings)
    if len(amounts) not in (1, 2, 4) or min(amounts) < 0:
        raise ValueError(f"{op}: paddings is {paddings}, but must be 1, 2 or 4 amounts, from 0 up.")
    top, left, bottom, right = amounts * (4 // len(amounts))
    return [(0, 0), (0, 0), (top, bottom), (left, right)]


def im2col(op: str, x: Tensor, size: IntsLike, stride: IntsLike, dilation: IntsLike) -> Tensor:
    """Return each window's elements, as ``[batch, channels, taps, rows, columns]``."""
    names = {"kernel_sizes": size, "strides": stride, "dilations": dilation}
    kernel, steps, gaps = (as_per_axis(op, name, value, 2) for name, value in names.items())
    window_counts(x._dims[2:], window_spans(kernel, gaps), steps, (0,) * 4)
    ranges = [
        [slice(at * gap, (at + 1 - count) * gap or None, step) for at in range(count)]
        for count, step, gap in zip(kernel, steps, gaps, strict=True)
    ]
    return ops.stack([x[:, :, rows, columns] for rows, columns in itertools.product(*ranges)], 2)


def unfold(
    x: Tensor,
    kernel_sizes: IntsLike,
    strides: IntsLike = 1,
    paddings: IntsLike = 0,
    dilations: IntsLike = 1,
    name: str | None = None,
) -> Tensor:
    """Return a column for each window: ``[batch, channels * taps, windows]``."""
    require_rank("unfold", x, [4])
    padded = pad_axes(x, _pads("unfold", paddings))
    return im2col("unfold", padded, kernel_sizes, strides, dilations).flatten(3).flatten(1, 2)


def fold(
    x: Tensor,
    output_sizes: IntsLike,
    kernel_sizes: IntsLike,
    strides: IntsLike = 1,
    paddings: IntsLike = 0,
    dilations: IntsLike = 1,
    name: str | None = None,
) -> Tensor:
    """Add the columns that `unfold` makes back into an image of ``output_sizes``."""
    require_rank("fold", x, [3])
    (top, bottom), (left, right) = _pads("fold", paddings)[2:]
    height, width = as_per_axis("fold", "output_sizes", output_sizes, 2)
    sides = [height + top + bottom, width + left + right]
    places = ops.arange(sides[0] * sides[1]).reshape([1, 1, *sides])
    taps = im2col("fold", places, kernel_sizes, strides, dilations).flatten(3)[0, 0]
    if x.shape[1] % taps.shape[0] or x.shape[2] not in (UNKNOWN, taps.shape[1]):
        raise ValueError(
            f"fold: x has shape {x.shape}, but must be [batch, channels * {taps.shape[0]}, "
            f"{taps.shape[1]}] for these windows."
        )
    columns = ops.unflatten(x, 1, [-1, taps.shape[0]])
    blank = ops.zeros([size_of(x, 0), size_of(columns, 1), sides[0] * sides[1]], x.dtype)
    summed = ops.unflatten(put_at(blank, [taps], columns, (2,), True), 2, sides)
    return summed[:, :, top : top + height, left : left + width]
