"""Linear layers, and those that only reshape."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from sampan.core import Tensor, ops
from sampan.core.ops.matmul import linear
from sampan.core.ops.nn.activation import gelu, relu
from sampan.nn.functional.linear import bilinear
from sampan.nn.hooks import runs_only
from sampan.nn.layer import Layer
from sampan.nn.layers.functional_layer import FunctionalLayer
from sampan.nn.parameters import ParamAttrLike

__all__ = ["Bilinear", "Flatten", "Identity", "Linear", "Unflatten"]

_FUSED: dict[object, str] = {relu: "relu", gelu: "gelu"}


class Linear(Layer):
    """Computes ``input @ weight + bias``. The weight is [in, out].

    Args:
        in_features, out_features: The size of the last axis of the input, and of the output.
        weight_attr, bias_attr: A `ParamAttr` or an initializer. ``bias_attr=False`` gives no bias.

    >>> paddle.nn.Linear(4, 2)(paddle.ones([3, 4])).shape
    [3, 2]
    """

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


def linear_with_activation(
    layer: Linear, activation: Callable[[Tensor], Tensor], x: Tensor
) -> Tensor:
    """Return ``activation(layer(x))``, in one op unless someone has customized the layer."""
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


class Identity(Layer):
    """Returns its input. It takes any arguments, so that it can stand in for any layer.

    Args:
        *args, **kwargs: Anything. They are not used.

    >>> paddle.nn.Identity(64, bias_attr=False)(paddle.to_tensor([1, 2])).tolist()
    [1, 2]
    """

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


class Unflatten(FunctionalLayer, function=ops.unflatten):
    """Computes `unflatten`."""
