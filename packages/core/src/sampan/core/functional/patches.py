"""Moves the elements of images between space, channels and time."""

from __future__ import annotations

import itertools

from sampan.core import Tensor, ops
from sampan.core.arguments import IntsLike, as_int, as_ints
from sampan.core.functional._checks import require_rank
from sampan.core.inference import UNKNOWN
from sampan.core.ops.copying import standalone
from sampan.core.ops.indexing import put_at
from sampan.core.ops.padding import pad_axes
from sampan.core.ops.sizes import scaled_size, size_of
from sampan.core.ops.windows import (
    as_per_axis,
    is_channels_last,
    to_channels_first,
    to_channels_last,
    window_counts,
    window_spans,
)

__all__ = [
    "channel_shuffle",
    "fold",
    "pixel_shuffle",
    "pixel_unshuffle",
    "temporal_shift",
    "unfold",
]


def _first(op: str, x: Tensor, data_format: str) -> Tensor:
    require_rank(op, x, [4])
    return to_channels_first(x) if is_channels_last(op, data_format, 2) else x


def _back(y: Tensor, x: Tensor, data_format: str) -> Tensor:
    return standalone(y if data_format == "NCHW" else to_channels_last(y), x)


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
    x = _first("pixel_shuffle", x, data_format)
    r = _factor("pixel_shuffle", "upscale_factor", upscale_factor, x, [1], 2)
    y = ops.unflatten(x, 1, [-1, r, r]).transpose([0, 1, 4, 2, 5, 3])
    return _back(y.flatten(4).flatten(2, 3), x, data_format)


def pixel_unshuffle(
    x: Tensor, downscale_factor: int, data_format: str = "NCHW", name: str | None = None
) -> Tensor:
    """Undo `pixel_shuffle`."""
    x = _first("pixel_unshuffle", x, data_format)
    r = _factor("pixel_unshuffle", "downscale_factor", downscale_factor, x, [2, 3])
    y = ops.unflatten(ops.unflatten(x, 3, [-1, r]), 2, [-1, r])
    return _back(y.transpose([0, 1, 3, 5, 2, 4]).flatten(1, 3), x, data_format)


def channel_shuffle(
    x: Tensor, groups: int, data_format: str = "NCHW", name: str | None = None
) -> Tensor:
    """Interleave the channels of ``groups`` equal groups."""
    x = _first("channel_shuffle", x, data_format)
    count = _factor("channel_shuffle", "groups", groups, x, [1])
    return _back(ops.unflatten(x, 1, [count, -1]).swapaxes(1, 2).flatten(1, 2), x, data_format)


def temporal_shift(
    x: Tensor,
    seg_num: int,
    shift_ratio: float = 0.25,
    name: str | None = None,
    data_format: str = "NCHW",
) -> Tensor:
    """In clips of ``seg_num`` frames, delay a share of the channels by one, and advance another."""
    x = _first("temporal_shift", x, data_format)
    clips = ops.unflatten(x, 0, [-1, _factor("temporal_shift", "seg_num", seg_num, x, [0])])
    first, second = (scaled_size(x, 1, shift_ratio * n) for n in (1, 2))
    padded = pad_axes(clips, [(0, 0), (1, 1), (0, 0), (0, 0), (0, 0)])
    parts = padded[:, :-2, :first], padded[:, 2:, first:second], clips[:, :, second:]
    return _back(ops.concat(parts, 2).flatten(0, 1), x, data_format)


def _pads(op: str, paddings: IntsLike) -> list[tuple[int, int]]:
    amounts = as_ints(op, "paddings", paddings)
    if len(amounts) not in (1, 2, 4) or min(amounts) < 0:
        raise ValueError(f"{op}: paddings is {paddings}, but must be 1, 2 or 4 amounts, from 0 up.")
    top, left, bottom, right = amounts * (4 // len(amounts))
    return [(0, 0), (0, 0), (top, bottom), (left, right)]


def windows_of(op: str, x: Tensor, size: IntsLike, stride: IntsLike, dilation: IntsLike) -> Tensor:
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
    return windows_of("unfold", padded, kernel_sizes, strides, dilations).flatten(3).flatten(1, 2)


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
    taps = windows_of("fold", places, kernel_sizes, strides, dilations).flatten(3)[0, 0]
    if x.shape[1] % taps.shape[0] or x.shape[2] not in (UNKNOWN, taps.shape[1]):
        raise ValueError(
            f"fold: x has shape {x.shape}, but must be [batch, channels * {taps.shape[0]}, "
            f"{taps.shape[1]}] for these windows."
        )
    columns = ops.unflatten(x, 1, [-1, taps.shape[0]])
    blank = ops.zeros([size_of(x, 0), columns.shape[1], sides[0] * sides[1]], x.dtype)
    summed = ops.unflatten(put_at(blank, [taps], columns, (2,), True), 2, sides)
    return summed[:, :, top : top + height, left : left + width]
