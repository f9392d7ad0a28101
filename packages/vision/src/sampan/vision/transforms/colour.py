"""Functions that change the values of pixels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from sampan import core
from sampan.vision.transforms._forms import like, pixels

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


def _is_channels_first(data_format: str) -> bool:
    if data_format not in ("CHW", "HWC"):
        raise ValueError(f"data_format is {data_format!r}, but must be 'CHW' or 'HWC'.")
    return data_format == "CHW"


def to_tensor(pic: Any, data_format: str = "CHW") -> core.Tensor:
    """Return an image as a tensor. Bytes become float32 from 0 to 1."""
    array = pixels(pic).transpose([2, 0, 1]) if _is_channels_first(data_format) else pixels(pic)
    if isinstance(array, core.Tensor):
        return array.clone()
    return core.to_tensor(array / np.float32(255) if array.dtype == np.uint8 else array)


def normalize(
    img: Any,
    mean: float | Sequence[float],
    std: float | Sequence[float],
    data_format: str = "CHW",
    to_rgb: bool = False,
) -> Any:
    """Return ``(img - mean) / std`` by channel, as a tensor for one and otherwise as an array."""
    shape = (-1, 1, 1) if _is_channels_first(data_format) else (-1,)
    shift, scale = (np.asarray(each, np.float32).reshape(shape) for each in (mean, std))
    if isinstance(img, core.Tensor):
        return (img - shift) / scale
    array = np.asarray(img)
    return ((array[..., ::-1] if to_rgb else array) - shift) / scale


def _floats(img: Any) -> Any:
    array = pixels(img)
    return array if isinstance(array, core.Tensor) else array.astype(np.float32)


def _beside(values: Any, array: Any) -> Any:
    """Return constants in a form that combines with ``array``."""
    if isinstance(array, core.Tensor):
        return core.to_tensor(values, array.dtype, array.place)
    return values


def _channel(array: Any, indices: Any) -> Any:
    """Return for each pixel the channel that ``indices`` has for it."""
    if isinstance(array, core.Tensor):
        return array.take_along_axis(indices[..., None], 2)
    return np.take_along_axis(array, indices[..., None], 2)


def _grey(array: Any) -> Any:
    return array if array.shape[2] == 1 else array[..., :3] @ _beside(_LUMA[:, None], array)


def to_grayscale(img: Any, num_output_channels: int = 1) -> Any:
    """Return the brightness, in one channel or in three equal ones."""
    if num_output_channels not in (1, 3):
        raise ValueError(f"num_output_channels is {num_output_channels}, but must be 1 or 3.")
    return like(_grey(pixels(img))[..., [0] * num_output_channels], img)


def _blended(img: Any, other: Any, factor: float, name: str) -> Any:
    if factor < 0:
        raise ValueError(f"{name}_factor is {factor}, but must be at least 0.")
    mixed = other + (_floats(img) - other) * factor
    return like(
        mixed.clip(0, 1) if isinstance(img, core.Tensor) and img.dtype.is_floating_point else mixed,
        img,
    )


def adjust_brightness(img: Any, brightness_factor: float) -> Any:
    """Scale the distance from black."""
    return _blended(img, 0, brightness_factor, "brightness")


def adjust_contrast(img: Any, contrast_factor: float) -> Any:
    """Scale the distance from the image's mean brightness."""
    return _blended(img, _grey(pixels(img)).mean(), contrast_factor, "contrast")


def adjust_saturation(img: Any, saturation_factor: float) -> Any:
    """Scale each pixel's distance from its own grey."""
    return _blended(img, _grey(pixels(img)), saturation_factor, "saturation")


def adjust_hue(img: Any, hue_factor: float) -> Any:
    """Turn the colour wheel by ``hue_factor`` of a whole turn, from -0.5 to 0.5."""
    if not -0.5 <= hue_factor <= 0.5:
        raise ValueError(f"hue_factor is {hue_factor}, but must be from -0.5 to 0.5.")
    array = _floats(img)
    if array.shape[2] != 3:
        return like(array, img)
    top = array.argmax(2)
    value, after, before = (_channel(array, (top + step) % 3) for step in range(3))
    spread = value - _channel(array, array.argmin(2))
    start = 2 * top[..., None].astype(array.dtype) + 6 * hue_factor
    sixths = start + (after - before) / spread.clip(1e-12, None)
    turns = (sixths + _beside(np.array([5, 3, 1], np.float32), array)) % 6
    return like(value - spread * (2 - abs(turns - 2)).clip(0, 1), img)
