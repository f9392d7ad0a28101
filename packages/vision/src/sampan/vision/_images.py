"""Reads image files, with Pillow or with OpenCV."""

from __future__ import annotations

import os
from typing import Any

import numpy as np
from PIL import Image

from sampan.core import to_tensor
from sampan.io.atomic.save import PathLike
from sampan.vision._opencv import opencv

_chosen = ["pil"]


def as_backend(backend: str | None) -> str:
    """Return a backend's name, or for None the chosen one's."""
    if backend not in (None, "pil", "cv2", "tensor"):
        raise ValueError(f"The backend is {backend!r}, but must be 'pil', 'cv2' or 'tensor'.")
    return backend or _chosen[0]


def set_image_backend(backend: str) -> None:
    """Choose what `image_load` gives: Pillow images ("pil"), arrays ("cv2") or tensors."""
    _chosen[0] = as_backend(backend)


def get_image_backend() -> str:
    """Return what `set_image_backend` chose."""
    return _chosen[0]


def image_load(path: PathLike, backend: str | None = None) -> Any:
    """Return a Pillow image, an array in OpenCV's color order, or a channels-first tensor."""
    if (form := as_backend(backend)) == "cv2":
        return _read_with_opencv(path)
    with Image.open(path) as image:
        if form == "pil":
            image.load()
            return image
        return to_tensor(np.array(as_rgb(image)).transpose(2, 0, 1))


def as_rgb(image: Image.Image) -> Image.Image:
    """Return an image in 8-bit color. Pillow alone would clip 16 bits to white."""
    # A 16-bit PGM opens as 32-bit integers, and so does a PNG before Pillow 10.3.
    if image.mode.startswith("I;16") or (image.mode == "I" and image.format in ("PNG", "PPM")):
        image = Image.fromarray((np.asarray(image) >> 8).astype("uint8"))
    return image.convert("RGB")


def _read_with_opencv(path: PathLike) -> Any:
    # Unlike imdecode, imread takes a JPEG that is cut short. It gives None for every failure.
    if (array := opencv().imread(os.fspath(path))) is None:
        with open(path, "rb"):
            raise OSError(f"OpenCV cannot read {os.fspath(path)} as an image.")
    return array
