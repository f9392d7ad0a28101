"""Layers that crop, rearrange or describe feature maps."""

from __future__ import annotations

from typing import Any

from paddle.fluid._adapting import layer
from paddle.fluid.layers._images import image_resize
from sampan.core import Tensor, ops
from sampan.nn import functional as F

__all__ = [
    "add_position_encoding",
    "crop",
    "crop_tensor",
    "fsp_matrix",
    "image_resize_short",
    "interpolate",
    "pad_constant_like",
    "shuffle_channel",
]

interpolate = image_resize
crop_tensor = layer("crop_tensor")(ops.crop)


@layer()
def crop(x: Tensor, shape: Any = None, offsets: Any = None, name: str | None = None) -> Tensor:
    """Cut out a block of the sizes ``shape``, or of the shape of that tensor."""
    return ops.crop(x, ops.shape(shape) if isinstance(shape, Tensor) else shape, offsets)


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
