"""Loads and crops images as arrays of height, width and OpenCV's order of colors."""

from __future__ import annotations

import importlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

__all__ = [
    "center_crop",
    "left_right_flip",
    "load_and_transform",
    "load_image",
    "load_image_bytes",
    "random_crop",
    "resize_short",
    "simple_transform",
    "to_chw",
]

Image = np.ndarray[Any, Any]


def _opencv() -> Any:
    return importlib.import_module("cv2")


def load_image_bytes(bytes: bytes, is_color: bool = True) -> Image:
    """Decode an image file's contents."""
    image: Image | None = _opencv().imdecode(np.frombuffer(bytes, np.uint8), int(is_color))
    if image is None:
        raise ValueError(f"load_image_bytes: the {len(bytes)} bytes are not an image.")
    return image


def load_image(file: str, is_color: bool = True) -> Image:
    """Read an image file."""
    return load_image_bytes(Path(file).read_bytes(), is_color)


def resize_short(im: Image, size: int) -> Image:
    """Resize so that the shorter side has a length."""
    height, width = (side * size // min(im.shape[:2]) for side in im.shape[:2])
    resized: Image = _opencv().resize(im, (width, height), interpolation=_opencv().INTER_CUBIC)
    return resized


def to_chw(im: Image, order: Sequence[int] = (2, 0, 1)) -> Image:
    """Put the channels first."""
    return im.transpose(order)


def center_crop(im: Image, size: int, is_color: bool = True) -> Image:
    """Cut a square from the middle. ``is_color`` is a hint."""
    top, left = ((side - size) // 2 for side in im.shape[:2])
    return im[top : top + size, left : left + size]


def random_crop(im: Image, size: int, is_color: bool = True) -> Image:
    """Cut a square at a place that NumPy draws. ``is_color`` is a hint."""
    top, left = (np.random.randint(side - size + 1) for side in im.shape[:2])
    return im[top : top + size, left : left + size]


def left_right_flip(im: Image, is_color: bool = True) -> Image:
    """Mirror an image. ``is_color`` is a hint."""
    return im[:, ::-1]


def simple_transform(
    im: Image,
    resize_size: int,
    crop_size: int,
    is_train: bool,
    is_color: bool = True,
    mean: Any = None,
) -> Image:
    """Resize, crop, flip at random in training, put channels first and subtract ``mean``."""
    im = (random_crop if is_train else center_crop)(resize_short(im, resize_size), crop_size)
    im = left_right_flip(im) if is_train and not np.random.randint(2) else im
    im = (to_chw(im) if im.ndim == 3 else im).astype("float32")
    if mean is not None:
        mean = np.asarray(mean, "float32")
        im -= mean[:, None, None] if mean.ndim == 1 and is_color else mean
    return im


def load_and_transform(
    filename: str,
    resize_size: int,
    crop_size: int,
    is_train: bool,
    is_color: bool = True,
    mean: Any = None,
) -> Image:
    """Do `load_image` and `simple_transform`."""
    return simple_transform(
        load_image(filename, is_color), resize_size, crop_size, is_train, is_color, mean
    )
