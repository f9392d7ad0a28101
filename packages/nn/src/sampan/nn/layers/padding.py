"""Layers that pad the spatial axes."""

from __future__ import annotations

from typing import Any, ClassVar

from sampan.core import Tensor
from sampan.core.arguments import IntsLike, as_ints
from sampan.nn.functional.padding import pad
from sampan.nn.layer import Layer

__all__ = [
    "CircularPad1D",
    "CircularPad2D",
    "CircularPad3D",
    "ConstantPad1D",
    "ConstantPad2D",
    "ConstantPad3D",
    "Pad1D",
    "Pad2D",
    "Pad3D",
    "ReflectionPad1D",
    "ReflectionPad2D",
    "ReflectionPad3D",
    "ReplicationPad1D",
    "ReplicationPad2D",
    "ReplicationPad3D",
    "ZeroPad1D",
    "ZeroPad2D",
    "ZeroPad3D",
]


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


def _in_mode(base: Any, stem: str, mode: str) -> Any:
    """Return the subclass of ``base`` that pads in ``mode``."""
    layout = {1: "NCL", 2: "NCHW", 3: "NCDHW"}[base._spatial_axes]

    def plain(
        self: _Pad, padding: IntsLike, data_format: str = layout, name: str | None = None
    ) -> None:
        base.__init__(self, padding, mode, 0.0, data_format)

    def valued(
        self: _Pad,
        padding: IntsLike,
        value: float,
        data_format: str = layout,
        name: str | None = None,
    ) -> None:
        base.__init__(self, padding, mode, value, data_format)

    members = {"__init__": valued if stem == "Constant" else plain, "__module__": __name__}
    return type(
        stem + base.__name__, (base,), {**members, "__doc__": f"Pads in the mode {mode!r}."}
    )


_RANKS = Pad1D, Pad2D, Pad3D
ZeroPad1D, ZeroPad2D, ZeroPad3D = (_in_mode(base, "Zero", "constant") for base in _RANKS)
ConstantPad1D, ConstantPad2D, ConstantPad3D = (
    _in_mode(base, "Constant", "constant") for base in _RANKS
)
CircularPad1D, CircularPad2D, CircularPad3D = (
    _in_mode(base, "Circular", "circular") for base in _RANKS
)
ReflectionPad1D, ReflectionPad2D, ReflectionPad3D = (
    _in_mode(base, "Reflection", "reflect") for base in _RANKS
)
ReplicationPad1D, ReplicationPad2D, ReplicationPad3D = (
    _in_mode(base, "Replication", "replicate") for base in _RANKS
)
