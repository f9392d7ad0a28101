"""Transforms of Pillow images, which Pillow does itself, so that each mode keeps its meaning."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageEnhance, ImageOps

from sampan.vision.transforms._image_types import Fill, choose_interpolation

_FILTERS = {each.name.lower(): each for each in Image.Resampling} | {"area": Image.Resampling.BOX}


def _color(img: Image.Image, fill: Fill) -> Any:
    if np.ndim(fill):
        return tuple(np.ravel(fill).round().astype(int).tolist())
    return fill if img.mode == "F" else round(fill)  # type: ignore[arg-type]


def resize(img: Image.Image, size: tuple[int, int], interpolation: str) -> Image.Image:
    """Resize to a height and a width."""
    return img.resize(size[::-1], choose_interpolation(_FILTERS, interpolation))


def pad(img: Image.Image, margins: Sequence[int], fill: Fill) -> Image.Image:
    """Add pixels of one color at the left, top, right and bottom."""
    return ImageOps.expand(img, tuple(margins), _color(img, fill))


def warp(img: Image.Image, inverse: Any, interpolation: str, fill: Fill) -> Image.Image:
    """Give each pixel the value at the place that ``inverse`` maps it to."""
    kind = Image.Transform.PERSPECTIVE if inverse[2, :2].any() else Image.Transform.AFFINE
    numbers, resample = inverse.ravel()[:8].tolist(), choose_interpolation(_FILTERS, interpolation)
    return img.transform(img.size, kind, numbers, resample, fillcolor=_color(img, fill))


def rotate(
    img: Image.Image,
    angle: float,
    interpolation: str,
    expand: bool,
    center: Sequence[float] | None,
    fill: Fill,
) -> Image.Image:
    """Rotate counterclockwise. One number fills with an opaque gray."""
    if np.ndim(fill) == 0 and len(img.getbands()) > 2:
        fill = [fill] * 3  # type: ignore[list-item]
    middle = None if center is None else (center[0], center[1])
    resample = choose_interpolation(_FILTERS, interpolation)
    return img.rotate(angle, resample, expand, middle, fillcolor=_color(img, fill))


def _blendable(img: Image.Image) -> Image.Image:
    """Return the image in a mode whose numbers are amounts of light or of ink."""
    if img.mode in ("P", "PA"):
        return img.convert("RGBA" if img.mode == "PA" or "transparency" in img.info else "RGB")
    return img.convert("L") if img.mode == "1" else img


def is_deep(img: Image.Image) -> bool:
    """Return whether the image has more bits than Pillow can blend."""
    return img.mode[0] in "IF"


def enhance(img: Image.Image, quality: str, factor: float) -> Image.Image:
    """Scale the "brightness", the "contrast" or the "saturation"."""
    kind = getattr(ImageEnhance, "Color" if quality == "saturation" else quality.title())
    enhanced: Image.Image = kind(_blendable(img)).enhance(factor)
    return enhanced


def adjust_hue(img: Image.Image, turns: float) -> Image.Image:
    """Turn the color wheel. Transparency stays."""
    if (mode := img.mode) in ("1", "L", "LA") or is_deep(img):
        return img
    if mode == "P":
        return adjust_hue(img.convert("RGB"), turns).convert("P")
    hue, *rest = (img if mode == "HSV" else img.convert("RGB").convert("HSV")).split()
    shift = int(turns * 255)
    turned = Image.merge("HSV", [hue.point(lambda level: (level + shift) % 256), *rest])
    turned = turned if mode == "HSV" else turned.convert("RGB").convert(mode)
    if mode == "RGBA":
        turned.putalpha(img.getchannel("A"))
    return turned
