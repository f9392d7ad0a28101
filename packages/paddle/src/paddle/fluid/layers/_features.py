"""Layers that crop, rearrange or describe feature maps."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from paddle.fluid._adapting import as_sizes, layer
from paddle.fluid.layers._images import image_resize
from sampan.core import Tensor, ops
from sampan.core.arguments import IntsLike, require_choice, require_rank
from sampan.core.ops.sizes import positions, size_of
from sampan.inference.lod import with_lod
from sampan.nn import functional as F
from sampan.nn.functional.arguments import as_per_axis
from sampan.nn.functional.sequence import take_rows
from sampan.nn.ops.segment import sequence_offsets

__all__ = [
    "add_position_encoding",
    "crop",
    "crop_tensor",
    "fsp_matrix",
    "im2sequence",
    "image_resize_short",
    "interpolate",
    "pad_constant_like",
    "shuffle_channel",
    "similarity_focus",
    "space_to_depth",
]

interpolate = image_resize


@layer()
def crop_tensor(
    x: Tensor, shape: Any = None, offsets: Any = None, name: str | None = None
) -> Tensor:
    """Cut out a block of the sizes ``shape``, where -1 means up to the end."""
    return ops.crop(x, as_sizes(shape, x.ndim), as_sizes(offsets, x.ndim))


@layer()
def crop(x: Tensor, shape: Any = None, offsets: Any = None, name: str | None = None) -> Tensor:
    """Cut out a block of the sizes ``shape``, or of the shape of that tensor."""
    return ops.crop(
        x, ops.shape(shape) if isinstance(shape, Tensor) else shape, as_sizes(offsets, x.ndim)
    )


def image_resize_short(input: Tensor, out_short_len: int, resample: str = "BILINEAR") -> Tensor:
    """Resize so that the shorter side has a length."""
    if min(sides := input.shape[2:]) < 1:
        raise ValueError(f"image_resize_short: the height and width of {input.shape} are unknown.")
    sizes = [int(side * out_short_len / min(sides) + 0.5) for side in sides]
    return image_resize(input, sizes, resample=resample)


@layer()
def pad_constant_like(
    x: Tensor, y: Tensor, pad_value: float = 0.0, name: str | None = None
) -> Tensor:
    """Pad the end of each axis of ``y`` to the shape of ``x``."""
    padded, sizes = ops.full_like(x.detach(), pad_value, y.dtype), ops.shape(y)
    padded[tuple(slice(0, sizes[axis]) for axis in range(y.ndim))] = y
    return padded


@layer()
def shuffle_channel(x: Tensor, group: int, name: str | None = None) -> Tensor:
    """Interleave the channels of ``group`` groups."""
    return F.channel_shuffle(x, group)


@layer("fsp")
def fsp_matrix(x: Tensor, y: Tensor) -> Tensor:
    """Return the mean product over pixels of each channel of ``x`` with each of ``y``."""
    pixels = ops.prod(ops.shape(x)[2:]).astype(x.dtype)
    return ops.matmul(x.flatten(2), y.flatten(2), transpose_y=True) / pixels


@layer()
def add_position_encoding(
    input: Tensor, alpha: float, beta: float, name: str | None = None
) -> Tensor:
    """Return ``alpha * input`` plus ``beta`` times the sines and cosines of each position."""
    if input.ndim != 3 or input.shape[2] < 2 or input.shape[2] % 2:
        raise ValueError(
            f"add_position_encoding: input has shape {input.shape}, but must be a batch of "
            "sequences of an even, known width."
        )
    half = input.shape[2] // 2
    exponents = ops.arange(half, dtype=input.dtype) / (half - 1) if half > 1 else 1.0
    positions = ops.arange(ops.shape(input)[1]).astype(input.dtype)
    angles = positions.unsqueeze(1) / 10000.0**exponents
    return alpha * input + beta * ops.concat([ops.sin(angles), ops.cos(angles)], 1)


@layer()
def space_to_depth(x: Tensor, blocksize: int, name: str | None = None) -> Tensor:
    """Trade height and width for channels, in the order of YOLOv2's "reorg" layer."""
    require_rank("space_to_depth", x, [4])
    (_, channels, *sides), area = x.shape, blocksize**2
    if blocksize < 2 or channels % area or any(side > 0 and side % blocksize for side in sides):
        raise ValueError(
            f"space_to_depth: x has shape {x.shape} and blocksize is {blocksize}, but that must be "
            "over 1 and divide the height and width, and its square the channels."
        )
    count, height, width = (size_of(x, axis) for axis in (0, 2, 3))
    blocks = x.reshape([count, blocksize, blocksize, channels // area, height, width])
    shape = [count, channels * area, height // blocksize, width // blocksize]
    return blocks.transpose([0, 3, 4, 1, 5, 2]).reshape(shape)


@layer()
def im2sequence(
    input: Tensor,
    filter_size: IntsLike = 1,
    stride: IntsLike = 1,
    padding: Any = 0,
    input_image_size: Tensor | None = None,
    out_stride: IntsLike = 1,
    name: str | None = None,
) -> Tensor:
    """Return a sequence of each image's windows. ``padding`` is (top, left, bottom, right).

    With ``input_image_size``, an image ends at its row of that divided by ``out_stride``.
    """
    op = "im2sequence"
    require_rank(op, input, [4])
    window, steps = (
        as_per_axis(op, "filter_size", filter_size, 2),
        as_per_axis(op, "stride", stride, 2),
    )
    widths = [padding] * 4 if isinstance(padding, int) else [*padding, *padding][:4]
    rows = F.unfold(input, window, steps, widths).transpose([0, 2, 1])

    def windows(axis: int, size: Any) -> Any:
        return (size + widths[axis] + widths[axis + 2] - window[axis]) // steps[axis] + 1

    if input_image_size is None:
        return with_lod(rows.flatten(0, 1), [ops.arange(size_of(rows, 0) + 1) * size_of(rows, 1)])
    sizes, scales = (
        input_image_size.reshape([-1, 2]).astype("int64"),
        as_per_axis(op, "out_stride", out_stride, 2),
    )
    down, across = (windows(axis, -(-sizes[:, axis : axis + 1] // scales[axis])) for axis in (0, 1))
    places, whole = ops.arange(size_of(rows, 1)), windows(1, size_of(input, 3))
    is_kept = (places // whole < down) & (places % whole < across)
    kept = take_rows(rows.flatten(0, 1), ops.nonzero(is_kept.flatten()).flatten())
    return with_lod(kept, [sequence_offsets(is_kept.astype("int64").sum(1))])


@layer()
def similarity_focus(
    input: Tensor, axis: int, indexes: Sequence[int], name: str | None = None
) -> Tensor:
    """Mark, in each matrix at ``indexes`` of ``axis``, the largest elements that share no line.

    The result has the union of the marks all along ``axis`` (He and Lin, 2016).
    """
    require_rank("similarity_focus", input, [4])
    sides = [size for at, size in enumerate(input.shape) if at not in (0, axis)]
    if axis not in (1, 2, 3) or not isinstance(indexes, list) or not indexes or min(sides) < 0:
        raise ValueError(
            f"similarity_focus: axis is {axis!r}, indexes is {indexes!r} and input has shape "
            f"{input.shape}, but they must be 1, 2 or 3, a list of some, and known."
        )
    left = ops.moveaxis(
        ops.index_select(input.detach(), ops.assign(indexes).astype("int64"), axis), axis, 1
    )
    rows, columns, marks = positions(left, 2), positions(left, 3), ops.zeros_like(left, "bool")
    for _ in range(min(sides)):
        best = left.flatten(2).argmax(2).unsqueeze([2, 3])
        in_row, in_column = rows == best // sides[1], columns == best % sides[1]
        marks, left = marks | (in_row & in_column), ops.where(in_row | in_column, -math.inf, left)
    return marks.any(1).unsqueeze(axis).astype(input.dtype).expand_as(input)
