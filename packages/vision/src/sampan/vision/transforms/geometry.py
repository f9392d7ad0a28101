"""Functions that move pixels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from sampan import core
from sampan.core import ops
from sampan.vision.transforms import _arrays, _matrices, _pillow, _tensors
from sampan.vision.transforms._image_types import Fill, from_hwc, image_size, pair, to_hwc

__all__ = [
    "affine",
    "center_crop",
    "crop",
    "erase",
    "hflip",
    "pad",
    "perspective",
    "resize",
    "rotate",
    "vflip",
]


def _backend(img: Any) -> Any:
    """Return the module that resamples this type of image."""
    if isinstance(img, Image.Image):
        return _pillow
    to_hwc(img)
    return _tensors if isinstance(img, core.Tensor) else _arrays


def resize(img: Any, size: int | Sequence[int], interpolation: str = "bilinear") -> Any:
    """Resize to a height and a width, or so that the shorter side has ``size`` pixels.

    Only a Pillow image is smoothed when it shrinks.
    """
    old = image_size(img)
    new = pair([size * n // min(old) for n in old] if isinstance(size, int) else size)
    return _backend(img).resize(img, new, interpolation)


def crop(img: Any, top: int, left: int, height: int, width: int) -> Any:
    """Cut out a rectangle."""
    if isinstance(img, Image.Image):
        return img.crop((left, top, left + width, top + height))
    return from_hwc(to_hwc(img)[max(top, 0) : top + height, max(left, 0) : left + width], img)


def center_crop(img: Any, output_size: int | Sequence[int]) -> Any:
    """Cut out the middle."""
    size = pair(output_size)
    top, left = (round((old - new) / 2) for old, new in zip(image_size(img), size, strict=True))
    return crop(img, top, left, *size)


def hflip(img: Any) -> Any:
    """Swap left and right."""
    if isinstance(img, Image.Image):
        return img.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    return from_hwc(to_hwc(img)[:, ::-1], img)


def vflip(img: Any) -> Any:
    """Swap top and bottom."""
    if isinstance(img, Image.Image):
        return img.transpose(Image.Transpose.FLIP_TOP_BOTTOM)
    return from_hwc(to_hwc(img)[::-1], img)


def pad(
    img: Any, padding: int | Sequence[int], fill: Fill = 0, padding_mode: str = "constant"
) -> Any:
    """Add pixels on all sides, across and down, or at the left, top, right and bottom.

    One number fills every channel of a tensor, but as in Pillow and OpenCV the first of others.
    """
    amounts = np.ravel(padding).tolist()
    if len(amounts) not in (1, 2, 4) or padding_mode not in (
        "constant",
        "edge",
        "reflect",
        "symmetric",
    ):
        raise ValueError(
            f"pad: padding is {padding} and padding_mode is {padding_mode!r}, but they must be "
            "1, 2 or 4 amounts, and 'constant', 'edge', 'reflect' or 'symmetric'."
        )
    left, top, right, bottom = margins = amounts * (4 // len(amounts))
    if isinstance(img, Image.Image) and padding_mode == "constant":
        return _pillow.pad(img, margins, fill)
    height, width, channels = (array := to_hwc(img)).shape
    widths = [(top, bottom), (left, right)]
    if isinstance(img, core.Tensor):
        # Each pixel is looked up by its number, which counts from 1 so that 0 is the fill.
        numbers = np.pad(np.arange(height * width).reshape(height, width) + 1, widths, padding_mode)  # type: ignore[call-overload]
        filling = core.to_tensor(np.broadcast_to(fill, (1, channels)), img.dtype, img.place)
        table = ops.concat([filling, array.reshape([-1, channels])])
        return from_hwc(table[core.to_tensor(numbers, "int64", img.place)], img)
    padded = np.pad(array, [*widths, (0, 0)], padding_mode)  # type: ignore[call-overload]
    if padding_mode == "constant":
        padded[:] = [*np.ravel(fill), *[0] * channels][:channels]
        padded[top : top + height, left : left + width] = array
    return from_hwc(padded, img)


def erase(img: Any, i: int, j: int, h: int, w: int, v: Any, inplace: bool = False) -> Any:
    """Fill the rectangle at row ``i`` and column ``j`` with ``v``."""
    if isinstance(img, core.Tensor):
        result = img if inplace else img.clone()
        result[..., i : i + h, j : j + w] = v
        return result
    is_edited = inplace and isinstance(img, np.ndarray)
    array = to_hwc(img) if is_edited else to_hwc(img).copy()
    array[i : i + h, j : j + w] = v
    return img if is_edited else from_hwc(array, img)


def affine(
    img: Any,
    angle: float,
    translate: Sequence[float],
    scale: float,
    shear: float | Sequence[float],
    interpolation: str = "nearest",
    fill: Fill = 0,
    center: Sequence[float] | None = None,
) -> Any:
    """Shear, turn clockwise and scale about ``center``, and then move. Angles are in degrees."""
    height, width = image_size(img)
    linear = _matrices.rotation(angle) @ _matrices.shearing(shear) @ np.diag([scale, scale, 1])
    middle = (width / 2, height / 2) if center is None else center
    forward = _matrices.translation(*translate) @ _matrices.about(middle, linear)
    return _backend(img).warp(img, np.linalg.inv(forward), interpolation, fill)


def rotate(
    img: Any,
    angle: float,
    interpolation: str = "nearest",
    expand: bool = False,
    center: Sequence[float] | None = None,
    fill: Fill = 0,
) -> Any:
    """Rotate counterclockwise by ``angle`` degrees. With ``expand``, the result holds all of it."""
    return _backend(img).rotate(img, angle, interpolation, expand, center, fill)


def perspective(
    img: Any,
    startpoints: Sequence[Sequence[float]],
    endpoints: Sequence[Sequence[float]],
    interpolation: str = "nearest",
    fill: Fill = 0,
) -> Any:
    """Move four points of the image to four others."""
    inverse = _matrices.homography(endpoints, startpoints)
    return _backend(img).warp(img, inverse, interpolation, fill)
