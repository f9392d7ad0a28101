"""Functions that move pixels."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from PIL import Image

from sampan import core
from sampan.core import ops
from sampan.core.dispatch import using_mode
from sampan.core.functional.resampling import grid_sample, interpolate
from sampan.vision.transforms._forms import is_tracked, like, pair, pixels, sides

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

Fill = float | Sequence[float]


def _filter(interpolation: str) -> Image.Resampling:
    name = {"area": "box"}.get(interpolation, interpolation).upper()
    if name not in Image.Resampling.__members__:
        raise ValueError(f"There is no interpolation named {interpolation!r}.")
    return Image.Resampling[name]


def _batched(img: core.Tensor) -> Any:
    return pixels(img).transpose([2, 0, 1])[None]


def _sampled(img: core.Tensor, move: Callable[[Any, float], Any], fill: Fill) -> Any:
    """Move a tensor's pixels as ``move`` moves their numbers, given the number for no pixel."""
    height, width, channels = (array := pixels(img)).shape
    numbers = move(np.arange(height * width, dtype="int32").reshape(height, width), height * width)
    filling = core.to_tensor(np.broadcast_to(fill, (1, channels)), img.dtype, img.place)
    table = ops.concat([array.reshape([-1, channels]), filling])
    return like(table[core.to_tensor(numbers, "int64", img.place)], img)


def resize(img: Any, size: int | Sequence[int], interpolation: str = "bilinear") -> Any:
    """Resize to a height and a width, or so that the shorter side has ``size`` pixels.

    Only a Pillow image is smoothed when it shrinks.
    """
    old = sides(img)
    height, width = (size * n // min(old) for n in old) if isinstance(size, int) else pair(size)
    if isinstance(img, Image.Image):
        return img.resize((width, height), _filter(interpolation))
    if is_tracked(img):
        planes = interpolate(_batched(img), [height, width], mode=interpolation)
        return like(planes[0].transpose([1, 2, 0]), img)
    with using_mode(None):
        planes = core.to_tensor(pixels(img).transpose(2, 0, 1)[None], "float32")
        resized = interpolate(planes, [height, width], mode=interpolation).numpy()
        return like(resized[0].transpose(1, 2, 0), img)


def crop(img: Any, top: int, left: int, height: int, width: int) -> Any:
    """Cut out a rectangle."""
    if isinstance(img, Image.Image):
        return img.crop((left, top, left + width, top + height))
    return like(pixels(img)[max(top, 0) : top + height, max(left, 0) : left + width], img)


def center_crop(img: Any, output_size: int | Sequence[int]) -> Any:
    """Cut out the middle."""
    size = pair(output_size)
    top, left = (round((old - new) / 2) for old, new in zip(sides(img), size, strict=True))
    return crop(img, top, left, *size)


def hflip(img: Any) -> Any:
    """Swap left and right."""
    return like(pixels(img)[:, ::-1], img)


def vflip(img: Any) -> Any:
    """Swap top and bottom."""
    return like(pixels(img)[::-1], img)


def pad(
    img: Any, padding: int | Sequence[int], fill: Fill = 0, padding_mode: str = "constant"
) -> Any:
    """Add pixels on all sides, across and down, or at the left, top, right and bottom."""
    amounts, array = np.ravel(padding).tolist(), pixels(img)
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
    left, top, right, bottom = amounts * (4 // len(amounts))
    if is_tracked(img):
        return _sampled(img, lambda numbers, none: pad(numbers, padding, none, padding_mode), fill)
    padded = np.pad(array, [(top, bottom), (left, right), (0, 0)], padding_mode)  # type: ignore[call-overload]
    if padding_mode == "constant":
        padded[:] = fill
        padded[top : top + array.shape[0], left : left + array.shape[1]] = array
    return like(padded, img)


def erase(img: Any, i: int, j: int, h: int, w: int, v: Any, inplace: bool = False) -> Any:
    """Fill the rectangle at row ``i`` and column ``j`` with ``v``."""
    if isinstance(img, core.Tensor):
        result = img if inplace else img.clone()
        result[..., i : i + h, j : j + w] = v
        return result
    is_edited = inplace and isinstance(img, np.ndarray)
    array = pixels(img) if is_edited else pixels(img).copy()
    array[i : i + h, j : j + w] = v
    return img if is_edited else like(array, img)


def _warp_smoothly(
    img: core.Tensor, matrix: Any, size: Sequence[int], interpolation: str, fill: Fill
) -> Any:
    """Do `_warp` between the pixels of a tensor, with ops that have gradients."""
    if interpolation != "bilinear":
        raise ValueError(
            f"The interpolation is {interpolation!r}, but must be 'nearest' or 'bilinear' for a "
            "tensor that wants a gradient."
        )
    rows, columns = np.indices(size) + 0.5
    sources = np.stack([columns, rows, np.ones_like(rows)], -1) @ matrix.T
    shares = sources[..., :2] / sources[..., 2:] / sides(img)[::-1]
    grid = core.to_tensor(2 * shares[None] - 1, img.dtype, img.place)
    warped = grid_sample(_batched(img), grid, "bilinear", "border", False)[0].transpose([1, 2, 0])
    is_inside = core.to_tensor(((shares >= 0) & (shares < 1)).all(-1)[..., None], place=img.place)
    return like(ops.where(is_inside, warped, core.to_tensor(fill, img.dtype, img.place)), img)


def _warp(img: Any, matrix: Any, size: Sequence[int], interpolation: str, fill: Fill) -> Any:
    """Give each pixel the value at the place that ``matrix`` maps it to."""
    kind = Image.Transform.AFFINE if not matrix[2, :2].any() else Image.Transform.PERSPECTIVE
    settings = (
        (size[1], size[0]),
        kind,
        (matrix / matrix[2, 2]).ravel()[:8].tolist(),
        _filter(interpolation),
    )
    if is_tracked(img) and interpolation == "nearest":

        def move(numbers: Any, none: float) -> Any:
            return np.asarray(Image.fromarray(numbers).transform(*settings, fillcolor=none))

        return _sampled(img, move, fill)
    if is_tracked(img):
        return _warp_smoothly(img, matrix, size, interpolation, fill)
    planes = pixels(img).transpose(2, 0, 1).astype("float32")
    warped = [
        Image.fromarray(plane).transform(*settings, fillcolor=float(value))
        for plane, value in zip(planes, np.broadcast_to(fill, len(planes)), strict=True)
    ]
    return like(np.stack([np.asarray(plane) for plane in warped], -1), img)


def _moved(right: float, down: float) -> Any:
    return np.array([[1, 0, right], [0, 1, down], [0, 0, 1]], float)


def _turned(degrees: float) -> Any:
    cos, sin = (round(f(math.radians(degrees)), 15) for f in (math.cos, math.sin))
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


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
    height, width = sides(img)
    x, y = center or (width / 2, height / 2)
    across, down = np.tan(np.radians([*np.ravel(shear), 0][:2]))
    shearing = np.array([[1, -across, 0], [-down, 1 + across * down, 0], [0, 0, 1]])
    linear = _turned(angle) @ shearing @ np.diag([scale, scale, 1])
    forward = _moved(x + translate[0], y + translate[1]) @ linear @ _moved(-x, -y)
    return _warp(img, np.linalg.inv(forward), (height, width), interpolation, fill)


def rotate(
    img: Any,
    angle: float,
    interpolation: str = "nearest",
    expand: bool = False,
    center: Sequence[float] | None = None,
    fill: Fill = 0,
) -> Any:
    """Turn anticlockwise by ``angle`` degrees. With ``expand``, the result holds all of it."""
    old = size = sides(img)
    x, y = center or (old[1] / 2, old[0] / 2)
    if expand:
        corners = [[0, old[1], 0, old[1]], [0, 0, old[0], old[0]], [1, 1, 1, 1]]
        reached = (_moved(x, y) @ _turned(angle) @ _moved(-x, -y) @ corners)[1::-1].round(9)
        size = pair(np.ceil(reached.max(1)) - np.floor(reached.min(1)))
        if not angle % 90 and center is None:
            size = old[::-1] if angle % 180 else old
    shift = _moved((old[1] - size[1]) / 2 - x, (old[0] - size[0]) / 2 - y)
    return _warp(img, _moved(x, y) @ _turned(angle) @ shift, size, interpolation, fill)


def perspective(
    img: Any,
    startpoints: Sequence[Sequence[float]],
    endpoints: Sequence[Sequence[float]],
    interpolation: str = "nearest",
    fill: Fill = 0,
) -> Any:
    """Move four points of the image to four others."""
    equations = [
        row
        for (x, y), (u, v) in zip(endpoints, startpoints, strict=True)
        for row in ([x, y, 1, 0, 0, 0, -u * x, -u * y], [0, 0, 0, x, y, 1, -v * x, -v * y])
    ]
    solved = np.linalg.lstsq(np.array(equations, float), np.ravel(startpoints), rcond=None)[0]
    return _warp(img, np.append(solved, 1).reshape(3, 3), sides(img), interpolation, fill)
