"""Layers that pad the spatial axes."""

from __future__ import annotations

from typing import ClassVar

from sampan.core import Tensor
from sampan.core.arguments import IntsLike, as_ints
from sampan.core.functional.padding import pad
from sampan.nn._layer import Layer

__all__ = ["Pad1D", "Pad2D", "Pad3D", "ZeroPad2D"]


class _Pad(Layer):
    _spatial_axes: ClassVar[int]

    def __init__(self, padding: IntsLike, mode: str, value: float, data_format: str) -> None:
        super().__init__()
        name, count = type(self).__name__, 2 * self._spatial_axes
        widths = list(as_ints(name, "padding", padding))
        if len(widths) not in (1, count):
            raise ValueError(f"{name}: padding is {widths}, but must be one width or {count}.")
        self._pad = widths * (count // len(widths))
        self._mode, self._value, self._data_format = mode, value, data_format

    def forward(self, x: Tensor) -> Tensor:
        """Return ``x`` padded."""
        return pad(x, self._pad, self._mode, self._value, self._data_format, False)

    def extra_repr(self) -> str:
        """Describe the padding."""
        return (
            f"padding={self._pad}, mode={self._mode}, value={self._value}, "
            f"data_format={self._data_format}"
        )


class Pad1D(_Pad):
    """Pads sequences by one width, or by (left, right), as `pad` does."""

    _spatial_axes = 1

    def __init__(
        self,
        padding: IntsLike,
        mode: str = "constant",
        value: float = 0.0,
        data_format: str = "NCL",
        name: str | None = None,
    ) -> None:
        super().__init__(padding, mode, value, data_format)


class Pad2D(_Pad):
    """Pads images by one width, or by (left, right, top, bottom), as `pad` does."""

    _spatial_axes = 2

    def __init__(
        self,
        padding: IntsLike,
        mode: str = "constant",
        value: float = 0.0,
        data_format: str = "NCHW",
        name: str | None = None,
    ) -> None:
        super().__init__(padding, mode, value, data_format)


class Pad3D(_Pad):
    """Pads volumes by one width, or by (left, right, top, bottom, front, back), as `pad` does."""

    _spatial_axes = 3

    def __init__(
        self,
        padding: IntsLike,
        mode: str = "constant",
        value: float = 0.0,
        data_format: str = "NCDHW",
        name: str | None = None,
    ) -> None:
        super().__init__(padding, mode, value, data_format)


class ZeroPad2D(Pad2D):
    """A `Pad2D` that pads with zeros."""

    def __init__(
        self, padding: IntsLike, data_format: str = "NCHW", name: str | None = None
    ) -> None:
        super().__init__(padding, data_format=data_format)
