"""Transforms that do the same to every image, and the base of all."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sampan.core import Tensor
from sampan.vision.transforms import color, geometry
from sampan.vision.transforms._image_types import Fill

__all__ = [
    "BaseTransform",
    "CenterCrop",
    "Compose",
    "Grayscale",
    "Normalize",
    "Pad",
    "Resize",
    "ToTensor",
    "Transpose",
]

Keys = Sequence[str] | None
Size = int | Sequence[int]


class Compose:
    """Applies transforms in turn."""

    def __init__(self, transforms: Sequence[Callable[[Any], Any]]) -> None:
        self.transforms = transforms

    def __call__(self, data: Any) -> Any:
        """Return what the last one gives."""
        for transform in self.transforms:
            data = transform(data)
        return data


class BaseTransform:
    """Changes an image, or a tuple whose items ``keys`` names: "image", "boxes", "mask" and so on.

    A subclass has ``_apply_KEY`` for each, and may put in ``_get_params`` what they share.
    """

    def __init__(self, keys: Keys = None) -> None:
        self.keys = ("image",) if keys is None else keys
        for key in self.keys:
            if not hasattr(self, f"_apply_{key}"):
                raise NotImplementedError(f"{type(self).__name__} cannot transform a {key!r}.")

    def _get_params(self, inputs: tuple[Any, ...]) -> Any:
        return None

    def _apply_image(self, image: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} does not define _apply_image.")

    def __call__(self, inputs: Any) -> Any:
        """Return the changed image or tuple. Items beyond the keys stay as they are."""
        items = inputs if isinstance(inputs, tuple) else (inputs,)
        self.params = self._get_params(items)
        changed = [
            getattr(self, f"_apply_{key}")(x) for key, x in zip(self.keys, items, strict=False)
        ]
        return changed[0] if len(items) == 1 else (*changed, *items[len(changed) :])


class ToTensor(BaseTransform):
    """Applies `to_tensor`."""

    def __init__(self, data_format: str = "CHW", keys: Keys = None) -> None:
        super().__init__(keys)
        self.data_format = data_format

    def _apply_image(self, image: Any) -> Any:
        return color.to_tensor(image, self.data_format)


class Resize(BaseTransform):
    """Applies `resize`."""

    def __init__(self, size: Size, interpolation: str = "bilinear", keys: Keys = None) -> None:
        super().__init__(keys)
        self.size, self.interpolation = size, interpolation

    def _apply_image(self, image: Any) -> Any:
        return geometry.resize(image, self.size, self.interpolation)


class CenterCrop(BaseTransform):
    """Applies `center_crop`."""

    def __init__(self, size: Size, keys: Keys = None) -> None:
        super().__init__(keys)
        self.size = size

    def _apply_image(self, image: Any) -> Any:
        return geometry.center_crop(image, self.size)


class Pad(BaseTransform):
    """Applies `pad`."""

    def __init__(
        self,
        padding: Size,
        fill: Fill = 0,
        padding_mode: str = "constant",
        keys: Keys = None,
    ) -> None:
        super().__init__(keys)
        self.padding, self.fill, self.padding_mode = padding, fill, padding_mode

    def _apply_image(self, image: Any) -> Any:
        return geometry.pad(image, self.padding, self.fill, self.padding_mode)


class Grayscale(BaseTransform):
    """Applies `to_grayscale`."""

    def __init__(self, num_output_channels: int = 1, keys: Keys = None) -> None:
        super().__init__(keys)
        self.num_output_channels = num_output_channels

    def _apply_image(self, image: Any) -> Any:
        return color.to_grayscale(image, self.num_output_channels)


class Normalize(BaseTransform):
    """Applies `normalize`. As in Paddle, one number stands for three channels."""

    def __init__(
        self,
        mean: float | Sequence[float] = 0.0,
        std: float | Sequence[float] = 1.0,
        data_format: str = "CHW",
        to_rgb: bool = False,
        keys: Keys = None,
    ) -> None:
        super().__init__(keys)
        self.mean, self.std = (each if np.ndim(each) else [each] * 3 for each in (mean, std))
        self.data_format, self.to_rgb = data_format, to_rgb

    def _apply_image(self, image: Any) -> Any:
        return color.normalize(image, self.mean, self.std, self.data_format, self.to_rgb)  # type: ignore[arg-type]


class Transpose(BaseTransform):
    """Reorders the axes. A Pillow image becomes an array, and one without channels gets one."""

    def __init__(self, order: Sequence[int] = (2, 0, 1), keys: Keys = None) -> None:
        super().__init__(keys)
        self.order = order

    def _apply_image(self, image: Any) -> Any:
        return (image if isinstance(image, Tensor) else np.atleast_3d(image)).transpose(self.order)
