"""Quanters, which round a tensor while the model trains."""

from __future__ import annotations

from typing import Any

from paddle import _lazy
from paddle.nn.quant.quant_layers import FakeQuantMovingAverageAbsMax
from paddle.quantization.factory import BaseQuanter, QuanterFactory
from sampan.core.dtypes import DTypeLike
from sampan.nn import Layer

__all__ = ["FakeQuanterWithAbsMaxObserver"]


class FakeQuanterWithAbsMaxObserver(QuanterFactory):
    """Rounds to levels that span a moving average of each batch's largest magnitude."""

    def __init__(
        self,
        moving_rate: float = 0.9,
        bit_length: int = 8,
        dtype: DTypeLike = "float32",
        name: str | None = None,
    ) -> None:
        super().__init__(name=name, moving_rate=moving_rate, bit_length=bit_length, dtype=dtype)

    def _get_class(self) -> type[BaseQuanter]:
        return FakeQuanterWithAbsMaxObserverLayer


class FakeQuanterWithAbsMaxObserverLayer(FakeQuantMovingAverageAbsMax, BaseQuanter):
    """What a FakeQuanterWithAbsMaxObserver makes."""

    def __init__(
        self,
        layer: Layer | None,
        name: str | None = None,
        moving_rate: float = 0.9,
        bit_length: int = 8,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__(name, moving_rate, bit_length, dtype)

    def scales(self) -> Any:
        """Return the moving average."""
        return self._scale

    def zero_points(self) -> None:
        """Return None: the levels are symmetric."""

    def quant_axis(self) -> int:
        """Return -1: there is one scale."""
        return -1

    def bit_length(self) -> int:
        """Return the number of bits."""
        return self._quant_bits


__getattr__, __dir__ = _lazy.attach(__name__)
