"""Reads image files, with Pillow whatever form is asked for."""

from __future__ import annotations

from typing import Any

import numpy as np
from PIL import Image

from sampan.core import to_tensor
from sampan.io._atomic import PathLike

_chosen = ["pil"]


def as_backend(backend: str | None) -> str:
    """Return a backend's name, or for None the chosen one's."""
    if backend not in (None, "pil", "cv2", "tensor"):
        raise ValueError(f"The backend is {backend!r}, but must be 'pil', 'cv2' or 'tensor'.")
    return backend or _chosen[0]


def set_image_backend(backend: str) -> None:
    """Choose what datasets give: Pillow images ("pil"), arrays ("cv2") or tensors."""
    _chosen[0] = as_backend(backend)


def get_image_backend() -> str:
    """Return what `set_image_backend` chose."""
    return _chosen[0]


def image_load(path: PathLike, backend: str | None = None) -> Any:
    """Return a Pillow image, an array in OpenCV's colour order, or a channels-first tensor."""
    form = as_backend(backend)
    with Image.open(path) as image:
        if form == "pil":
            return image.copy()
        array = np.array(image.convert("RGB"))
    return array[..., ::-1].copy() if form == "cv2" else to_tensor(array.transpose(2, 0, 1))
