"""Transforms of arrays that OpenCV does. It puts a pixel's center at a whole coordinate."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sampan.vision._opencv import opencv
from sampan.vision.transforms import _matrices
from sampan.vision.transforms._image_types import (
    Fill,
    choose_interpolation,
    from_hwc,
    image_size,
    to_hwc,
)

_FLAGS = {
    "nearest": "INTER_NEAREST",
    "bilinear": "INTER_LINEAR",
    "bicubic": "INTER_CUBIC",
    "area": "INTER_AREA",
    "lanczos": "INTER_LANCZOS4",
}
_DTYPES = ("uint8", "uint16", "int16", "float32", "float64")


def _resampled(img: Any, interpolation: str, call: Callable[[Any, Any, int], Any]) -> Any:
    cv2, array = opencv(), to_hwc(img)
    flag = getattr(cv2, choose_interpolation(_FLAGS, interpolation))
    array = array if array.dtype.name in _DTYPES else array.astype("float64")
    try:
        return from_hwc(np.atleast_3d(call(cv2, np.ascontiguousarray(array), flag)), img)
    except cv2.error as error:
        raise ValueError(f"OpenCV refuses the array of shape {list(img.shape)}: {error}") from None


def resize(img: Any, size: tuple[int, int], interpolation: str) -> Any:
    """Resize to a height and a width."""
    return _resampled(
        img, interpolation, lambda cv2, x, flag: cv2.resize(x, size[::-1], interpolation=flag)
    )


def warp(
    img: Any, inverse: Any, interpolation: str, fill: Fill, size: tuple[int, int] | None = None
) -> Any:
    """Give each pixel the value at the place that ``inverse`` maps it to."""

    def call(cv2: Any, array: Any, flag: int) -> Any:
        is_affine = not inverse[2, :2].any()
        function = cv2.warpAffine if is_affine else cv2.warpPerspective
        return function(
            array,
            inverse[:2] if is_affine else inverse,
            (size or image_size(img))[::-1],
            flags=flag | cv2.WARP_INVERSE_MAP,
            borderValue=np.ravel(fill).tolist(),
        )

    return _resampled(img, interpolation, call)


def rotate(
    img: Any,
    angle: float,
    interpolation: str,
    expand: bool,
    center: Sequence[float] | None,
    fill: Fill,
) -> Any:
    """Rotate counterclockwise."""
    height, width = size = image_size(img)
    middle = (width / 2, height / 2) if center is None else center
    forward = np.vstack([opencv().getRotationMatrix2D(tuple(middle), angle, 1), [0, 0, 1]])
    if expand:
        size = _matrices.bounds(_matrices.about(middle, _matrices.rotation(angle)), *size)
        forward = _matrices.translation((size[1] - width) / 2, (size[0] - height) / 2) @ forward
    inverse = np.vstack([opencv().invertAffineTransform(forward[:2]), [0, 0, 1]])
    return warp(img, inverse, interpolation, fill, size)


def adjust_hue(img: Any, turns: float) -> Any:
    """Turn the color wheel of levels up to 255, whose first channel is blue."""
    cv2 = opencv()
    hsv = cv2.cvtColor(np.ascontiguousarray(img, "uint8"), cv2.COLOR_BGR2HSV_FULL)
    hsv[..., 0] += np.uint8(int(turns * 255) % 256)
    return cv2.cvtColor(hsv, cv2.COLOR_HSV2BGR_FULL).astype(img.dtype)
