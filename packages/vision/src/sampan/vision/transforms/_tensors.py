"""Resampling of tensors, with ops that have gradients and run on any device."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from sampan.core import Tensor, ops, to_tensor
from sampan.nn.functional.vision import grid_sample, interpolate
from sampan.vision.transforms import _matrices
from sampan.vision.transforms._image_types import Fill, choose_interpolation, image_size


def _batched(img: Tensor) -> Tensor:
    planes = img.reshape([1, -1, *image_size(img)])
    return planes if img.dtype.is_floating_point else planes.astype("float64")


def _unbatched(planes: Tensor, img: Tensor) -> Tensor:
    return planes.reshape([*img.shape[:-2], *planes.shape[-2:]]).astype(img.dtype)


def resize(img: Tensor, size: tuple[int, int], interpolation: str) -> Tensor:
    """Resize to a height and a width."""
    planes = interpolate(_batched(img), list(size), mode=interpolation)
    return _unbatched(planes.clip(0, 255) if img.dtype.label == "uint8" else planes, img)


def warp(
    img: Tensor, inverse: Any, interpolation: str, fill: Fill, size: tuple[int, int] | None = None
) -> Tensor:
    """Give each pixel the value at the place that ``inverse`` maps it to."""
    mode = choose_interpolation({"nearest": "nearest", "bilinear": "bilinear"}, interpolation)
    rows, columns = np.indices(size or image_size(img)) + 0.5
    sources = np.stack([columns, rows, np.ones_like(rows)], -1) @ inverse.T
    shares = sources[..., :2] / sources[..., 2:] / image_size(img)[::-1]
    planes = _batched(img)
    grid = to_tensor(2 * shares[None] - 1, planes.dtype, img.place)
    warped, covered = (
        grid_sample(x, grid, mode, "zeros", False) for x in (planes, ops.ones_like(planes[:, :1]))
    )
    filling = to_tensor(np.reshape(fill, (-1, 1, 1)), planes.dtype, img.place)
    return _unbatched(warped * covered + (1 - covered) * filling, img)


def rotate(
    img: Tensor,
    angle: float,
    interpolation: str,
    expand: bool,
    center: Sequence[float] | None,
    fill: Fill,
) -> Tensor:
    """Rotate counterclockwise."""
    height, width = size = image_size(img)
    middle = (width / 2, height / 2) if center is None else center
    inverse = _matrices.about(middle, _matrices.rotation(angle))
    if expand:
        size = _matrices.bounds(_matrices.translation(-width / 2, -height / 2) @ inverse, *size)
        inverse = inverse @ _matrices.translation((width - size[1]) / 2, (height - size[0]) / 2)
    return warp(img, inverse, interpolation, fill, size)
