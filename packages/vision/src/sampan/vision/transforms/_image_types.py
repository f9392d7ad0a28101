"""Lets one function on arrays serve all three types of image.

A tensor stays one, so such a function uses what arrays and tensors share.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from PIL import Image

from sampan.core import Tensor

Fill = float | Sequence[float]
_T = TypeVar("_T")


def choose_interpolation(known: Mapping[str, _T], interpolation: str) -> _T:
    """Return what a type of image has for an interpolation."""
    if interpolation not in known:
        raise ValueError(
            f"The interpolation is {interpolation!r}, but for this type of image must be one of "
            f"{list(known)}."
        )
    return known[interpolation]


def to_hwc(img: Any) -> Any:
    """Return an image as ``[height, width, channels]``, which may share its memory."""
    if not isinstance(img, (Image.Image, np.ndarray, Tensor)) or getattr(img, "ndim", 2) not in (
        2,
        3,
    ):
        found = f"shape {list(img.shape)}" if hasattr(img, "shape") else type(img).__name__
        raise TypeError(
            f"Expected a Pillow image, or an array or a tensor of 2 or 3 axes, not {found}."
        )
    array: Any = img if isinstance(img, Tensor) else np.asarray(img)
    return (
        array[..., None]
        if array.ndim == 2
        else array.transpose([1, 2, 0])
        if isinstance(img, Tensor)
        else array
    )


def from_hwc(array: Any, img: Any) -> Any:
    """Return what `to_hwc` gave, after any change, in the form and the dtype of ``img``."""
    if isinstance(array, Tensor):
        planes = array.transpose([2, 0, 1]) if img.ndim == 3 else array[..., 0]
        return planes.astype(img.dtype).clone()
    dtype = to_hwc(img).dtype
    if dtype.kind in "iu" and array.dtype.kind == "f":
        array = array.round().clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
    array = array.astype(dtype, order="C")
    if isinstance(img, np.ndarray):
        return array[..., 0] if img.ndim == 2 and array.shape[2] == 1 else array
    # Cutting the image to size keeps its mode, its palette and its transparency.
    image = img.crop((0, 0, array.shape[1], array.shape[0]))
    image.frombytes(np.packbits(array, 1).tobytes() if img.mode == "1" else array.tobytes())
    return image


def image_size(img: Any) -> tuple[int, int]:
    """Return the height and the width."""
    height, width = img.size[::-1] if isinstance(img, Image.Image) else to_hwc(img).shape[:2]
    return height, width


def pair(size: Any) -> tuple[int, int]:
    """Return a height and a width, given them or one number for both."""
    height, width = (size, size) if np.ndim(size) == 0 else size
    return int(height), int(width)
