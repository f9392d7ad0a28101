"""What `paddle.quantization` puts in place of Linear and Conv2D."""

from __future__ import annotations

from typing import Any

from paddle import _lazy
from paddle.nn.quant._weighted import Weighted, WeightedConv
from paddle.nn.quant.format import ConvertibleQuantedLayer
from sampan.core import Tensor

__all__ = ["QuantedConv2D", "QuantedLinear"]


class _Quanted(Weighted, ConvertibleQuantedLayer):
    def __init__(self, layer: Any, q_config: Any) -> None:
        super().__init__(layer)
        self.weight_quanter = q_config.weight and q_config.weight._instance(layer)
        self.activation_quanter = q_config.activation and q_config.activation._instance(layer)

    def forward(self, input: Tensor) -> Tensor:
        x = input if self.activation_quanter is None else self.activation_quanter(input)
        weight = self.weight if self.weight_quanter is None else self.weight_quanter(self.weight)
        return self._compute(x, weight)

    def weights_to_quanters(self) -> list[tuple[str, str]]:
        return [("weight", "weight_quanter")]

    def activation_quanters(self) -> list[str]:
        return ["activation_quanter"]


class QuantedLinear(_Quanted):
    """A Linear whose input and weight go through the quanters of ``q_config``."""


class QuantedConv2D(_Quanted, WeightedConv):
    """A Conv2D whose input and weight go through the quanters of ``q_config``."""


__getattr__, __dir__ = _lazy.attach(__name__)
