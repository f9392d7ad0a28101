"""Transforms that draw their settings from Python's global generator."""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sampan.core import Tensor, to_tensor
from sampan.vision.transforms import color, geometry
from sampan.vision.transforms._image_types import Fill, image_size, pair, to_hwc
from sampan.vision.transforms.deterministic import BaseTransform, Keys, Size

__all__ = [
    "BrightnessTransform",
    "ColorJitter",
    "ContrastTransform",
    "HueTransform",
    "RandomAffine",
    "RandomCrop",
    "RandomErasing",
    "RandomHorizontalFlip",
    "RandomPerspective",
    "RandomResizedCrop",
    "RandomRotation",
    "RandomVerticalFlip",
    "SaturationTransform",
]

Range = float | Sequence[float]
_ATTEMPTS = 10


def _as_range(name: str, given: Range, center: float = 0, least: float = -math.inf) -> list[float]:
    """Return a range, given that or its half-width."""
    bounds = (
        list(given) if isinstance(given, Sequence) else [max(center - given, least), center + given]
    )
    if len(bounds) != 2 or not least <= bounds[0] <= bounds[1]:
        raise ValueError(f"{name} is {given}, but must be a number from 0 up, or a range.")
    return bounds


def _random_rectangle(
    image: Any, scale: Sequence[float], ratio: Sequence[float]
) -> tuple[int, ...] | None:
    """Return the top, left, height and width of a part with a share of the area, if one fits."""
    height, width = image_size(image)
    for _ in range(_ATTEMPTS):
        area, aspect = (
            random.uniform(*scale) * height * width,
            math.exp(random.uniform(*map(math.log, ratio))),
        )
        h, w = round(math.sqrt(area / aspect)), round(math.sqrt(area * aspect))
        if 0 < h <= height and 0 < w <= width:
            return random.randint(0, height - h), random.randint(0, width - w), h, w
    return None


class _RandomApply(BaseTransform):
    def __init__(self, prob: float = 0.5, keys: Keys = None) -> None:
        super().__init__(keys)
        if not 0 <= prob <= 1:
            raise ValueError(f"{type(self).__name__}: prob is {prob}, but must be from 0 to 1.")
        self.prob = prob

    _change: Callable[..., Any]

    def _apply_image(self, image: Any) -> Any:
        return self._change(image) if random.random() < self.prob else image


class RandomHorizontalFlip(_RandomApply):
    """Applies `hflip` with the probability ``prob``."""

    _change = staticmethod(geometry.hflip)


class RandomVerticalFlip(_RandomApply):
    """Applies `vflip` with the probability ``prob``."""

    _change = staticmethod(geometry.vflip)


class RandomErasing(_RandomApply):
    """Fills a rectangle with ``value``, or with noise for "random" (Zhong et al., 2017)."""

    def __init__(
        self,
        prob: float = 0.5,
        scale: Sequence[float] = (0.02, 0.33),
        ratio: Sequence[float] = (0.3, 3.3),
        value: Fill | str = 0,
        inplace: bool = False,
        keys: Keys = None,
    ) -> None:
        super().__init__(prob, keys)
        self.scale, self.ratio, self.value, self.inplace = scale, ratio, value, inplace

    def _change(self, image: Any) -> Any:
        if (
            part := _random_rectangle(image, self.scale, [1 / each for each in self.ratio[::-1]])
        ) is None:
            return image
        array, (top, left, height, width) = to_hwc(image), part
        fill = np.empty((height, width, array.shape[2]))
        if self.value == "random":
            fill[:] = (
                np.random.uniform(0, 256, fill.shape)
                if array.dtype == np.uint8
                else np.random.randn(*fill.shape)
            )
        else:
            fill[:] = self.value
        given = (
            to_tensor(fill.transpose(2, 0, 1), image.dtype) if isinstance(image, Tensor) else fill
        )
        return geometry.erase(image, top, left, height, width, given, self.inplace)


class RandomPerspective(_RandomApply):
    """Moves each corner inwards by up to ``distortion_scale`` of the way to the middle."""

    def __init__(
        self,
        prob: float = 0.5,
        distortion_scale: float = 0.5,
        interpolation: str = "nearest",
        fill: Fill = 0,
        keys: Keys = None,
    ) -> None:
        super().__init__(prob, keys)
        self.distortion_scale, self.interpolation, self.fill = distortion_scale, interpolation, fill

    def _change(self, image: Any) -> Any:
        last = np.array(image_size(image)[::-1]) - 1
        corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * last
        shares = (
            np.array([[random.random(), random.random()] for _ in corners]) * self.distortion_scale
        )
        moved = corners + (last / 2 - corners) * shares
        return geometry.perspective(
            image, corners.tolist(), moved.tolist(), self.interpolation, self.fill
        )


class RandomCrop(BaseTransform):
    """Pads as `pad` does, and then cuts out ``size`` at a random place."""

    def __init__(
        self,
        size: Size,
        padding: Size | None = None,
        pad_if_needed: bool = False,
        fill: Fill = 0,
        padding_mode: str = "constant",
        keys: Keys = None,
    ) -> None:
        super().__init__(keys)
        self.size, self.padding, self.pad_if_needed = pair(size), padding, pad_if_needed
        self.fill, self.padding_mode = fill, padding_mode

    def _apply_image(self, image: Any) -> Any:
        if self.padding is not None:
            image = geometry.pad(image, self.padding, self.fill, self.padding_mode)
        if any(missing := np.subtract(self.size, image_size(image)).clip(0).tolist()):
            if not self.pad_if_needed:
                raise ValueError(
                    f"RandomCrop: the size {self.size} exceeds the image's, {image_size(image)}."
                )
            image = geometry.pad(image, missing[::-1], self.fill, self.padding_mode)
        top, left = (
            random.randint(0, old - new)
            for old, new in zip(image_size(image), self.size, strict=True)
        )
        return geometry.crop(image, top, left, *self.size)


class RandomResizedCrop(BaseTransform):
    """Resizes to ``size`` a part whose share of the area is in ``scale``, aspect in ``ratio``."""

    def __init__(
        self,
        size: Size,
        scale: Sequence[float] = (0.08, 1.0),
        ratio: Sequence[float] = (3 / 4, 4 / 3),
        interpolation: str = "bilinear",
        keys: Keys = None,
    ) -> None:
        super().__init__(keys)
        self.size, self.scale, self.ratio, self.interpolation = (
            pair(size),
            scale,
            ratio,
            interpolation,
        )

    def _apply_image(self, image: Any) -> Any:
        if part := _random_rectangle(image, self.scale, self.ratio):
            cut = geometry.crop(image, *part)
        else:
            h, w = image_size(image)
            cut = geometry.center_crop(
                image, (min(h, round(w / self.ratio[0])), min(w, round(h * self.ratio[1])))
            )
        return geometry.resize(cut, self.size, self.interpolation)


class RandomRotation(BaseTransform):
    """Applies `rotate` with an angle within ``degrees``."""

    def __init__(
        self,
        degrees: Range,
        interpolation: str = "nearest",
        expand: bool = False,
        center: Sequence[float] | None = None,
        fill: Fill = 0,
        keys: Keys = None,
    ) -> None:
        super().__init__(keys)
        self.degrees, self._settings = (
            _as_range("degrees", degrees),
            (interpolation, expand, center, fill),
        )

    def _apply_image(self, image: Any) -> Any:
        return geometry.rotate(image, random.uniform(*self.degrees), *self._settings)


class RandomAffine(BaseTransform):
    """Applies `affine` within these ranges.

    ``translate`` has shares of the width and the height.
    """

    def __init__(
        self,
        degrees: Range,
        translate: Sequence[float] | None = None,
        scale: Sequence[float] | None = None,
        shear: Range | None = None,
        interpolation: str = "nearest",
        fill: Fill = 0,
        center: Sequence[float] | None = None,
        keys: Keys = None,
    ) -> None:
        super().__init__(keys)
        self.degrees, self.translate, self.scale = (
            _as_range("degrees", degrees),
            translate or (0, 0),
            scale or (1, 1),
        )
        self.shear = [
            *(shear if isinstance(shear, Sequence) else _as_range("shear", shear or 0)),
            0,
            0,
        ]
        self._settings = interpolation, fill, center

    def _apply_image(self, image: Any) -> Any:
        moves = [
            round(random.uniform(-1, 1) * share * n)
            for share, n in zip(self.translate, image_size(image)[::-1], strict=True)
        ]
        shear = random.uniform(*self.shear[:2]), random.uniform(*self.shear[2:4])
        angle, scale = random.uniform(*self.degrees), random.uniform(*self.scale)
        return geometry.affine(image, angle, moves, scale, shear, *self._settings)


class _RandomAdjustment(BaseTransform):
    _adjust: Callable[..., Any]
    _neutral, _least = 1.0, 0.0

    def __init__(self, value: Range, keys: Keys = None) -> None:
        super().__init__(keys)
        self.value = _as_range(type(self).__name__, value, self._neutral, self._least)

    def _apply_image(self, image: Any) -> Any:
        factor = random.uniform(*self.value)
        return image if factor == self._neutral else self._adjust(image, factor)


class BrightnessTransform(_RandomAdjustment):
    """Applies `adjust_brightness` with a factor within ``value`` of 1."""

    _adjust = staticmethod(color.adjust_brightness)


class ContrastTransform(_RandomAdjustment):
    """Applies `adjust_contrast` with a factor within ``value`` of 1."""

    _adjust = staticmethod(color.adjust_contrast)


class SaturationTransform(_RandomAdjustment):
    """Applies `adjust_saturation` with a factor within ``value`` of 1."""

    _adjust = staticmethod(color.adjust_saturation)


class HueTransform(_RandomAdjustment):
    """Applies `adjust_hue` with a factor within ``value`` of 0."""

    _adjust, _neutral, _least = staticmethod(color.adjust_hue), 0.0, -0.5


class ColorJitter(BaseTransform):
    """Changes brightness, contrast, saturation and hue, in a random order."""

    def __init__(
        self,
        brightness: Range = 0,
        contrast: Range = 0,
        saturation: Range = 0,
        hue: Range = 0,
        keys: Keys = None,
    ) -> None:
        super().__init__(keys)
        self._parts = [
            BrightnessTransform(brightness),
            ContrastTransform(contrast),
            SaturationTransform(saturation),
            HueTransform(hue),
        ]

    def _apply_image(self, image: Any) -> Any:
        for part in random.sample(self._parts, len(self._parts)):
            image = part(image)
        return image
