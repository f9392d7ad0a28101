"""Layers that pass their input's elements on unchanged."""

from __future__ import annotations

from typing import Any

from sampan.core import Tensor, ops
from sampan.nn._layer import Layer

__all__ = ["Flatten", "Identity"]


class Identity(Layer):
    """Returns its input. It takes any arguments, so that it can stand in for any layer."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()

    def forward(self, input: Any) -> Any:
        """Return ``input``."""
        return input


class Flatten(Layer):
    """Merges the axes from ``start_axis`` to ``stop_axis``, both included, into one."""

    def __init__(self, start_axis: int = 1, stop_axis: int = -1) -> None:
        super().__init__()
        self.start_axis, self.stop_axis = start_axis, stop_axis

    def forward(self, input: Tensor) -> Tensor:
        """Return ``input`` with the axes merged."""
        return ops.flatten(input, self.start_axis, self.stop_axis)
