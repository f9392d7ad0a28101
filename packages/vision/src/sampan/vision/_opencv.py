"""OpenCV, which only arrays and the "cv2" backend need."""

from __future__ import annotations

import importlib
from typing import Any


def opencv() -> Any:
    """Return the ``cv2`` module."""
    try:
        return importlib.import_module("cv2")
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            "Resampling an array and the 'cv2' image backend need OpenCV. Install Sampan's "
            "`opencv` extra or any build of opencv-python, or use Pillow images.",
            name="cv2",
        ) from error
