"""Fully connected layers."""

from __future__ import annotations

from collections.abc import Callable

from sampan.core import Tensor
from sampan.core.ops.activations import gelu, relu
from sampan.core.ops.matrix import linear
from sampan.nn._hooks import runs_only
from sampan.nn._layer import Layer
from sampan.nn._parameters import ParamAttrLike
from sampan.nn.functional.dense import bilinear

__all__ = ["Bilinear", "Linear"]

_FUSED: dict[object, str] = {relu: "relu", gelu: "gelu"}


class Linear(Layer):
    """Computes ``input @ weight + bias``. ``bias_attr=False`` leaves out the bias."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.in_features, self.out_features, self.name = in_features, out_features, name
        self._weight_attr, self._bias_attr = weight_attr, bias_attr
        self.weight = self.create_parameter([in_features, out_features], weight_attr)
        self.bias = self.create_parameter([out_features], bias_attr, is_bias=True)

    def forward(self, input: Tensor) -> Tensor:
        """Map the last axis of ``input`` from ``in_features`` to ``out_features``."""
        return linear(input, self.weight, self.bias)

    def extra_repr(self) -> str:
        """Return the sizes and the dtype."""
        rows, columns = self.weight.shape
        label = f", name={self.name}" if self.name else ""
        return f"in_features={rows}, out_features={columns}, dtype={self._dtype}{label}"


def activated(layer: Linear, activation: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """Return ``activation(layer(x))``, in one op unless someone has customised the layer."""
    if activation in _FUSED and runs_only(layer, Linear.forward):
        return linear(x, layer.weight, layer.bias, _FUSED[activation])
    return activation(layer(x))


class Bilinear(Layer):
    """Computes `functional.bilinear`."""

    def __init__(
        self,
        in1_features: int,
        in2_features: int,
        out_features: int,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.weight = self.create_parameter([out_features, in1_features, in2_features], weight_attr)
        self.bias = self.create_parameter([1, out_features], bias_attr, is_bias=True)

    def forward(self, x1: Tensor, x2: Tensor) -> Tensor:
        """Return ``out_features`` products for each pair of rows."""
        return bilinear(x1, x2, self.weight, self.bias)
