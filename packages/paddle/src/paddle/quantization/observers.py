"""Observers, which find the range of a tensor while sample inputs run."""

from __future__ import annotations

from typing import Any

from paddle import _lazy
from paddle.quantization.factory import BaseObserver, ObserverFactory
from sampan.core import Tensor, ops
from sampan.nn import Layer

__all__ = ["AbsmaxObserver", "GroupWiseWeightObserver"]


class AbsmaxObserver(ObserverFactory):
    """Takes the largest magnitude that it sees as the scale."""

    def __init__(self, quant_bits: int = 8) -> None:
        super().__init__(quant_bits=quant_bits)

    def _get_class(self) -> type[BaseObserver]:
        return AbsmaxObserverLayer


class GroupWiseWeightObserver(ObserverFactory):
    """Finds a scale for each ``group_size`` rows of each column of a Linear's weight."""

    def __init__(self, quant_bits: int = 8, group_size: int = 128) -> None:
        super().__init__(quant_bits=quant_bits, group_size=group_size)

    def _get_class(self) -> type[BaseObserver]:
        return GroupWiseWeightObserverLayer


class AbsmaxObserverLayer(BaseObserver):
    """What an AbsmaxObserver makes."""

    def __init__(self, layer: Layer | None, quant_bits: int = 8) -> None:
        super().__init__()
        self._quant_bits = quant_bits
        self._max: Any = None

    def _measure(self, magnitudes: Tensor) -> Tensor:
        return magnitudes.max()

    def forward(self, input: Tensor) -> Tensor:
        """Return ``input``."""
        if input.size:
            seen = self._measure(input.detach().abs()).astype("float32")
            self._max = seen if self._max is None else ops.maximum(self._max, seen)
        return input

    def scales(self) -> Any:
        """Return the largest magnitudes so far, or None before any input."""
        return self._max

    cal_thresholds = scales

    def zero_points(self) -> Any:
        """Return zeros: the levels are symmetric."""
        return None if self._max is None else ops.zeros_like(self._max)

    def quant_axis(self) -> int:
        """Return -1: the scales do not follow one axis."""
        return -1

    def bit_length(self) -> int:
        """Return the number of bits."""
        return self._quant_bits


class GroupWiseWeightObserverLayer(AbsmaxObserverLayer):
    """What a GroupWiseWeightObserver makes."""

    def __init__(self, layer: Layer | None, quant_bits: int = 8, group_size: int = 128) -> None:
        super().__init__(layer, quant_bits)
        self.group_size = group_size

    def _measure(self, magnitudes: Tensor) -> Tensor:
        shape, size = magnitudes.shape, self.group_size
        if len(shape) != 2 or size < 1 or shape[0] % size:
            raise ValueError(
                f"GroupWiseWeightObserver: the weight has shape {shape}, but must be a matrix "
                f"whose rows divide into groups of {size}."
            )
        return magnitudes.reshape([-1, size, shape[1]]).max(1)


__getattr__, __dir__ = _lazy.attach(__name__)
