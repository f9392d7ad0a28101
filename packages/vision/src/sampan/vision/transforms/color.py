"""Functions that change the values of pixels."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from PIL import Image

from sampan import core
from sampan.core.dtypes import iinfo
from sampan.vision.transforms import _arrays, _pillow
from sampan.vision.transforms._image_types import from_hwc, to_hwc

__all__ = [
    "adjust_brightness",
    "adjust_contrast",
    "adjust_hue",
    "adjust_saturation",
    "normalize",
    "to_grayscale",
    "to_tensor",
]

# The shares of red, green and blue in brightness, from ITU-R BT.601.
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_CONTRAST_PIVOT = 74


def _is_channels_first(data_format: str) -> bool:
    if data_format not in ("CHW", "HWC"):
        raise ValueError(f"data_format is {data_format!r}, but must be 'CHW' or 'HWC'.")
    return data_format == "CHW"


def to_tensor(pic: Any, data_format: str = "CHW") -> core.Tensor:
    """Return an image as a tensor. Bits and bytes become float32 from 0 to 1."""
    array = to_hwc(pic).transpose([2, 0, 1]) if _is_channels_first(data_format) else to_hwc(pic)
    if isinstance(array, core.Tensor):
        return array.clone()
    if array.dtype.name in ("bool", "uint8"):
        return core.to_tensor(array / np.float32(1 if array.dtype == bool else 255))
    # A tensor has no wider unsigned type, and the name uint16 would mean bfloat16.
    signed = np.promote_types(array.dtype, np.int8) if array.dtype.kind == "u" else array.dtype
    return core.to_tensor(array.astype(signed.newbyteorder("=")))


def normalize(
    img: Any,
    mean: float | Sequence[float],
    std: float | Sequence[float],
    data_format: str = "CHW",
    to_rgb: bool = False,
) -> Any:
    """Return ``(img - mean) / std`` by channel, as a tensor for one and otherwise as an array."""
    shape = (-1, 1, 1) if _is_channels_first(data_format) else (1, 1, -1)
    shift, scale = (np.asarray(each, np.float32).reshape(shape) for each in (mean, std))
    if isinstance(img, core.Tensor):
        return (img - shift) / scale
    array = np.asarray(img)
    array = array if array.dtype == np.float64 else array.astype(np.float32)
    return ((array[..., ::-1] if to_rgb else array) - shift) / scale


def _floats(img: Any) -> Any:
    array = to_hwc(img)
    is_floating = isinstance(array, core.Tensor) and array.dtype.is_floating_point
    return array if is_floating else array.astype("float32")


def _constant_like(values: Any, array: Any) -> Any:
    """Return constants in a form that combines with ``array``."""
    if isinstance(array, core.Tensor):
        return core.to_tensor(values, array.dtype, array.place)
    return values


def _channel(array: Any, indices: Any) -> Any:
    """Return for each pixel the channel that ``indices`` has for it."""
    if isinstance(array, core.Tensor):
        return array.take_along_axis(indices[..., None], 2)
    return np.take_along_axis(array, indices[..., None], 2)


def _luma(array: Any) -> Any:
    return array if array.shape[2] == 1 else array[..., :3] @ _constant_like(_LUMA[:, None], array)


def to_grayscale(img: Any, num_output_channels: int = 1) -> Any:
    """Return the brightness, in one channel or in three equal ones."""
    if num_output_channels not in (1, 3):
        raise ValueError(f"num_output_channels is {num_output_channels}, but must be 1 or 3.")
    if isinstance(img, Image.Image):
        return img.convert("L").convert("L" if num_output_channels == 1 else "RGB")
    return from_hwc(_luma(_floats(img))[..., [0] * num_output_channels], img)


def _blend(img: Any, quality: str, factor: float, origin: Callable[[Any], Any]) -> Any:
    """Scale each pixel's distance from what ``origin`` gives for the image."""
    if factor < 0:
        raise ValueError(f"{quality}_factor is {factor}, but must be at least 0.")
    if isinstance(img, Image.Image) and not _pillow.is_deep(img):
        return _pillow.enhance(img, quality, factor)
    array = _floats(img)
    mixed = (start := origin(array)) + (array - start) * factor
    if isinstance(img, core.Tensor):
        mixed = mixed.clip(0, 1 if img.dtype.is_floating_point else iinfo(img.dtype).max)
    return from_hwc(mixed, img)


def _has_levels(img: Any) -> bool:
    """Return whether this is an array of levels up to 255, which Paddle takes as bytes."""
    is_array = isinstance(img, np.ndarray)
    return is_array and bool(img.dtype == np.uint8 or (img.min() >= 0 and 1 < img.max() <= 255))


def _apply_lookup_table(img: Any, origin: int, factor: float) -> Any:
    """Scale the distance of an array's levels from ``origin``."""
    table = (origin + (np.arange(256) - origin) * factor).clip(0, 255).astype("uint8")
    return table[img.astype("uint8", copy=False)]


def adjust_brightness(img: Any, brightness_factor: float) -> Any:
    """Scale the distance from black. An array of levels up to 255 gives bytes, as in Paddle."""
    if _has_levels(img) and brightness_factor >= 0:
        return _apply_lookup_table(img, 0, brightness_factor)
    return _blend(img, "brightness", brightness_factor, lambda _: 0)


def adjust_contrast(img: Any, contrast_factor: float) -> Any:
    """Scale the distance from the mean brightness, or for an array of bytes from the level 74."""
    if isinstance(img, np.ndarray) and img.dtype == np.uint8 and contrast_factor >= 0:
        return _apply_lookup_table(img, _CONTRAST_PIVOT, contrast_factor)
    return _blend(img, "contrast", contrast_factor, lambda array: _luma(array).mean())


def adjust_saturation(img: Any, saturation_factor: float) -> Any:
    """Scale each pixel's distance from its own gray."""
    return _blend(img, "saturation", saturation_factor, _luma)


def adjust_hue(img: Any, hue_factor: float) -> Any:
    """Turn the color wheel by ``hue_factor`` of a whole turn, from -0.5 to 0.5."""
    if not -0.5 <= hue_factor <= 0.5:
        raise ValueError(f"hue_factor is {hue_factor}, but must be from -0.5 to 0.5.")
    if isinstance(img, Image.Image):
        return _pillow.adjust_hue(img, hue_factor)
    array = _floats(img)
    if array.shape[2] != 3:
        return from_hwc(array, img)
    if _has_levels(img):
        return _arrays.adjust_hue(img, hue_factor)
    if isinstance(img, np.ndarray):
        hue_factor = -hue_factor  # An array's channels are in OpenCV's order, blue first.
    top = array.argmax(2)
    value, after, before = (_channel(array, (top + step) % 3) for step in range(3))
    spread = value - _channel(array, array.argmin(2))
    start = 2 * top[..., None].astype(array.dtype) + 6 * hue_factor
    sixths = start + (after - before) / spread.clip(1e-12, None)
    turns = (sixths + _constant_like(np.array([5, 3, 1], np.float32), array)) % 6
    return from_hwc(value - spread * (2 - abs(turns - 2)).clip(0, 1), img)
